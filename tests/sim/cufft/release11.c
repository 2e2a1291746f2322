#include "callbacks.h"
#include "version.h"

const int fft_release_version = 11401;

/* The name that later CUDA 12 headers give to cufftXtSetJITCallback. */
__typeof__(cufftXtSetJITCallback) __cufftXtSetJITCallback_12_7;

cufftResult __cufftXtSetJITCallback_12_7(cufftHandle handle, const char *symbol, const void *fatbin,
                                         size_t fatbin_size, cufftXtCallbackType type,
                                         void **caller_info)
{
    (void)caller_info;
    return fft_attach_callback(__func__, handle, symbol && fatbin && fatbin_size, type);
}
