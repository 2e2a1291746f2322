/* A matrix product that computes nothing, as cuBLAS and cuBLASLt both describe it. */
#ifndef GPUSIM_BLAS_PRODUCT_H
#define GPUSIM_BLAS_PRODUCT_H

#include "client/memory.h"

#include <cublas_v2.h>
#include <stdint.h>

#define BLAS_MAX_MATRICES 4

/* A batch of column-major matrices. `leading` and `stride` count elements. */
struct blas_matrix {
    const void *address;
    cudaDataType type;
    int64_t rows, columns, leading;
    int64_t batch, stride;
};

/* Checks the layouts now and the bounds when the stream gets there. No element is touched. */
cublasStatus_t blas_launch(const char *name, cudaStream_t stream,
                           const struct blas_matrix *matrices, int count,
                           struct client_range workspace);

#endif
