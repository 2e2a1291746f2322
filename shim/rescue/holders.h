/* The other processes that hold a device's memory, and whether waiting for them could help. */
#ifndef GS_RESCUE_HOLDERS_H
#define GS_RESCUE_HOLDERS_H

#include "base/figures.h"

struct gs_holders_query {
    int device;
    const struct gs_memory *memory; /* NULL before this process has a context */
    bool only_group;
    bool has_nvml;
    bool is_waiting; /* this process has said already that it waits */
};

struct gs_holders {
    unsigned count;
    unsigned ancestors;
    uint64_t held_by_ancestors;
    uint64_t releasable; /* held by those that are not ancestors, and not waiting themselves */
    char names[256];     /* "python (pid 7) with 2 GiB and 3 more" */
};

void gs_find_holders(const struct gs_holders_query *query, struct gs_holders *holders);

#endif
