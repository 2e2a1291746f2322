/* Compiled once for each major of CUDA, which is also that of its cuBLAS. */
#include <cublas_v2.h>
#include <cuda_runtime_api.h>

#define BLAS_MAJOR (CUDART_VERSION / 1000)

/* The minor and patch are those of a release of that major. */
static const int parts[] = {BLAS_MAJOR, BLAS_MAJOR == 12 ? 9 : BLAS_MAJOR == 11 ? 4 : 2, 1};

cublasStatus_t cublasGetVersion(cublasHandle_t handle, int *version)
{
    (void)handle;
    if (!version)
        return CUBLAS_STATUS_INVALID_VALUE;
    int major_step = BLAS_MAJOR < 12 ? 1000 : 10000;
    *version = parts[MAJOR_VERSION] * major_step + parts[MINOR_VERSION] * 100 + parts[PATCH_LEVEL];
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetProperty(libraryPropertyType type, int *value)
{
    if (!value || (unsigned)type > PATCH_LEVEL)
        return CUBLAS_STATUS_INVALID_VALUE;
    *value = parts[type];
    return CUBLAS_STATUS_SUCCESS;
}
