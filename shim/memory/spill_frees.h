/* Freeing a spilled block, which no one call of the driver does. */
#ifndef GS_MEMORY_SPILL_FREES_H
#define GS_MEMORY_SPILL_FREES_H

#include "memory/blocks.h"

/*
 * Frees a pinned block or a range once the work that uses it is over. If that is not soon, it
 * takes over the block's charges, and the memory is released late.
 */
int gs_free_spilled(struct gs_block *block, void *stream);

/*
 * Releases the current context's late ones whose streams have caught up, waiting so long for the
 * others. True if it released any.
 */
bool gs_finish_late_frees(uint64_t milliseconds);

/* The same for all of them, where the program has itself just waited for the whole context. */
void gs_finish_all_late_frees(void);

/* Call it when a context has ended. */
void gs_late_frees_end_context(const void *context);

#endif
