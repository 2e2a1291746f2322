/* Freeing a spilled block, which no one call of the driver does. */
#ifndef GS_MEMORY_SPILL_FREES_H
#define GS_MEMORY_SPILL_FREES_H

#include "memory/blocks.h"

/*
 * Frees a pinned block or a range once the work that uses it is over. If that is not soon, it
 * takes over the block's charges, and the memory is released late.
 */
int gs_free_spilled(struct gs_block *block, void *stream);

/* Releases the late ones of the current context whose time has come, waiting so long for the
 * others. */
void gs_finish_late_frees(uint64_t milliseconds);

/* Call it when a context has ended. */
void gs_late_frees_end_context(const void *context);

#endif
