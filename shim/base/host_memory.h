/* How much memory the host can give. Both are GS_UNLIMITED where that cannot be told. */
#ifndef GS_BASE_HOST_MEMORY_H
#define GS_BASE_HOST_MEMORY_H

#include <stdbool.h>
#include <stdint.h>

/* The machine's memory, or the limit of this process's cgroup if that is less. */
uint64_t gs_host_memory_total(bool *is_cgroup_limit);

/* What the machine could hand out now without swapping. */
uint64_t gs_host_memory_available(void);

#endif
