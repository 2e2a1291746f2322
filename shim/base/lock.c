#include "base/lock.h"

#include "base/clock.h"
#include "base/numbers.h"

#include <signal.h>
#include <stdlib.h>

struct gs_mutex gs_mutexes[GS_LOCK_COUNT] = {
    [0 ... GS_LOCK_COUNT - 1] = {.mutex = PTHREAD_MUTEX_INITIALIZER}};
__thread volatile unsigned gs_held_locks;

/* No lock has more than two modules. */
static void (*_Atomic resets[2 * GS_LOCK_COUNT])(void);
static atomic_int walkers, forkers;
static __thread bool locked_for_fork;

void gs_wait_for_lock(struct gs_mutex *mutex)
{
    uint64_t began = gs_microseconds();
    for (uint64_t next = GS_SPIN_STEP_US, spun = 0; spun < GS_SPIN_FOR_LOCK_US;
         spun = gs_microseconds() - began) {
        if (spun < next)
            continue;
        if (pthread_mutex_trylock(&mutex->mutex) == 0)
            return;
        next = spun + GS_SPIN_STEP_US;
    }
    pthread_mutex_lock(&mutex->mutex);
}

void gs_unlock_all(void)
{
    for (int lock = GS_LOCK_COUNT - 1; lock >= 0; lock--)
        if (gs_mutexes[lock].holder == &gs_held_locks)
            gs_unlock(lock);
    gs_held_locks = 0;
}

bool gs_start_thread(void *(*run)(void *), void *argument)
{
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool has_started = pthread_create(&thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (has_started)
        pthread_detach(thread);
    return has_started;
}

void gs_reset_after_fork(void (*reset)(void))
{
    for (size_t i = 0; i < GS_COUNT(resets) && resets[i] != reset; i++) {
        void (*found)(void) = NULL;
        if (!resets[i] &&
            (atomic_compare_exchange_strong(&resets[i], &found, reset) || found == reset))
            return;
    }
}

void gs_begin_loader_walk(void)
{
    struct gs_poll poll = {.milliseconds = GS_WAIT_FOR_FORK_MS};
    walkers++;
    /* The forking thread holds our locks, and may get here from another library's fork handler. */
    for (bool waits = !gs_held_locks; waits && forkers; walkers++) {
        walkers--;
        waits = gs_poll_again(&poll);
    }
}

void gs_end_loader_walk(void)
{
    walkers--;
}

static void before_fork(void)
{
    locked_for_fork = !gs_held_locks;
    for (int lock = 0; locked_for_fork && lock < GS_LOCK_COUNT; lock++)
        gs_lock(lock);
    forkers++;
    GS_WAIT_WHILE(walkers, GS_WAIT_FOR_FORK_MS);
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
    for (size_t i = 0; locked_for_fork && i < GS_COUNT(resets) && resets[i]; i++)
        resets[i]();
    after_fork();
}

/* We allocate under our locks, and jemalloc registers its fork handlers only at its first use. */
extern int mallctl(const char *, void *, size_t *, void *, size_t) __attribute__((weak));

static void start_jemalloc(void)
{
    if (!mallctl)
        return;
    void *volatile first_use = malloc(1);
    free(first_use);
}

/*
 * Handlers that are registered first prepare last. So we lock after the CUDA libraries have
 * taken their own locks, which is also the order when they call our hooks.
 */
__attribute__((constructor)) static void watch_forks(void)
{
    start_jemalloc();
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
}
