#ifndef GS_DRIVER_GRAPHS_H
#define GS_DRIVER_GRAPHS_H

#include <stdint.h>

/* After a free of what may be a graph's allocation. `stream` is NULL if it happened at once. */
void gs_graph_memory_freed(uint64_t pointer, void *stream);

#endif
