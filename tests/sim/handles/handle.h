/* A library handle: the device memory which creating it takes, and what cuBLAS is told later. */
#ifndef GPUSIM_HANDLE_H
#define GPUSIM_HANDLE_H

#include <cublas_v2.h>
#include <cuda.h>

struct cublasContext {
    CUdeviceptr memory;
    cudaStream_t stream;
    void *workspace;
    size_t workspace_bytes;
    cublasMath_t math_mode;
    cublasPointerMode_t pointer_mode;
};

CUresult handle_create(void **handle);
void handle_destroy(void *handle);

#endif
