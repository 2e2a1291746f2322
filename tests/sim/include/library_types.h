/* The simulator's declarations of the types that CUDA's libraries share. */
#ifndef GPUSIM_LIBRARY_TYPES_H
#define GPUSIM_LIBRARY_TYPES_H

typedef struct CUstream_st *cudaStream_t;

typedef enum {
    CUDA_R_32F = 0,
    CUDA_R_64F = 1,
    CUDA_R_16F = 2,
    CUDA_R_8I = 3,
    CUDA_C_32F = 4,
    CUDA_C_64F = 5,
    CUDA_C_16F = 6,
    CUDA_R_16BF = 14,
    CUDA_C_16BF = 15,
} cudaDataType;

typedef enum {
    MAJOR_VERSION = 0,
    MINOR_VERSION = 1,
    PATCH_LEVEL = 2,
} libraryPropertyType;

#endif
