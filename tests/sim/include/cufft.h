/* The simulator's declarations of cuFFT's interface. Programs build against these or NVIDIA's. */
#ifndef GPUSIM_CUFFT_H
#define GPUSIM_CUFFT_H

#include "library_types.h"

#include <stddef.h>

#define CUFFT_FORWARD (-1)
#define CUFFT_INVERSE 1
#define CUFFT_PLAN_NULL (-1)

typedef int cufftHandle;
typedef float cufftReal;
typedef double cufftDoubleReal;

typedef struct {
    _Alignas(8) float x;
    float y;
} cufftComplex;

typedef struct {
    _Alignas(16) double x;
    double y;
} cufftDoubleComplex;

typedef enum {
    CUFFT_SUCCESS = 0,
    CUFFT_INVALID_PLAN = 1,
    CUFFT_ALLOC_FAILED = 2,
    CUFFT_INVALID_TYPE = 3,
    CUFFT_INVALID_VALUE = 4,
    CUFFT_INTERNAL_ERROR = 5,
    CUFFT_EXEC_FAILED = 6,
    CUFFT_SETUP_FAILED = 7,
    CUFFT_INVALID_SIZE = 8,
    CUFFT_UNALIGNED_DATA = 9,
    CUFFT_INVALID_DEVICE = 11,
    CUFFT_NO_WORKSPACE = 13,
    CUFFT_NOT_IMPLEMENTED = 14,
    CUFFT_NOT_SUPPORTED = 16,
} cufftResult;

typedef enum {
    CUFFT_C2C = 0x29,
    CUFFT_R2C = 0x2a,
    CUFFT_C2R = 0x2c,
    CUFFT_Z2Z = 0x69,
    CUFFT_D2Z = 0x6a,
    CUFFT_Z2D = 0x6c,
} cufftType;

typedef enum {
    NVFFT_PLAN_PROPERTY_INT64_PATIENT_JIT = 1,
    NVFFT_PLAN_PROPERTY_INT64_MAX_NUM_HOST_THREADS = 2,
} cufftProperty;

cufftResult cufftGetVersion(int *version);
cufftResult cufftGetProperty(libraryPropertyType type, int *value);

cufftResult cufftCreate(cufftHandle *handle);
cufftResult cufftDestroy(cufftHandle handle);

cufftResult cufftPlan1d(cufftHandle *handle, int nx, cufftType type, int batch);
cufftResult cufftPlan2d(cufftHandle *handle, int nx, int ny, cufftType type);
cufftResult cufftPlan3d(cufftHandle *handle, int nx, int ny, int nz, cufftType type);
cufftResult cufftPlanMany(cufftHandle *handle, int rank, int *n, int *inembed, int istride,
                          int idist, int *onembed, int ostride, int odist, cufftType type,
                          int batch);

cufftResult cufftMakePlan1d(cufftHandle handle, int nx, cufftType type, int batch,
                            size_t *work_size);
cufftResult cufftMakePlan2d(cufftHandle handle, int nx, int ny, cufftType type, size_t *work_size);
cufftResult cufftMakePlan3d(cufftHandle handle, int nx, int ny, int nz, cufftType type,
                            size_t *work_size);
cufftResult cufftMakePlanMany(cufftHandle handle, int rank, int *n, int *inembed, int istride,
                              int idist, int *onembed, int ostride, int odist, cufftType type,
                              int batch, size_t *work_size);
cufftResult cufftMakePlanMany64(cufftHandle handle, int rank, long long *n, long long *inembed,
                                long long istride, long long idist, long long *onembed,
                                long long ostride, long long odist, cufftType type, long long batch,
                                size_t *work_size);

cufftResult cufftGetSize1d(cufftHandle handle, int nx, cufftType type, int batch,
                           size_t *work_size);
cufftResult cufftGetSize2d(cufftHandle handle, int nx, int ny, cufftType type, size_t *work_size);
cufftResult cufftGetSize3d(cufftHandle handle, int nx, int ny, int nz, cufftType type,
                           size_t *work_size);
cufftResult cufftGetSizeMany(cufftHandle handle, int rank, int *n, int *inembed, int istride,
                             int idist, int *onembed, int ostride, int odist, cufftType type,
                             int batch, size_t *work_size);
cufftResult cufftGetSizeMany64(cufftHandle handle, int rank, long long *n, long long *inembed,
                               long long istride, long long idist, long long *onembed,
                               long long ostride, long long odist, cufftType type, long long batch,
                               size_t *work_size);

cufftResult cufftEstimate1d(int nx, cufftType type, int batch, size_t *work_size);
cufftResult cufftEstimate2d(int nx, int ny, cufftType type, size_t *work_size);
cufftResult cufftEstimate3d(int nx, int ny, int nz, cufftType type, size_t *work_size);
cufftResult cufftEstimateMany(int rank, int *n, int *inembed, int istride, int idist, int *onembed,
                              int ostride, int odist, cufftType type, int batch, size_t *work_size);

cufftResult cufftGetSize(cufftHandle handle, size_t *work_size);
cufftResult cufftSetAutoAllocation(cufftHandle handle, int enabled);
cufftResult cufftSetWorkArea(cufftHandle handle, void *area);
cufftResult cufftSetStream(cufftHandle handle, cudaStream_t stream);

cufftResult cufftSetPlanPropertyInt64(cufftHandle handle, cufftProperty property, long long value);
cufftResult cufftGetPlanPropertyInt64(cufftHandle handle, cufftProperty property, long long *value);
cufftResult cufftResetPlanProperty(cufftHandle handle, cufftProperty property);

cufftResult cufftExecC2C(cufftHandle handle, cufftComplex *input, cufftComplex *output,
                         int direction);
cufftResult cufftExecR2C(cufftHandle handle, cufftReal *input, cufftComplex *output);
cufftResult cufftExecC2R(cufftHandle handle, cufftComplex *input, cufftReal *output);
cufftResult cufftExecZ2Z(cufftHandle handle, cufftDoubleComplex *input, cufftDoubleComplex *output,
                         int direction);
cufftResult cufftExecD2Z(cufftHandle handle, cufftDoubleReal *input, cufftDoubleComplex *output);
cufftResult cufftExecZ2D(cufftHandle handle, cufftDoubleComplex *input, cufftDoubleReal *output);

#endif
