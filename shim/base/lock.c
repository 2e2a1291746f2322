#include "base/lock.h"

#include "base/clock.h"

#include <signal.h>
#include <stdlib.h>

/* Most holders are gone within nanoseconds, so an adaptive mutex spins a little before it sleeps.
 */
struct gs_mutex gs_mutexes[GS_LOCK_COUNT] = {
    [0 ... GS_LOCK_COUNT - 1] = {.mutex = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP}};
__thread volatile unsigned gs_held_locks;

static void (*_Atomic resets[GS_LOCK_COUNT])(void);
static atomic_int walkers, forkers;
static __thread bool locked_for_fork;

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

void gs_reset_after_fork(enum gs_lock lock, void (*reset)(void))
{
    resets[lock] = reset;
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
    for (int lock = 0; locked_for_fork && lock < GS_LOCK_COUNT; lock++)
        if (resets[lock])
            resets[lock]();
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
