/* The parts of client.h that call the driver. */
#include "client.h"

CUcontext client_start(int device)
{
    CUcontext context;
    MUST(cuInit, 0);
    MUST(cuDevicePrimaryCtxRetain, &context, device);
    MUST(cuCtxSetCurrent, context);
    return context;
}

void *client_allocate(size_t bytes)
{
    CUdeviceptr pointer;
    MUST(cuMemAlloc, &pointer, bytes);
    return (void *)(uintptr_t)pointer;
}

void client_upload(void *to, const void *from, size_t bytes)
{
    MUST(cuMemcpyHtoD, (uintptr_t)to, from, bytes);
}

void client_download(void *to, const void *from, size_t bytes)
{
    MUST(cuMemcpyDtoH, to, (uintptr_t)from, bytes);
}
