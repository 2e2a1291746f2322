/*
 * The workspace sizes that a program has been told. Without gpushim a size depends only on the
 * problem, and grows with its batch. So a program may keep a size, or make one area for its largest
 * batch and give it to the plans of smaller ones. What is remembered here keeps that safe.
 */
#ifndef GS_SLICING_TOLD_H
#define GS_SLICING_TOLD_H

#include "memory/blocks.h"

enum gs_workspace_use {
    GS_FOR_FFT,
    GS_FOR_LEGACY_CONVOLUTION,
    GS_FOR_BACKEND_CONVOLUTION,
    GS_WORKSPACE_USES
};

/* What a workspace is for. */
struct gs_workspace {
    enum gs_workspace_use use;
    int device;
    uint64_t shape;  /* a hash of the problem without its batch and method, or 0 if unknown */
    uint64_t method; /* a hash of the algorithm or engine */
    uint64_t batch;
    uint64_t input, output; /* bytes */
};

/* Sizes of slices are kept for good. One that does not `bind` is only for gs_told_least. */
void gs_remember_sliced_size(const struct gs_workspace *workspace, uint64_t bytes, bool binds);

/* False until the first gs_remember_sliced_size for this use. It takes no lock. */
bool gs_told_any_slices(enum gs_workspace_use use);

/* Whether there has been one for this shape, with any method, batch and device. */
bool gs_told_slices_of_shape(const struct gs_workspace *workspace);

struct gs_told {
    uint64_t bytes; /* GS_UNLIMITED if nothing binds */
    uint64_t batch; /* the largest that it was told for */
};

/* The size of slices that the program still relies on, for this problem at any batch. */
struct gs_told gs_told_slices(const struct gs_workspace *workspace);

/*
 * The program has given slices of `bytes` the area at `address`, so it relies on that size. If that
 * is a block of just that size, it does so only until it frees the block.
 */
void gs_told_area(const struct gs_workspace *workspace, uint64_t address, uint64_t bytes);

/* Whether `address` starts a block that was allocated for `bytes`, give or take its rounding. */
bool gs_is_block_of_size(uint64_t address, uint64_t bytes, struct gs_block *block);

/* The least that was ever told for this batch or a larger one, on any device, or GS_UNLIMITED. */
uint64_t gs_told_least(const struct gs_workspace *workspace);

/* Of whole sizes, only the latest few hundred are kept. */
void gs_remember_whole_size(const struct gs_workspace *workspace, uint64_t bytes);

/*
 * The largest whole size that was told for a smaller batch. One whose shape is unknown counts too,
 * if it is no more than `most`.
 */
uint64_t gs_told_for_smaller_batch(const struct gs_workspace *workspace, uint64_t most);

/* Whether the program was told of `bytes` or more, and then took a block that could be for it. */
bool gs_told_area_may_be_held(const struct gs_workspace *workspace, uint64_t bytes);

#endif
