/* Host memory that a device can reach, in place of the device's own. */
#ifndef GS_RESCUE_SPILL_H
#define GS_RESCUE_SPILL_H

#include "memory/blocks.h"
#include "vendor/driver_types.h"

/* For cuMemAlloc. It enters the block in the ledger. */
int gs_spill_linear(struct gs_block *block);

/* For cuMemFree. `stream` is NULL, or that of a cuMemFreeAsync. */
int gs_free_spilled(const struct gs_block *block, void *stream);

/* For cuMemCreate, whose properties are given. It enters the block as physical memory. */
int gs_spill_physical(struct gs_block *block, const CUmemAllocationProp *properties);

#endif
