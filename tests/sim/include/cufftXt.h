/* The simulator's declarations of cuFFT's extended interface. */
#ifndef GPUSIM_CUFFTXT_H
#define GPUSIM_CUFFTXT_H

#include "cufft.h"

#define MAX_CUDA_DESCRIPTOR_GPUS 64

typedef enum {
    LIB_FORMAT_CUFFT = 0,
    LIB_FORMAT_UNDEFINED = 1,
} libFormat;

typedef enum {
    CUFFT_XT_FORMAT_INPUT = 0,
    CUFFT_XT_FORMAT_OUTPUT = 1,
    CUFFT_XT_FORMAT_INPLACE = 2,
    CUFFT_XT_FORMAT_INPLACE_SHUFFLED = 3,
} cufftXtSubFormat;

typedef enum {
    CUFFT_COPY_HOST_TO_DEVICE = 0,
    CUFFT_COPY_DEVICE_TO_HOST = 1,
    CUFFT_COPY_DEVICE_TO_DEVICE = 2,
} cufftXtCopyType;

typedef enum {
    CUFFT_QUERY_1D_FACTORS = 0,
} cufftXtQueryType;

typedef enum {
    CUFFT_WORKAREA_MINIMAL = 0,
    CUFFT_WORKAREA_USER = 1,
    CUFFT_WORKAREA_PERFORMANCE = 2,
} cufftXtWorkAreaPolicy;

typedef enum {
    CUFFT_CB_LD_COMPLEX = 0,
    CUFFT_CB_LD_COMPLEX_DOUBLE = 1,
    CUFFT_CB_LD_REAL = 2,
    CUFFT_CB_LD_REAL_DOUBLE = 3,
    CUFFT_CB_ST_COMPLEX = 4,
    CUFFT_CB_ST_COMPLEX_DOUBLE = 5,
    CUFFT_CB_ST_REAL = 6,
    CUFFT_CB_ST_REAL_DOUBLE = 7,
    CUFFT_CB_UNDEFINED = 8,
} cufftXtCallbackType;

typedef struct {
    int version;
    int nGPUs;
    int GPUs[MAX_CUDA_DESCRIPTOR_GPUS];
    void *data[MAX_CUDA_DESCRIPTOR_GPUS];
    size_t size[MAX_CUDA_DESCRIPTOR_GPUS];
    void *cudaXtState;
} cudaXtDesc;

typedef struct {
    int version;
    cudaXtDesc *descriptor;
    libFormat library;
    int subFormat;
    void *libDescriptor;
} cudaLibXtDesc;

typedef struct {
    long long size;
    long long stringCount;
    long long stringLength;
    long long substringLength;
    long long factor1;
    long long factor2;
    long long stringMask;
    long long substringMask;
    long long factor1Mask;
    long long factor2Mask;
    int stringShift;
    int substringShift;
    int factor1Shift;
    int factor2Shift;
} cufftXt1dFactors;

cufftResult cufftXtMakePlanMany(cufftHandle handle, int rank, long long *n, long long *inembed,
                                long long istride, long long idist, cudaDataType input_type,
                                long long *onembed, long long ostride, long long odist,
                                cudaDataType output_type, long long batch, size_t *work_size,
                                cudaDataType execution_type);
cufftResult cufftXtGetSizeMany(cufftHandle handle, int rank, long long *n, long long *inembed,
                               long long istride, long long idist, cudaDataType input_type,
                               long long *onembed, long long ostride, long long odist,
                               cudaDataType output_type, long long batch, size_t *work_size,
                               cudaDataType execution_type);
cufftResult cufftXtExec(cufftHandle handle, void *input, void *output, int direction);
cufftResult cufftXtSetWorkAreaPolicy(cufftHandle handle, cufftXtWorkAreaPolicy policy,
                                     size_t *work_size);

cufftResult cufftXtSetJITCallback(cufftHandle handle, const char *symbol, const void *fatbin,
                                  size_t fatbin_size, cufftXtCallbackType type, void **caller_info);
cufftResult cufftXtSetCallback(cufftHandle handle, void **routines, cufftXtCallbackType type,
                               void **caller_info);
cufftResult cufftXtClearCallback(cufftHandle handle, cufftXtCallbackType type);
cufftResult cufftXtSetCallbackSharedSize(cufftHandle handle, cufftXtCallbackType type,
                                         size_t bytes);

cufftResult cufftXtSetGPUs(cufftHandle handle, int count, int *devices);
cufftResult cufftXtSetWorkArea(cufftHandle handle, void **areas);
cufftResult cufftXtMalloc(cufftHandle handle, cudaLibXtDesc **data, cufftXtSubFormat format);
cufftResult cufftXtFree(cudaLibXtDesc *data);
cufftResult cufftXtMemcpy(cufftHandle handle, void *to, void *from, cufftXtCopyType type);
cufftResult cufftXtQueryPlan(cufftHandle handle, void *answer, cufftXtQueryType type);
cufftResult cufftXtExecDescriptor(cufftHandle handle, cudaLibXtDesc *input, cudaLibXtDesc *output,
                                  int direction);
cufftResult cufftXtExecDescriptorC2C(cufftHandle handle, cudaLibXtDesc *input,
                                     cudaLibXtDesc *output, int direction);
cufftResult cufftXtExecDescriptorR2C(cufftHandle handle, cudaLibXtDesc *input,
                                     cudaLibXtDesc *output);
cufftResult cufftXtExecDescriptorC2R(cufftHandle handle, cudaLibXtDesc *input,
                                     cudaLibXtDesc *output);
cufftResult cufftXtExecDescriptorZ2Z(cufftHandle handle, cudaLibXtDesc *input,
                                     cudaLibXtDesc *output, int direction);
cufftResult cufftXtExecDescriptorD2Z(cufftHandle handle, cudaLibXtDesc *input,
                                     cudaLibXtDesc *output);
cufftResult cufftXtExecDescriptorZ2D(cufftHandle handle, cudaLibXtDesc *input,
                                     cudaLibXtDesc *output);

#endif
