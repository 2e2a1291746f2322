/* Device memory of the shim's own. It is charged like the program's. */
#ifndef GS_MEMORY_OWN_H
#define GS_MEMORY_OWN_H

#include "memory/allocation.h"

/* Allocates in `context`, which need not be current. Not for a thread that is capturing. */
int gs_own_allocate(struct gs_allocation *allocation, void *context, uint64_t bytes);

/*
 * It does nothing for an empty block, or if its context has ended, since the address may then be
 * another's. A green context's memory outlives it, and is freed.
 */
void gs_own_free(struct gs_block *block);

static inline void *gs_own_address(const struct gs_block *block)
{
    return (void *)(uintptr_t)block->handle;
}

#endif
