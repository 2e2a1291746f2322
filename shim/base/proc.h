/*
 * What /proc says of other processes and of the host's memory. A pid from another namespace is
 * simply not found.
 */
#ifndef GS_BASE_PROC_H
#define GS_BASE_PROC_H

#include "base/text.h"

bool gs_is_ancestor(long pid);

/* Adds "python (pid 4242)". `name` may be NULL, and is then looked up. */
void gs_describe_process(struct gs_text *text, long pid, const char *name);

/* Reads the start of /proc/PID/NAME. Returns its length, or 0. */
size_t gs_read_about(long pid, const char *name, char *buffer, size_t capacity);

/* A field of /proc/PID/stat, by its number in proc(5), or 0. */
enum gs_stat_field {
    GS_STAT_PARENT = 4,
    GS_STAT_START_TIME = 22
};
long gs_stat_field(long pid, enum gs_stat_field field);

/* The machine's memory, or the limit of this process's cgroup if that is less. This and the next
 * are GS_UNLIMITED where they cannot be told. */
uint64_t gs_host_memory_total(bool *is_cgroup_limit);

/* What the machine could hand out now without swapping. */
uint64_t gs_host_memory_available(void);

/* `node` if that NUMA node has memory or nothing is known of it, and else the first that has. */
int gs_host_node_with_memory(int node);
bool gs_host_has_one_node(void);

#endif
