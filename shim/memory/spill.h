/*
 * Host memory that a device can reach, in place of the device's own. It is pinned, and never
 * managed memory, which a prefetch could move to the card and past the limit. It has three forms:
 *
 *   a range       the card's memory as far as that goes, and then the host's, under one address
 *   pinned        the whole block from cuMemHostAlloc, where a range cannot be had
 *   a handle      the whole of a cuMemCreate, which the program maps by itself
 */
#ifndef GS_MEMORY_SPILL_H
#define GS_MEMORY_SPILL_H

#include "memory/allocation.h"

/* Returns NULL, or why it could not be done. */
const char *gs_allocate_spilled(struct gs_allocation *allocation, uint64_t most_spilled);

/* What a spill leaves of the card, for code and for the libraries. */
uint64_t gs_reserve_beside_spill(const struct gs_memory *memory);

/* Once it is set, blocks that a program counts as a pool's may be on the host. */
extern atomic_bool gs_has_spilled_in_stream_order;

#endif
