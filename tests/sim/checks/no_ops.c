/* The matrix products and the batch normalisation that compute nothing, and cuBLAS's scaling. */
#include "cudnn/checks.h"

#include <cublasLt.h>

enum {
    M = 3,
    N = 5,
    K = 7,
    BATCH = 2,
    CHANNELS = 4,
    ELEMENTS = BATCH * CHANNELS * 8 * 8
};

static const float one = 1;

/* Zeros on the device, in an allocation that ends with the last of them. */
static float *floats(size_t count)
{
    void *device = device_memory(count * sizeof(float));
    OK(cuMemsetD8((CUdeviceptr)device, 0, count * sizeof(float)));
    return device;
}

static float *holding_one(size_t count)
{
    float *device = floats(count);
    OK(cuMemcpyHtoD((CUdeviceptr)device, &one, sizeof one));
    return device;
}

static bool still_holds_one(const float *device)
{
    float value;
    download(&value, device, sizeof value);
    return value == one;
}

static cublasHandle_t new_blas(void)
{
    cublasHandle_t handle;
    OK(cublasCreate(&handle));
    return handle;
}

static void blas_settings(void)
{
    size_t before = free_bytes();
    cublasHandle_t handle = new_blas();
    EXPECT(free_bytes(), before - 8 * MIB);

    cublasMath_t math;
    cublasPointerMode_t pointers;
    OK(cublasSetMathMode(handle, CUBLAS_TF32_TENSOR_OP_MATH));
    OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
    OK(cublasGetMathMode(handle, &math));
    OK(cublasGetPointerMode(handle, &pointers));
    EXPECT(math, CUBLAS_TF32_TENSOR_OP_MATH);
    EXPECT(pointers, CUBLAS_POINTER_MODE_DEVICE);
    OK(cublasDestroy(handle));
    EXPECT(free_bytes(), before);
}

/* The first factor is stored transposed. */
static cublasStatus_t multiply_batch(cublasHandle_t handle, int lda, float *c)
{
    const long long a = (long long)K * M, b = (long long)K * N;
    return cublasSgemmStridedBatched(handle, CUBLAS_OP_T, CUBLAS_OP_N, M, N, K, &one,
                                     floats(BATCH * a), lda, a, floats(BATCH * b), K, b,
                                     &(float){0}, c, M, (long long)M * N, BATCH);
}

static void products(void)
{
    cublasHandle_t handle = new_blas();
    float *c = holding_one((size_t)BATCH * M * N);
    OK(multiply_batch(handle, K, c));
    CHECK(still_holds_one(c));
    EXPECT(multiply_batch(handle, M, c), CUBLAS_STATUS_INVALID_VALUE);
    EXPECT(multiply_batch(NULL, K, c), CUBLAS_STATUS_NOT_INITIALIZED);
}

static void short_product(void)
{
    OK(multiply_batch(new_blas(), K, floats((size_t)BATCH * M * N - 1)));
}

static cublasLtMatrixLayout_t square_batch(void)
{
    cublasLtMatrixLayout_t layout;
    int32_t batch = BATCH;
    int64_t stride = (int64_t)N * N;
    OK(cublasLtMatrixLayoutCreate(&layout, CUDA_R_32F, N, N, N));
    OK(cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch,
                                        sizeof batch));
    OK(cublasLtMatrixLayoutSetAttribute(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                                        &stride, sizeof stride));
    return layout;
}

