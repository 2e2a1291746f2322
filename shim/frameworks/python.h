/* This process's Python, if it has one, and the frameworks in it. */
#ifndef GS_FRAMEWORKS_PYTHON_H
#define GS_FRAMEWORKS_PYTHON_H

#include <stdbool.h>
#include <stdint.h>

/* False if there is none, or it has not started or is shutting down. The rest need it true. */
bool gs_python_is_running(void);

bool gs_python_lock_is_ours(void);

/* Waits for the interpreter's lock without bound. If Python shuts down, it never returns. */
int gs_python_lock(void);
void gs_python_unlock(int state);

/* Has Python's signal handler write to `descriptor`, or to none for -1, if it writes to `before`.
 */
bool gs_python_replace_wakeup(int before, int descriptor);

/* Under the lock. It imports nothing, and is false if no framework was there to ask. */
bool gs_python_empty_caches(void);

struct gs_cache_query {
    unsigned frameworks; /* a set of gs_framework */
    int device;
    uint64_t room;
    uint64_t supply; /* the answer: the most that one request could get, from cache and room */
};

/* Under the lock. It changes nothing, and is false if one of the frameworks does not answer. */
bool gs_python_ask_caches(struct gs_cache_query *query);

#endif
