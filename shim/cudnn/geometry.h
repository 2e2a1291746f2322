/* The shape of a convolution, and whether it can be cut along the batch. No CUDA call. */
#ifndef GS_CUDNN_GEOMETRY_H
#define GS_CUDNN_GEOMETRY_H

#include "vendor/cudnn_types.h"

#include <stdbool.h>
#include <stdint.h>

/*
 * cuDNN convolves up to three spatial axes, beside the batch, the channels and perhaps the groups.
 * A tensor of a higher rank is not read, which keeps a geometry small enough for the stack.
 */
#define GS_CONV_MAX_RANK 6
#define GS_CONV_MAX_SPATIAL (GS_CONV_MAX_RANK - 2)

/* Keeps a function's large locals out of its caller's frame, under which deeper calls are made. */
#define GS_OWN_FRAME __attribute__((noinline))

/* The alignment that tensor-core kernels need, in bytes. */
#define GS_CONV_ALIGNMENT 16

enum gs_conv_pass {
    GS_CONV_FORWARD,
    GS_CONV_BACKWARD_DATA,
    GS_CONV_BACKWARD_FILTER
};

/* Sizes and strides are in elements. Unused entries are 0, so that a tensor can be hashed. */
struct gs_tensor {
    long long type;
    long long rank;
    long long dims[GS_CONV_MAX_RANK];
    long long strides[GS_CONV_MAX_RANK];
};

/* Here and below, x, w and y stand also for their gradients. */
struct gs_conv_geometry {
    struct gs_tensor x, w, y;
    long long pass;
    long long spatial;
    long long padding[GS_CONV_MAX_SPATIAL];
    long long post_padding[GS_CONV_MAX_SPATIAL];
    long long stride[GS_CONV_MAX_SPATIAL];
    long long dilation[GS_CONV_MAX_SPATIAL];
    long long mode;
    long long compute_type;
    long long groups;
    long long filter_format; /* the legacy API's */
    long long math_type;     /* on the backend API it follows from the engine */
};

struct gs_conv_operands {
    void *x, *w, *y;
};

/* 0 for the types that are never sliced: integers, which may be vectorised, and FP8. */
uint64_t gs_tensor_element_bytes(const struct gs_tensor *tensor);

/* From its first element to the end of its last, or 0 if that is unknown. */
uint64_t gs_tensor_span_bytes(const struct gs_tensor *tensor);

/* Gives it the strides of a tensor with no gaps. */
void gs_tensor_pack(struct gs_tensor *tensor);

/* Whether each sample lies in one piece, before the next. */
bool gs_tensor_has_outer_batch(const struct gs_tensor *tensor);

/* Slices must start at a multiple of this many samples, to keep an alignment: a power of two. */
uint64_t gs_tensor_slice_step(const struct gs_tensor *tensor, uint64_t alignment);

/* The address of a sample. NULL stays NULL, so that cuDNN still refuses the call. */
void *gs_tensor_sample(const struct gs_tensor *tensor, const void *data, uint64_t sample);

struct gs_placed_tensor {
    const struct gs_tensor *tensor;
    const void *data;
};

/* It is also true where the extent of either is unknown. */
bool gs_tensors_overlap(struct gs_placed_tensor a, struct gs_placed_tensor b);

/* Whether writing one slice of `output` could change a later slice of `input`. */
bool gs_slices_collide(struct gs_placed_tensor output, struct gs_placed_tensor input);

static inline uint64_t gs_conv_batch(const struct gs_conv_geometry *geometry)
{
    return (uint64_t)geometry->x.dims[0];
}

/* The same as gs_tensor_slice_step, for x and y together. */
uint64_t gs_conv_slice_step(const struct gs_conv_geometry *geometry, uint64_t x_alignment,
                            uint64_t y_alignment);

/* Why the convolution must not be sliced, or NULL. */
const char *gs_conv_obstacle(const struct gs_conv_geometry *geometry);

/* A generous guess at the most that any of cuDNN's methods needs, with no size query. */
uint64_t gs_conv_plausible_workspace(const struct gs_conv_geometry *geometry);

bool gs_conv_overwrites_input(const struct gs_conv_geometry *geometry,
                              const struct gs_conv_operands *data);

/* Whether a slice would overwrite what a later one reads. */
bool gs_conv_slices_collide(const struct gs_conv_geometry *geometry,
                            const struct gs_conv_operands *data);

#endif
