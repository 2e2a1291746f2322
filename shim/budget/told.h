/*
 * The slicings whose size a caller has been told, by shape. `auto` bends with the memory that is
 * free, but a caller may keep a size for good, so a shape's size must never grow.
 */
#ifndef GS_BUDGET_TOLD_H
#define GS_BUDGET_TOLD_H

#include "budget/slices.h"

/* False if nothing was told for the shape with this hash. */
bool gs_told_before(uint64_t shape, struct gs_slicing *slicing);

/* Remembers `slicing`, or replaces it with an earlier one that needs less. */
void gs_tell(uint64_t shape, struct gs_slicing *slicing);

/* The latest few thousand slicings that can be found again. They need not be kept for good. */
bool gs_slicing_recall(uint64_t shape, struct gs_slicing *slicing);
void gs_slicing_cache(uint64_t shape, struct gs_slicing slicing);

#endif
