#include "base/lock.h"

#include "base/clock.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FORK_PATIENCE_MS 1000

/* Most holders are gone within nanoseconds, and a sleep costs both threads a system call. */
#define MOST_SPINS 256

struct gs_lock_word gs_lock_words[GS_LOCK_COUNT];
__thread volatile unsigned gs_held_locks;

static void (*_Atomic resets[GS_LOCK_COUNT])(void);
static atomic_int walkers, forkers;
static __thread int cancel_state;
static __thread bool locked_for_fork;

static void futex(enum gs_lock lock, int operation, int value)
{
    int saved_errno = errno;
    syscall(SYS_futex, &gs_lock_words[lock].state, operation, value, NULL, NULL, 0);
    errno = saved_errno;
}

static void relax(int times)
{
    for (; times > 0; times--)
#if defined(__x86_64__)
        __builtin_ia32_pause();
#else
        __asm__ volatile("isb");
#endif
}

void gs_lock_contended(enum gs_lock lock)
{
    atomic_int *state = &gs_lock_words[lock].state;
    for (int spins = 16; spins <= MOST_SPINS; spins *= 2) {
        relax(spins);
        if (atomic_compare_exchange_strong(state, &(int){GS_UNLOCKED}, GS_LOCKED))
            return;
    }
    while (atomic_exchange(state, GS_LOCKED_WITH_SLEEPERS) != GS_UNLOCKED)
        futex(lock, FUTEX_WAIT_PRIVATE, GS_LOCKED_WITH_SLEEPERS);
}

void gs_lock_wake(enum gs_lock lock)
{
    futex(lock, FUTEX_WAKE_PRIVATE, 1);
}

void gs_shield(void)
{
    if (gs_held_locks & GS_SHIELDED)
        return;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    gs_held_locks |= GS_SHIELDED;
}

void gs_unshield(void)
{
    gs_held_locks = 0;
    pthread_setcancelstate(cancel_state, NULL);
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
    for (bool waits = !gs_holds_any_lock(); waits && forkers; walkers++) {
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
    locked_for_fork = !gs_holds_any_lock();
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
