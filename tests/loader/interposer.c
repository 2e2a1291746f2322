/* Another preload library, which wraps cuMemAlloc and finds the real one by the driver's handle. */
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

CUresult cuMemAlloc(CUdeviceptr *pointer, size_t bytes)
{
    void *scope = getenv("INTERPOSER_USES_NEXT") ? RTLD_NEXT : dlopen("libcuda.so.1", RTLD_NOW);
    __typeof__(&cuMemAlloc) real = dlsym(scope, "cuMemAlloc_v2");
    printf("interposer: %zu\n", bytes);
    return real(pointer, bytes);
}