static void multiply_lt(float *d)
{
    cublasLtHandle_t handle = (cublasLtHandle_t)new_blas();
    cublasLtMatrixLayout_t layout = square_batch();
    cublasLtMatmulDesc_t operation;
    cublasLtMatmulPreference_t preference;
    cublasLtMatmulHeuristicResult_t results[2];
    int count;
    OK(cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    OK(cublasLtMatmulPreferenceCreate(&preference));
    OK(cublasLtMatmulAlgoGetHeuristic(handle, operation, layout, layout, layout, layout, preference,
                                      2, results, &count));
    EXPECT(count, 1);
    EXPECT(results[0].workspaceSize, 0);

    float *factor = floats((size_t)BATCH * N * N);
    OK(cublasLtMatmul(handle, operation, &one, factor, layout, factor, layout, &(float){0}, d,
                      layout, d, layout, &results[0].algo, NULL, 0, NULL));
    OK(cublasLtMatmulPreferenceDestroy(preference));
    OK(cublasLtMatmulDescDestroy(operation));
    OK(cublasLtMatrixLayoutDestroy(layout));
    OK(cuCtxSynchronize());
    OK(cublasDestroy((cublasHandle_t)handle));
}

static void lt_product(void)
{
    float *d = holding_one((size_t)BATCH * N * N);
    multiply_lt(d);
    CHECK(still_holds_one(d));
}

static void short_lt_product(void)
{
    multiply_lt(floats((size_t)BATCH * N * N - 1));
}

static cudnnTensorDescriptor_t tensor(int batch, int channels, int side)
{
    cudnnTensorDescriptor_t descriptor;
    OK(cudnnCreateTensorDescriptor(&descriptor));
    OK(cudnnSetTensor4dDescriptor(descriptor, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, batch, channels,
                                  side, side));
    return descriptor;
}

static cudnnStatus_t normalize(cudnnBatchNormOps_t ops, int scale_channels, float *y)
{
    cudnnTensorDescriptor_t data = tensor(BATCH, CHANNELS, 8);
    float *scale = floats(CHANNELS);
    return cudnnBatchNormalizationForwardTrainingEx(
        the_handle(), CUDNN_BATCHNORM_SPATIAL, ops, &one, &(float){0}, data, floats(ELEMENTS), NULL,
        NULL, data, y, tensor(1, scale_channels, 1), scale, scale, 0.1, NULL, NULL, 1e-5, NULL,
        NULL, NULL, NULL, 0, NULL, 0);
}

static void batch_norm(void)
{
    float *y = holding_one(ELEMENTS);
    OK(normalize(CUDNN_BATCHNORM_OPS_BN, CHANNELS, y));
    CHECK(still_holds_one(y));
    EXPECT(normalize(CUDNN_BATCHNORM_OPS_BN, CHANNELS + 1, y), CUDNN_STATUS_BAD_PARAM);
    EXPECT(normalize(CUDNN_BATCHNORM_OPS_BN, CHANNELS, NULL), CUDNN_STATUS_BAD_PARAM_NULL_POINTER);
    EXPECT(normalize(CUDNN_BATCHNORM_OPS_BN_ACTIVATION, CHANNELS, y), CUDNN_STATUS_NOT_SUPPORTED);

    size_t bytes = 1;
    OK(cudnnGetBatchNormalizationTrainingExReserveSpaceSize(the_handle(), CUDNN_BATCHNORM_SPATIAL,
                                                            CUDNN_BATCHNORM_OPS_BN, NULL,
                                                            tensor(BATCH, CHANNELS, 8), &bytes));
    EXPECT(bytes, 0);
}

static void short_batch_norm(void)
{
    OK(normalize(CUDNN_BATCHNORM_OPS_BN, CHANNELS, floats(ELEMENTS - 1)));
}

static void scaling(void)
{
    cublasHandle_t handle = new_blas();
    const cuComplex before[] = {{1, 2}, {3, 4}, {5, 6}}, i = {0, 1};
    cuComplex after[3], *vector = device_memory(sizeof before);
    OK(cuMemcpyHtoD((CUdeviceptr)vector, before, sizeof before));
    OK(cublasCscal(handle, 2, &i, vector, 2));

    /* The factor is the first part of the middle element, which has stayed 3. */
    OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
    OK(cublasCsscal(handle, 1, (const float *)(vector + 1), vector, 1));
    download(after, vector, sizeof after);
    CHECK(after[0].x == -6 && after[0].y == 3);
    CHECK(after[1].x == 3 && after[1].y == 4);
    CHECK(after[2].x == -6 && after[2].y == 5);
}

static void short_scaling(void)
{
    OK(cublasSscal(new_blas(), M, &one, floats(M - 1), 1));
    OK(cuCtxSynchronize());
}

int main(int argc, char **argv)
{
    static const struct check_case cases[] = {
        CASE(blas_settings),    CASE(products),         CASE(short_product),
        CASE(lt_product),       CASE(short_lt_product), CASE(batch_norm),
        CASE(short_batch_norm), CASE(scaling),          CASE(short_scaling),
    };
    return run_case(argc, argv, cases, COUNT(cases));
}
