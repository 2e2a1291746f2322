/* cuFFT's nineteen planning and sizing calls as one: a verb, a form and the raw arguments. */
#ifndef GS_CUFFT_REQUEST_H
#define GS_CUFFT_REQUEST_H

#include "cufft/shape.h"
#include "cufft_api.h"

enum gs_fft_verb {
    GS_FFT_PLAN,
    GS_FFT_MAKE,
    GS_FFT_GET_SIZE,
    GS_FFT_ESTIMATE
};
enum gs_fft_form {
    GS_FFT_1D,
    GS_FFT_2D,
    GS_FFT_3D,
    GS_FFT_MANY,
    GS_FFT_MANY64,
    GS_FFT_XT
};

struct gs_fft_request {
    enum gs_fft_form form;
    int rank;
    void *n; /* these three hold long long in the 64-bit forms, and else int */
    void *embed[2];
    long long stride[2];
    long long dist[2];
    long long batch;
    int type; /* a cufftType, or in the Xt form the execution type */
    int xt_type[2];
};

/* Calls the real function. GS_FFT_PLAN writes `handle`, and has no `size`. */
int gs_fft_forward(struct gs_library *library, enum gs_fft_verb verb,
                   const struct gs_fft_request *request, cufftHandle *handle, size_t *size);

/* The same for a shape of our own, which `form` must be able to express. */
int gs_fft_forward_shape(struct gs_library *library, enum gs_fft_verb verb, enum gs_fft_form form,
                         const struct gs_fft_shape *shape, cufftHandle handle, size_t *size);

/* Copies the request's arrays. False if it is invalid, or its meaning is in doubt. */
bool gs_fft_read_shape(const struct gs_fft_request *request, struct gs_fft_shape *shape);

/* A cufftType, or 0 for the precisions that only the Xt calls have. */
int gs_fft_type(const struct gs_fft_shape *shape);

/* An entry of `n` or of an embed. */
long long gs_fft_request_entry(const struct gs_fft_request *request, const void *array, int index);

/* Sets the shape's kind and precision. False if the request names no valid ones. */
bool gs_fft_read_type(const struct gs_fft_request *request, struct gs_fft_shape *shape);

#endif
