/* A handle's settings, and matrix products that compute nothing. handles/ makes the handle. */
#include "handles/handle.h"
#include "product.h"

#define NAME(status)                                                                               \
    case status:                                                                                   \
        return #status

const char *cublasGetStatusName(cublasStatus_t status)
{
    switch (status) {
        NAME(CUBLAS_STATUS_SUCCESS);
        NAME(CUBLAS_STATUS_NOT_INITIALIZED);
        NAME(CUBLAS_STATUS_ALLOC_FAILED);
        NAME(CUBLAS_STATUS_INVALID_VALUE);
        NAME(CUBLAS_STATUS_EXECUTION_FAILED);
        NAME(CUBLAS_STATUS_NOT_SUPPORTED);
    }
    return "<unknown>";
}

const char *cublasGetStatusString(cublasStatus_t status)
{
    return cublasGetStatusName(status);
}

/* As NVIDIA documents, choosing a stream also forgets the caller's workspace. */
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream)
{
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    handle->stream = stream;
    handle->workspace_bytes = 0;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *workspace, size_t bytes)
{
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    handle->workspace = workspace;
    handle->workspace_bytes = workspace ? bytes : 0;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetMathMode(cublasHandle_t handle, cublasMath_t *mode)
{
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    if (!mode)
        return CUBLAS_STATUS_INVALID_VALUE;
    *mode = handle->math_mode;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode)
{
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    handle->math_mode = mode;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetPointerMode(cublasHandle_t handle, cublasPointerMode_t *mode)
{
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    if (!mode)
        return CUBLAS_STATUS_INVALID_VALUE;
    *mode = handle->pointer_mode;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetPointerMode(cublasHandle_t handle, cublasPointerMode_t mode)
{
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    handle->pointer_mode = mode;
    return CUBLAS_STATUS_SUCCESS;
}

/* The caller gives each factor's shape as it is multiplied, which may not be as it is stored. */
static void restore_shape(struct blas_matrix *matrix, cublasOperation_t operation)
{
    if (operation == CUBLAS_OP_N)
        return;
    int64_t rows = matrix->rows;
    matrix->rows = matrix->columns;
    matrix->columns = rows;
}

static cublasStatus_t multiply(const char *name, cublasHandle_t handle,
                               cublasOperation_t a_operation, cublasOperation_t b_operation,
                               struct blas_matrix abc[3])
{
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    restore_shape(&abc[0], a_operation);
    restore_shape(&abc[1], b_operation);
    return blas_launch(name, handle->stream, abc, 3,
                       (struct client_range){handle->workspace, handle->workspace_bytes});
}

/* NVIDIA fixes these signatures, and some of their parameters matter only to the arithmetic. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t a_operation,
                           cublasOperation_t b_operation, int m, int n, int k, const float *alpha,
                           const float *a, int lda, const float *b, int ldb, const float *beta,
                           float *c, int ldc)
{
    struct blas_matrix abc[] = {
        {a, CUDA_R_32F, m, k, lda, 1, 0},
        {b, CUDA_R_32F, k, n, ldb, 1, 0},
        {c, CUDA_R_32F, m, n, ldc, 1, 0},
    };
    return multiply(__func__, handle, a_operation, b_operation, abc);
}

cublasStatus_t cublasDgemm(cublasHandle_t handle, cublasOperation_t a_operation,
                           cublasOperation_t b_operation, int m, int n, int k, const double *alpha,
                           const double *a, int lda, const double *b, int ldb, const double *beta,
                           double *c, int ldc)
{
    struct blas_matrix abc[] = {
        {a, CUDA_R_64F, m, k, lda, 1, 0},
        {b, CUDA_R_64F, k, n, ldb, 1, 0},
        {c, CUDA_R_64F, m, n, ldc, 1, 0},
    };
    return multiply(__func__, handle, a_operation, b_operation, abc);
}

cublasStatus_t cublasSgemmEx(cublasHandle_t handle, cublasOperation_t a_operation,
                             cublasOperation_t b_operation, int m, int n, int k, const float *alpha,
                             const void *a, cudaDataType a_type, int lda, const void *b,
                             cudaDataType b_type, int ldb, const float *beta, void *c,
                             cudaDataType c_type, int ldc)
{
    struct blas_matrix abc[] = {
        {a, a_type, m, k, lda, 1, 0},
        {b, b_type, k, n, ldb, 1, 0},
        {c, c_type, m, n, ldc, 1, 0},
    };
    return multiply(__func__, handle, a_operation, b_operation, abc);
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t a_operation,
                            cublasOperation_t b_operation, int m, int n, int k, const void *alpha,
                            const void *a, cudaDataType a_type, int lda, const void *b,
                            cudaDataType b_type, int ldb, const void *beta, void *c,
                            cudaDataType c_type, int ldc, cublasComputeType_t compute_type,
                            cublasGemmAlgo_t algo)
{
    struct blas_matrix abc[] = {
        {a, a_type, m, k, lda, 1, 0},
        {b, b_type, k, n, ldb, 1, 0},
        {c, c_type, m, n, ldc, 1, 0},
    };
    return multiply(__func__, handle, a_operation, b_operation, abc);
}

cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t handle, cublasOperation_t a_operation,
                                         cublasOperation_t b_operation, int m, int n, int k,
                                         const float *alpha, const float *a, int lda,
                                         long long a_stride, const float *b, int ldb,
                                         long long b_stride, const float *beta, float *c, int ldc,
                                         long long c_stride, int batch)
{
    struct blas_matrix abc[] = {
        {a, CUDA_R_32F, m, k, lda, batch, a_stride},
        {b, CUDA_R_32F, k, n, ldb, batch, b_stride},
        {c, CUDA_R_32F, m, n, ldc, batch, c_stride},
    };
    return multiply(__func__, handle, a_operation, b_operation, abc);
}

cublasStatus_t cublasDgemmStridedBatched(cublasHandle_t handle, cublasOperation_t a_operation,
                                         cublasOperation_t b_operation, int m, int n, int k,
                                         const double *alpha, const double *a, int lda,
                                         long long a_stride, const double *b, int ldb,
                                         long long b_stride, const double *beta, double *c, int ldc,
                                         long long c_stride, int batch)
{
    struct blas_matrix abc[] = {
        {a, CUDA_R_64F, m, k, lda, batch, a_stride},
        {b, CUDA_R_64F, k, n, ldb, batch, b_stride},
        {c, CUDA_R_64F, m, n, ldc, batch, c_stride},
    };
    return multiply(__func__, handle, a_operation, b_operation, abc);
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t a_operation,
                                          cublasOperation_t b_operation, int m, int n, int k,
                                          const void *alpha, const void *a, cudaDataType a_type,
                                          int lda, long long a_stride, const void *b,
                                          cudaDataType b_type, int ldb, long long b_stride,
                                          const void *beta, void *c, cudaDataType c_type, int ldc,
                                          long long c_stride, int batch,
                                          cublasComputeType_t compute_type, cublasGemmAlgo_t algo)
{
    struct blas_matrix abc[] = {
        {a, a_type, m, k, lda, batch, a_stride},
        {b, b_type, k, n, ldb, batch, b_stride},
        {c, c_type, m, n, ldc, batch, c_stride},
    };
    return multiply(__func__, handle, a_operation, b_operation, abc);
}

// NOLINTEND(misc-unused-parameters)
