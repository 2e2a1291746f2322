/*
 * Memory from cuMemCreate. It stays charged while any handle reference or mapping holds it.
 * As with the ledger, take things out before the real call: the driver reuses values at once.
 */
#ifndef GS_MEMORY_PHYSICAL_H
#define GS_MEMORY_PHYSICAL_H

#include "memory/blocks.h"

struct gs_physical;
struct gs_mapping;

/* For a block that is already charged. False if there is no host memory. */
bool gs_physical_enter(const struct gs_block *block);

/* Takes one reference of a handle, or gives NULL. */
struct gs_physical *gs_physical_take(uint64_t handle);
void gs_physical_settle(struct gs_physical *physical, bool released);

/* After cuMemRetainAllocationHandle. */
void gs_physical_retain(uint64_t handle, uint64_t address);

bool gs_physical_is_spilled(uint64_t handle);
bool gs_mapping_is_spilled(uint64_t address);

/* The size of the device's largest block. It looks at every one. */
uint64_t gs_physical_largest(int device);

/* A mapping that is about to be made, as a list of one. NULL if there is no host memory. */
struct gs_mapping *gs_mapping_new(uint64_t address, uint64_t bytes, uint64_t handle);

/* Once it has been made. If there is no host memory, it is still the caller's to settle. */
bool gs_mapping_enter(struct gs_mapping *mapping);

/* Takes out the list of mappings that start in a range. */
struct gs_mapping *gs_mappings_take(uint64_t address, uint64_t bytes);

void gs_mappings_settle(struct gs_mapping *list, bool are_mapped);

#endif
