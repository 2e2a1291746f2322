/* What a graph's memory nodes will take, read from the graph when it is instantiated. */
#ifndef GS_DRIVER_GRAPH_NEEDS_H
#define GS_DRIVER_GRAPH_NEEDS_H

#include "base/hash.h"
#include "base/numbers.h"

/* An address that a launch leaves allocated, or that it frees for an earlier graph. */
struct gs_graph_block {
    uint64_t pointer;
    uint64_t bytes;
    int device;
    int balance; /* allocations less frees */
    UT_hash_handle hh;
};

struct gs_graph_needs {
    /* The least that it can run in. The driver needs more for branches that run side by side. */
    uint64_t peak[GS_MAX_DEVICES];
    struct gs_graph_block *blocks;
    int unknown_location_type; /* of any of its nodes, or 0 */
};

/* False if the graph has no memory node. */
bool gs_graph_needs_read(struct gs_graph_needs *needs, void *graph);
void gs_graph_needs_free(struct gs_graph_needs *needs);

#endif
