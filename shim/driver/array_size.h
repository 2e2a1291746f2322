/* The driver never says what an array takes, so this estimates it. It makes no CUDA call. */
#ifndef GS_DRIVER_ARRAY_SIZE_H
#define GS_DRIVER_ARRAY_SIZE_H

#include "vendor/driver_types.h"

#include <stdbool.h>
#include <stdint.h>

/* 0 for an array whose memory comes from cuMemCreate, and is charged there. */
uint64_t gs_array_size(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels);

bool gs_array_looks_right(const CUDA_ARRAY3D_DESCRIPTOR *shape);

#endif
