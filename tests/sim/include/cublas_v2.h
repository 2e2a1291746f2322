/* The part of cuBLAS that the simulator implements, under NVIDIA's names. */
#ifndef GPUSIM_CUBLAS_V2_H
#define GPUSIM_CUBLAS_V2_H

#define cublasCreate cublasCreate_v2
#define cublasDestroy cublasDestroy_v2

typedef struct cublasContext *cublasHandle_t;

typedef enum {
    CUBLAS_STATUS_SUCCESS = 0,
    CUBLAS_STATUS_NOT_INITIALIZED = 1,
    CUBLAS_STATUS_ALLOC_FAILED = 3,
    CUBLAS_STATUS_INVALID_VALUE = 7,
} cublasStatus_t;

cublasStatus_t cublasCreate(cublasHandle_t *handle);
cublasStatus_t cublasDestroy(cublasHandle_t handle);

#endif
