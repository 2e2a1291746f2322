/* The kernel: a batch of transforms on the host's view of device memory, by FFTW in double. */
#ifndef GPUSIM_CUFFT_COMPUTE_H
#define GPUSIM_CUFFT_COMPUTE_H

#include "shape.h"

struct fft_operand {
    char *view;
    struct fft_layout layout;
    bool has_callback;
};

struct fft_job {
    const struct fft_shape *shape;
    int direction;
    struct fft_operand input, output;
    bool overlapping;
    bool destroys_input;
};

void fft_compute(const struct fft_job *job);

#endif
