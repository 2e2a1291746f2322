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
    GS_STAT_GROUP = 5,
    GS_STAT_START_TIME = 22
};
long gs_stat_field(long pid, enum gs_stat_field field);

/* As by Ctrl-Z. */
bool gs_process_is_stopped(long pid);

/* Whether the process that started at those ticks is still there, and no zombie. */
bool gs_process_is_running(long pid, long start_ticks);

/* The machine's memory, or the limit of this process's cgroup if that is less. This and the next
 * are GS_UNLIMITED where they cannot be told. */
uint64_t gs_host_memory_total(bool *is_cgroup_limit);

/* What the machine could hand out now without swapping. */
uint64_t gs_host_memory_available(void);

/* How many processes the kernel has killed in this process's cgroup, for lack of host memory. */
struct gs_oom_kills {
    char file[248]; /* that says so, or empty if there is none */
    uint64_t count;
};

void gs_find_oom_kills(struct gs_oom_kills *kills);

/* The count in such a file now, or GS_UNLIMITED if it has gone. */
uint64_t gs_oom_kills_in(const char *file);

/* `node` if that NUMA node has memory or nothing is known of it, and else the first that has. */
int gs_host_node_with_memory(int node);
bool gs_host_has_one_node(void);

#endif
