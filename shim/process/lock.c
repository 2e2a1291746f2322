#include "process/lock.h"

#include <pthread.h>

static pthread_mutex_t mutexes[GS_LOCK_COUNT] = {[0 ... GS_LOCK_COUNT - 1] =
                                                     PTHREAD_MUTEX_INITIALIZER};
static void (*_Atomic resets[GS_LOCK_COUNT])(void);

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

static void before_fork(void)
{
    locked_for_fork = !held;
    for (int lock = 0; locked_for_fork && lock < GS_LOCK_COUNT; lock++)
        gs_lock(lock);
}

static void after_fork(void)
{
    for (int lock = GS_LOCK_COUNT - 1; locked_for_fork && lock >= 0; lock--)
        gs_unlock(lock);
}

static void after_fork_in_child(void)
{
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
