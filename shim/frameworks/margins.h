/* What the reserve must add to the margin that a framework keeps by itself. No CUDA call. */
#ifndef GS_FRAMEWORKS_MARGINS_H
#define GS_FRAMEWORKS_MARGINS_H

#include "base/figures.h"

/* What the libraries should find free. */
static inline uint64_t gs_full_reserve(const struct gs_memory *memory)
{
    return gs_min(gs_budget(memory) / 8, GS_GIB);
}

uint64_t gs_reserve_for_old_tensorflow(const struct gs_memory *memory);

/* For 2.12 and later. `capability` is 86 for 8.6. */
uint64_t gs_reserve_for_tensorflow(const struct gs_memory *memory, int capability);

/* For a pool that takes a share of the total, in thousandths, whatever is free. */
uint64_t gs_reserve_for_share(const struct gs_memory *memory, uint64_t share);

#endif
