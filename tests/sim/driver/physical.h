/* Shared by physical.c, which keeps cuMemCreate's memory, and mapping.c, which maps it. */
#ifndef GPUSIM_PHYSICAL_H
#define GPUSIM_PHYSICAL_H

#include "driver.h"

#include <sys/types.h>

struct physical {
    CUmemAllocationProp properties;
    int place;
    size_t bytes;
    int references;
    int mappings;
    bool is_imported;
    bool was_exported;
    /* Where its contents are. */
    int file;
    off_t offset;
    unsigned char *poisoned;
    struct physical *prev, *next;
};

struct physical *physical_of(CUmemGenericAllocationHandle handle);
void physical_map(const struct physical *physical, void *at, size_t bytes);
void physical_poison_all(struct physical *physical);
void physical_free_if_unused(struct physical *physical);

#endif
