/* Every lock of the library, in one place so that fork can take them all. */
#ifndef GS_PROCESS_LOCK_H
#define GS_PROCESS_LOCK_H

#include <stdbool.h>

/* A thread may take a lock only while it holds none that is listed later. */
enum gs_lock {
    GS_LOCK_PLANS,
    GS_LOCK_DESCRIPTORS,
    GS_LOCK_LOG,
    GS_LOCK_TOLD,
    GS_LOCK_GRAPHS,
    GS_LOCK_PHYSICAL,
    GS_LOCK_CACHES,
    GS_LOCK_PENDING,
    GS_LOCK_LEDGER,
    GS_LOCK_ACCOUNT,
    GS_LOCK_LIBRARIES,
    GS_LOCK_SETTINGS,
    GS_LOCK_COUNT
};

void gs_lock(enum gs_lock lock);
void gs_unlock(enum gs_lock lock);

/* True in a signal handler, or an exit from one, that has interrupted the library. */
bool gs_holds_any_lock(void);

/*
 * Around dl_iterate_phdr and the unwinder. glibc does not reset their lock in a forked child, which
 * would hang in its next dlopen. So a fork waits for these, for a bounded time.
 */
void gs_begin_loader_walk(void);
void gs_end_loader_walk(void);

/* Has a forked child call `reset` to drop the state behind `lock`, which is the parent's. */
void gs_reset_after_fork(enum gs_lock lock, void (*reset)(void));

#endif
