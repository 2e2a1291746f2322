/*
 * What `need` has promised to jobs on a card, and they have not taken yet. A job was promised the
 * largest need of its live processes, and has taken what they all hold.
 */
#ifndef GS_GROUP_PROMISES_H
#define GS_GROUP_PROMISES_H

#include "settings/sources.h"
#include "vendor/uuid.h"

#include <stdint.h>

struct gs_promise {
    long pid;
    char program[32];
    uint64_t bytes; /* that are not taken yet */
};

struct gs_promises_query {
    struct gs_uuid card;
    uint64_t own_job; /* whose promise is left out */
    uint64_t before;  /* nanoseconds since the boot. Later promises are left out */

    /* Optional. It is also called for a promise that is all taken, and may be open again later. */
    void (*visit)(const struct gs_promise *promise, void *context);
    void *context;
};

struct gs_promises {
    uint64_t to_others; /* the sum */
    uint64_t held_by_own_job;
    uint64_t held_by_own_ancestors; /* in that job. It is known only with no bound in `before` */
    bool is_whole;                  /* every post could be read */
};

struct gs_promises gs_promises_read(const struct gs_promises_query *query);

/* Exported by a `gpushim run` that has a need, and so tells which processes share that promise. */
#define GS_PROMISE_TOKEN GS_OUTER_PREFIX "PROMISE"

#endif
