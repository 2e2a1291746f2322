/* The shape of a convolution, and whether it can be cut along the batch. No CUDA call. */
#ifndef GS_CUDNN_GEOMETRY_H
#define GS_CUDNN_GEOMETRY_H

#include "vendor/cudnn_types.h"

#include <stdbool.h>
#include <stdint.h>

#define GS_CONV_MAX_SPATIAL (CUDNN_DIM_MAX - 2)

enum gs_conv_pass {
    GS_CONV_FORWARD,
    GS_CONV_BACKWARD_DATA,
    GS_CONV_BACKWARD_FILTER
};

/* In elements. Unused entries are 0, so that it can be hashed. */
struct gs_tensor {
    long long type;
    long long rank;
    long long dims[CUDNN_DIM_MAX];
    long long strides[CUDNN_DIM_MAX];
};

/* In the backward passes x, w and y stand also for their gradients. */
struct gs_conv_geometry {
    struct gs_tensor x, w, y;
    long long pass;
    long long filter_format;
    long long padding[GS_CONV_MAX_SPATIAL];
    long long stride[GS_CONV_MAX_SPATIAL];
    long long dilation[GS_CONV_MAX_SPATIAL];
    long long mode;
    long long compute_type;
    long long groups;
    long long math_type;
};

/* 0 for the types that are never sliced: integers, which may be vectorised, and FP8. */
uint64_t gs_tensor_element_bytes(const struct gs_tensor *tensor);

uint64_t gs_tensor_sample_distance(const struct gs_tensor *tensor);

/* Whether each sample lies in one piece, before the next. */
bool gs_tensor_has_outer_batch(const struct gs_tensor *tensor);

/* Slices must start at a multiple of this many samples, to keep the pointer's alignment. */
uint64_t gs_tensor_slice_step(const struct gs_tensor *tensor, uint64_t alignment);

/* Why the convolution must not be sliced, or NULL. */
const char *gs_conv_obstacle(const struct gs_conv_geometry *geometry);

#endif
