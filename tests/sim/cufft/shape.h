/* What a plan transforms, and where each element lies. Pure arithmetic. */
#ifndef GPUSIM_CUFFT_SHAPE_H
#define GPUSIM_CUFFT_SHAPE_H

#include "client/numbers.h"
#include "client/trace.h"

#include <cufftXt.h>

#define FFT_MAX_RANK 3

enum fft_kind {
    FFT_INVALID,
    FFT_C2C,
    FFT_R2C,
    FFT_C2R,
};

enum fft_side {
    FFT_INPUT,
    FFT_OUTPUT,
};

struct fft_type {
    enum fft_kind kind;
    enum client_format format;
};

/* One side's layout, as the caller gave it. */
struct fft_embedding {
    bool given;
    int64_t embed[FFT_MAX_RANK];
    int64_t stride;
    int64_t distance;
};

struct fft_shape {
    struct fft_type type;
    int rank;
    int64_t n[FFT_MAX_RANK];
    struct fft_embedding sides[2];
    int64_t batch;
    bool has_32_bit_indices;
};

/* One side's layout in an exec: always three axes, counted in that side's elements. */
struct fft_layout {
    int64_t extent[FFT_MAX_RANK];
    int64_t step[FFT_MAX_RANK];
    int64_t distance;
    int components;
    size_t element_bytes;
};

struct fft_type fft_type_of(cufftType type);
struct fft_type fft_type_of_xt(cudaDataType input, cudaDataType output, cudaDataType execution);

struct fft_shape fft_shape_basic(int rank, const int *n, cufftType type, int batch);
struct fft_shape fft_shape_many(int rank, const int *n, const int *inembed, int istride, int idist,
                                const int *onembed, int ostride, int odist, cufftType type,
                                int batch);
struct fft_shape fft_shape_many64(int rank, const long long *n, const long long *inembed,
                                  long long istride, long long idist, const long long *onembed,
                                  long long ostride, long long odist, struct fft_type type,
                                  long long batch);

/* The functions after this one take only shapes that it has passed. */
cufftResult fft_shape_check(const struct fft_shape *shape);

struct fft_layout fft_layout_of(const struct fft_shape *shape, enum fft_side side, bool in_place);

/* Bytes from the first element of the first item to the end of the last one. */
size_t fft_layout_span(const struct fft_layout *layout, int64_t batch);

size_t fft_complex_bytes(const struct fft_shape *shape);
bool fft_side_is_real(const struct fft_shape *shape, enum fft_side side);

/* Takes any shape. */
void fft_shape_trace(struct client_trace *trace, const struct fft_shape *shape);

#endif
