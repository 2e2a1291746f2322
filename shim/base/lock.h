/* Every lock of the library, in one place so that fork can take them all. */
#ifndef GS_BASE_LOCK_H
#define GS_BASE_LOCK_H

#include <stdatomic.h>
#include <stdbool.h>

/* A thread may take a lock only while it holds none that is listed later. */
enum gs_lock {
    GS_LOCK_PLANS,
    GS_LOCK_DESCRIPTORS,
    GS_LOCK_MESSAGES,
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

#define GS_WAIT_FOR_LOG_MS 3000

/* A futex: pthread's mutex, with its cancel state, would be a third of an allocation's cost. */
enum gs_lock_state {
    GS_UNLOCKED,
    GS_LOCKED,
    GS_LOCKED_WITH_SLEEPERS
};

extern __attribute__((visibility("hidden"))) struct gs_lock_word {
    _Alignas(64) atomic_int state;
} gs_lock_words[GS_LOCK_COUNT];

/* A bit for each lock that this thread holds, and GS_SHIELDED while it cannot be cancelled. */
extern __thread volatile unsigned gs_held_locks;
#define GS_SHIELDED (1U << GS_LOCK_COUNT)

void gs_lock_contended(enum gs_lock lock);
void gs_lock_wake(enum gs_lock lock);

/* Under a lock, before I/O: a thread that was cancelled there would keep the lock for ever. */
void gs_shield(void);
void gs_unshield(void);

/* For code that reaches no cancellation point, or calls gs_shield before one. */
static inline void gs_lock_briefly(enum gs_lock lock)
{
    int unlocked = GS_UNLOCKED;
    gs_held_locks |= 1U << lock;
    if (!atomic_compare_exchange_strong(&gs_lock_words[lock].state, &unlocked, GS_LOCKED))
        gs_lock_contended(lock);
}

static inline void gs_lock(enum gs_lock lock)
{
    gs_lock_briefly(lock);
    gs_shield();
}

static inline void gs_unlock(enum gs_lock lock)
{
    if (atomic_exchange(&gs_lock_words[lock].state, GS_UNLOCKED) == GS_LOCKED_WITH_SLEEPERS)
        gs_lock_wake(lock);
    if ((gs_held_locks &= ~(1U << lock)) == GS_SHIELDED)
        gs_unshield();
}

/* True in a signal handler, or an exit from one, that has interrupted the library. */
static inline bool gs_holds_any_lock(void)
{
    return gs_held_locks != 0;
}

/*
 * Around dl_iterate_phdr and the unwinder. glibc does not reset their lock in a forked child, which
 * would hang in its next dlopen. So a fork waits for these, for a bounded time.
 */
void gs_begin_loader_walk(void);
void gs_end_loader_walk(void);

/* Has a forked child call `reset` to drop the state behind `lock`, which is the parent's. */
void gs_reset_after_fork(enum gs_lock lock, void (*reset)(void));

#endif
