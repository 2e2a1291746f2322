/* Calls NVIDIA's real libraries, which fail cleanly with no card, and prints each status. */
#include <cuda_runtime_api.h>
#include <cudnn.h>
#include <cufftXt.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

/* Calls it as a linked symbol, or through dlsym if the program has an argument. */
#define SHOW(library, name, ...)                                                                   \
    printf(#name " %d\n",                                                                          \
           (int)(by_dlsym ? (__typeof__(&(name)))find(library, #name) : (name))(__VA_ARGS__))

#define CUDART "libcudart.so.13"
#define CUFFT "libcufft.so.12"
#define CUDNN "libcudnn.so.9"

static int by_dlsym;

static void *find(const char *library, const char *name)
{
    void *function = dlsym(dlopen(library, RTLD_NOW | RTLD_LOCAL), name);
    if (!function)
        abort();
    return function;
}

static void call_runtime(void)
{
    int count = -1;
    void *pointer = NULL;
    SHOW(CUDART, cudaGetDeviceCount, &count);
    SHOW(CUDART, cudaMalloc, &pointer, 1 << 20);
}

static void call_cufft(void)
{
    int version = 0, n = 1 << 20;
    long long wide = n;
    cufftHandle plan = 12345;
    size_t size = 777;
    SHOW(CUFFT, cufftGetVersion, &version);
    SHOW(CUFFT, cufftCreate, NULL);
    SHOW(CUFFT, cufftCreate, &plan);
    SHOW(CUFFT, cufftPlan1d, NULL, n, CUFFT_C2C, 1000);
    SHOW(CUFFT, cufftPlan1d, &plan, n, CUFFT_C2C, 1000);
    SHOW(CUFFT, cufftPlanMany, &plan, 1, &n, NULL, 1, 1, NULL, 1, 1, CUFFT_R2C, 1000);
    SHOW(CUFFT, cufftEstimate1d, n, CUFFT_C2C, 1000, &size);
    SHOW(CUFFT, cufftMakePlan1d, plan, n, CUFFT_C2C, 1000, &size);
    SHOW(CUFFT, cufftXtMakePlanMany, plan, 1, &wide, NULL, 1, 1, CUDA_C_32F, NULL, 1, 1, CUDA_C_32F,
         1000, &size, CUDA_C_32F);
    SHOW(CUFFT, cufftGetSize, plan, &size);
    SHOW(CUFFT, cufftSetStream, plan, NULL);
    SHOW(CUFFT, cufftSetWorkArea, plan, NULL);
    SHOW(CUFFT, cufftExecC2C, plan, NULL, NULL, CUFFT_FORWARD);
    SHOW(CUFFT, cufftXtSetCallback, plan, NULL, CUFFT_CB_LD_COMPLEX, NULL);
    SHOW(CUFFT, cufftDestroy, plan);
    SHOW(CUFFT, cufftDestroy, -1);
    printf("version %d, plan %d, size %zu\n", version, plan, size);
}

static void call_cudnn(void)
{
    cudnnHandle_t handle = NULL;
    cudnnTensorDescriptor_t images = NULL;
    cudnnFilterDescriptor_t filter = NULL;
    cudnnConvolutionDescriptor_t convolution = NULL;
    int dims[4] = {0};
    size_t size = 777;
    SHOW(CUDNN, cudnnCreate, &handle);
    SHOW(CUDNN, cudnnCreateTensorDescriptor, &images);
    SHOW(CUDNN, cudnnSetTensor4dDescriptor, images, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 0, 8, 56,
         56);
    SHOW(CUDNN, cudnnSetTensor4dDescriptor, images, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 64, 8, 56,
         56);
    SHOW(CUDNN, cudnnCreateFilterDescriptor, &filter);
    SHOW(CUDNN, cudnnSetFilter4dDescriptor, filter, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, 8, 8, 3,
         3);
    SHOW(CUDNN, cudnnCreateConvolutionDescriptor, &convolution);
    SHOW(CUDNN, cudnnSetConvolution2dDescriptor, convolution, 1, 1, 1, 1, 1, 1,
         CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT);
    SHOW(CUDNN, cudnnGetConvolutionNdForwardOutputDim, convolution, images, filter, 4, dims);
    SHOW(CUDNN, cudnnGetConvolutionForwardWorkspaceSize, handle, images, filter, convolution,
         images, CUDNN_CONVOLUTION_FWD_ALGO_GEMM, &size);
    SHOW(CUDNN, cudnnConvolutionForward, handle, &(float){1}, images, NULL, filter, NULL,
         convolution, CUDNN_CONVOLUTION_FWD_ALGO_GEMM, NULL, 0, &(float){0}, images, NULL);
    printf("output %dx%dx%dx%d, size %zu\n", dims[0], dims[1], dims[2], dims[3], size);
}

int main(int argc, char **argv)
{
    (void)argv;
    by_dlsym = argc > 1;
    call_runtime();
    call_cufft();
    call_cudnn();
    return 0;
}
