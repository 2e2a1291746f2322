#include "process/lock.h"

#include "process/clock.h"

#include <pthread.h>
#include <stdatomic.h>

#define FORK_PATIENCE_MS 1000

static pthread_mutex_t mutexes[GS_LOCK_COUNT] = {[0 ... GS_LOCK_COUNT - 1] =
                                                     PTHREAD_MUTEX_INITIALIZER};
static void (*_Atomic resets[GS_LOCK_COUNT])(void);

static atomic_int walkers, forkers;

static __thread volatile unsigned held;
static __thread int cancel_state;
static __thread bool locked_for_fork;

/* The log and the groups do I/O under their locks, where a cancelled thread would keep them. */
void gs_lock(enum gs_lock lock)
{
    unsigned before = held;
    held = before | 1U << lock;
    if (!before)
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&mutexes[lock]);
}

void gs_unlock(enum gs_lock lock)
{
    pthread_mutex_unlock(&mutexes[lock]);
    held &= ~(1U << lock);
    if (!held)
        pthread_setcancelstate(cancel_state, NULL);
}

bool gs_holds_any_lock(void)
{
    return held != 0;
}

void gs_reset_after_fork(enum gs_lock lock, void (*reset)(void))
{
    resets[lock] = reset;
}

void gs_begin_loader_walk(void)
{
    struct gs_patience patience = {.milliseconds = FORK_PATIENCE_MS};
    walkers++;
    /* A thread that holds all our locks is the one that forks, and is in another's fork handler. */
    for (bool waits = !held; waits && forkers; walkers++) {
        walkers--;
        waits = gs_keep_waiting(&patience);
    }
}

void gs_end_loader_walk(void)
{
    walkers--;
}

static void before_fork(void)
{
    locked_for_fork = !held;
    for (int lock = 0; locked_for_fork && lock < GS_LOCK_COUNT; lock++)
        gs_lock(lock);
    struct gs_patience patience = {.milliseconds = FORK_PATIENCE_MS};
    forkers++;
    while (walkers && gs_keep_waiting(&patience))
        continue;
}

static void after_fork(void)
{
    forkers--;
    for (int lock = GS_LOCK_COUNT - 1; locked_for_fork && lock >= 0; lock--)
        gs_unlock(lock);
}

static void after_fork_in_child(void)
{
    walkers = 0;
    forkers = 1;
    for (int lock = 0; locked_for_fork && lock < GS_LOCK_COUNT; lock++)
        if (resets[lock])
            resets[lock]();
    after_fork();
}

/*
 * Handlers that are registered first prepare last. So we lock after the CUDA libraries have
 * taken their own locks, which is also the order when they call our hooks.
 */
__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}
