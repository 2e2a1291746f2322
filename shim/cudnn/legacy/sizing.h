/* The slices of one legacy algorithm, from the sizes that the library reports. They all probe. */
#ifndef GS_CUDNN_LEGACY_SIZING_H
#define GS_CUDNN_LEGACY_SIZING_H

#include "cudnn/legacy/problem.h"
#include "cudnn/sizing.h"

struct gs_conv_problem {
    struct gs_conv conv;
    struct gs_conv_geometry geometry;
    int algorithm;
    uint64_t whole; /* the unsliced workspace */
    uint64_t step;  /* every slice but the last is a multiple of this */
};

/* Reads the descriptors. The problem has no algorithm yet. */
bool gs_problem_read(struct gs_conv_problem *problem, const struct gs_conv *conv);

/* False if the algorithm does not support it. */
bool gs_problem_set_algorithm(struct gs_conv_problem *problem, int algorithm);

struct gs_told_size {
    uint64_t items; /* in each slice, or 0 if it stays whole */
    uint64_t bytes;
    bool is_oversized; /* even so, so that another algorithm should take its place */
};

/* What a caller is told. */
struct gs_told_size gs_problem_tell(const struct gs_conv_problem *problem);

/* The same for an entry of a list, whose size holds for its own math type. */
struct gs_told_size gs_problem_tell_entry(const struct gs_conv_problem *problem,
                                          const gs_conv_result *entry);

/* For an entry that holds its told size. */
bool gs_problem_is_oversized(const struct gs_conv_problem *problem, const gs_conv_result *entry);

/* For a size that is told as the library gave it, with no descriptor read. */
void gs_conv_note_unread(uint64_t bytes);

/* Slices of up to `most` samples that run in `given` bytes. No items if there are none. */
struct gs_slicing gs_problem_fit(const struct gs_conv_problem *problem, uint64_t most,
                                 uint64_t given);

/* False if a workspace of this size cannot be one that was told for a large convolution. */
bool gs_conv_may_have_told(uint64_t workspace);

#endif
