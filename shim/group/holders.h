/* The other processes that hold a device's memory, and whether waiting for them could help. */
#ifndef GS_GROUP_HOLDERS_H
#define GS_GROUP_HOLDERS_H

#include "base/figures.h"
#include "group/promises.h"

struct gs_holders_query {
    struct gs_uuid card;
    int own_slot;                   /* in its roster, or -1 */
    const struct gs_memory *memory; /* NULL before this process has a context */
    bool only_group;
    bool has_nvml;
    bool is_waiting;                   /* this process has said already that it waits */
    struct gs_promises_query promises; /* which count as held. With no `before`, none does */
};

struct gs_holder {
    long pid;
    uint64_t bytes;
    char program[32];  /* empty unless it is under gpushim */
    uint64_t promised; /* the part of `bytes` that it has not taken yet */
};

struct gs_holders {
    unsigned count;
    unsigned ancestors;
    uint64_t held_by_ancestors;
    uint64_t releasable; /* held by those that are not ancestors, and not waiting themselves */
    char names[256];     /* "python (pid 7) with 2 GiB and 3 more" */
};

void gs_find_holders(const struct gs_holders_query *query, struct gs_holders *holders);

#define GS_MOST_LISTED_HOLDERS 8

/* Gives the largest, each with its program's name, and returns their number. */
unsigned gs_list_holders(const struct gs_holders_query *query,
                         struct gs_holder listed[GS_MOST_LISTED_HOLDERS]);

/* What a live process is to a job: "parent", "rank", "orphan" or "other". `rank` may become -1. */
const char *gs_relation_to(const char *job, long pid, int *rank);

#endif
