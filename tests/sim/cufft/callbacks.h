#ifndef GPUSIM_CUFFT_CALLBACKS_H
#define GPUSIM_CUFFT_CALLBACKS_H

#include <cufftXt.h>
#include <stdbool.h>

cufftResult fft_attach_callback(const char *name, cufftHandle handle, bool has_code,
                                cufftXtCallbackType type);

#endif
