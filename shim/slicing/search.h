/* Choosing how many items of a batch go in one slice. It makes no CUDA call. */
#ifndef GS_SLICING_SEARCH_H
#define GS_SLICING_SEARCH_H

#include <stdbool.h>
#include <stdint.h>

/* The workspace of `items` items, or GS_UNLIMITED if the library refuses that many. */
typedef uint64_t gs_workspace_query(void *context, uint64_t items);

struct gs_slice_search {
    uint64_t batch;
    uint64_t step; /* every slice but the last is a multiple of this, for alignment */
    uint64_t most; /* items in a slice; below the batch */
    uint64_t threshold;
    gs_workspace_query *query;
    void *context;
};

struct gs_slicing {
    uint64_t items;     /* in each slice but the last; 0 if no slicing works */
    uint64_t workspace; /* enough for the last slice too */
};

/* About the fewest slices that fit. Where none do, the slices that need the least. */
struct gs_slicing gs_find_slicing(const struct gs_slice_search *search);

static inline uint64_t gs_divide_up(uint64_t a, uint64_t b)
{
    return a / b + (a % b != 0);
}

/* The step at which items that are `distance` bytes apart keep an alignment, a power of two. */
static inline uint64_t gs_aligned_step(uint64_t distance, uint64_t alignment)
{
    uint64_t step = 1;
    while (step * distance % alignment)
        step *= 2;
    return step;
}

#endif
