#include "loader.h"

#include <cuda.h>
#include <dlfcn.h>

void *plugin_default(const char *name)
{
    void *volatile not_a_tail_call = dlsym(RTLD_DEFAULT, name);
    return not_a_tail_call;
}

int plugin_allocate(void)
{
    CUcontext context;
    CUdeviceptr pointer;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context))
        return -1;
    return (int)cuMemAlloc(&pointer, (size_t)64 << 20);
}
