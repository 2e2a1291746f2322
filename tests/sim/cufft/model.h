/* The memory model: how much device memory a shape needs, and how a shortage is reported. */
#ifndef GPUSIM_CUFFT_MODEL_H
#define GPUSIM_CUFFT_MODEL_H

#include "shape.h"

enum fft_accuracy {
    FFT_EXACT,
    FFT_CLOSE,
    FFT_ROUGH,
};

enum fft_need {
    FFT_FOR_STARTUP,
    FFT_FOR_TABLES,
    FFT_FOR_WORK,
};

bool fft_model_uses_bluestein(const struct fft_shape *shape);
size_t fft_model_startup_bytes(void);
size_t fft_model_table_bytes(const struct fft_shape *shape);

/* The work area on each of `gpus` devices that share the batch. */
size_t fft_model_work_bytes(const struct fft_shape *shape, int gpus, enum fft_accuracy accuracy);

/* Whether CUFFT_WORKAREA_MINIMAL can do without a work area. */
bool fft_model_has_minimal_form(const struct fft_shape *shape);

cufftResult fft_model_status(CUresult allocation, enum fft_need need);

#endif
