#include <cublas_v2.h>

#include "common/settings.h"
#include "handle.h"

cublasStatus_t cublasCreate(cublasHandle_t *handle)
{
    if (!handle)
        return CUBLAS_STATUS_INVALID_VALUE;
    CUresult status = handle_create((void **)handle);
    if (status == CUDA_ERROR_OUT_OF_MEMORY && !sim_settings()->handles_are_vague)
        return CUBLAS_STATUS_ALLOC_FAILED;
    return status == CUDA_SUCCESS ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_INITIALIZED;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle)
{
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    handle_destroy(handle);
    return CUBLAS_STATUS_SUCCESS;
}
