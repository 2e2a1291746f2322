/* Choosing the slices of a legacy convolution from the sizes that the library reports. */
#ifndef GS_CUDNN_SIZING_H
#define GS_CUDNN_SIZING_H

#include "budget/slices.h"
#include "cudnn/legacy.h"

/* Tensor-core kernels need it, and a size query cannot know which kernel will run. */
#define GS_CONV_ALIGNMENT 16

struct gs_conv_problem {
    struct gs_conv conv;
    struct gs_conv_geometry geometry;
    int algorithm;
    uint64_t whole; /* the unsliced workspace */
};

/* Whether a workspace is large enough that the threshold must be looked at. */
bool gs_conv_may_be_oversized(uint64_t workspace);

/* The slices whose size a caller is told. They have no items if it is told the whole size. */
struct gs_slicing gs_conv_slicing_to_tell(const struct gs_conv_problem *problem);

/* Slices that run in `given` bytes, each checked with the library. No items if there are none. */
struct gs_slicing gs_conv_slicing_to_run(const struct gs_conv_problem *problem, uint64_t given);

uint64_t gs_conv_hash(const struct gs_conv_problem *problem);

#endif
