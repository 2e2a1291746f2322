/* A library that uses CUDA in its constructor and in its destructor. */
#include "status.h"

#include <cuda.h>
#include <stdio.h>

static CUdeviceptr held;

static void take_twice(const char *when)
{
    CUdeviceptr second;
    CUresult first = cuMemAlloc(&held, (size_t)48 << 20);
    dprintf(1, "%s: first=%s second=%s\n", when, DRIVER_STATUS(first),
            DRIVER_STATUS(cuMemAlloc(&second, (size_t)48 << 20)));
}

__attribute__((constructor)) static void begin(void)
{
    CUcontext context;
    if (!cuInit(0) && !cuDevicePrimaryCtxRetain(&context, 0) && !cuCtxSetCurrent(context))
        take_twice("constructor");
}

__attribute__((destructor)) static void end(void)
{
    if (!cuMemFree(held))
        take_twice("destructor");
}
