/*
 * Every lock of the library and every bounded wait, in one place.
 *
 * CUDA is never called under a lock, since the driver and the libraries call our hooks under locks
 * of their own. Where threads must take turns around a CUDA call, or wait for another process, the
 * wait is bounded and the caller goes on without what it waited for. A fork takes all the locks, so
 * that the child finds none of them held.
 */
#ifndef GS_BASE_LOCK_H
#define GS_BASE_LOCK_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

/* A thread that holds a lock may take only those that are listed after it. */
enum gs_lock {
    GS_LOCK_PLANS,       /* cufft/plans.c: the program's FFT handles */
    GS_LOCK_DESCRIPTORS, /* cudnn/: the program's descriptors */
    GS_LOCK_MESSAGES,    /* record/messages.c: what stderr has had */
    GS_LOCK_LOG_FILE,    /* record/log.c: held while lines are written, which may be slow */
    GS_LOCK_LOG,         /* record/log.c: the counts and repeats; never held over a write */
    GS_LOCK_TOLD,        /* slicing/: the workspace sizes that the program was told */
    GS_LOCK_GRAPHS,      /* driver/graphs.c: executable graphs */
    GS_LOCK_POOLS,       /* memory/pools.c: the driver's pools */
    GS_LOCK_PENDING,     /* memory/pending.c: frees that their streams have not reached */
    GS_LOCK_MEMORY,      /* memory/: the table of blocks and the accounts; the green contexts */
    GS_LOCK_ROSTER,      /* group/: held while a roster is open, so that no fork inherits it */
    GS_LOCK_LIBRARIES,   /* vendor/library.c: the real libraries that have been found */
    GS_LOCK_USAGE,       /* record/usage.c: the samples of live memory */
    GS_LOCK_WAITS,       /* rescue/wait.c: the time that has been waited */
    GS_LOCK_CAPTURES,    /* base/captures.c: the open graph captures */
    GS_LOCK_COUNT
};

/* The bounded waits, in milliseconds. Each says who waits for what, and what follows a timeout. */
enum {
    /* A fork for the threads that walk the loader's list, and they for a fork. Both go on. */
    GS_WAIT_FOR_FORK_MS = 1000,
    /* A member for its roster's file lock, under GS_LOCK_ROSTER. It goes on without. */
    GS_WAIT_FOR_ROSTER_MS = 1000,
    /* The same after such a timeout, and a process that only reads the roster. */
    GS_WAIT_FOR_ROSTER_AGAIN_MS = 1,
    GS_WAIT_TO_READ_ROSTER_MS = 100,
    /* A job for its turn at the board. It goes on without, and waits no more until it gets one. */
    GS_WAIT_FOR_BOARD_MS = 2000,
    /* A writer for the log's file lock, under GS_LOCK_LOG_FILE. It appends, but does not trim. */
    GS_WAIT_FOR_LOG_MS = 3000,
    /* A request for its turn at a pool, which is held across CUDA calls. It goes on without. */
    GS_WAIT_FOR_POOL_TURN_MS = 2000,
    /* The end of a pool or a context for our own queries about it. It goes on. */
    GS_WAIT_FOR_QUERIES_MS = 10000,
    /* A request that the limit refuses for the streams with pending frees. It is refused. */
    GS_WAIT_FOR_STREAMS_MS = 10000,
    /* A new graph capture for a reclaim, or the free of a spilled block. It begins. */
    GS_WAIT_TO_CAPTURE_MS = 30000,
    /*
     * A caller for a helper thread to get Python's lock, or any other that it sleeps on, and for it
     * to finish. The task fails.
     */
    GS_WAIT_FOR_PYTHON_LOCK_MS = 5000,
    GS_WAIT_FOR_PYTHON_TASK_MS = 30000,
    /* A reclaim for another thread's reclaim, for its graph capture, and for the work that is
     * queued on the devices. It is declined. */
    GS_WAIT_FOR_RECLAIM_MS = 60000,
    GS_WAIT_FOR_CAPTURE_END_MS = 5000,
    GS_WAIT_FOR_DEVICES_MS = 10000,
    /* A stream-ordered free of a spilled block for its stream. The block is released later. */
    GS_WAIT_TO_FREE_SPILL_MS = 20,
    /* A caller for the thread that loads NVML. It goes on without NVML. */
    GS_WAIT_FOR_NVML_MS = 2000,
    /* A new context for its turn to be measured, under count_context. It goes on without. */
    GS_WAIT_TO_MEASURE_MS = 30000,
    /* A reader of a config file for another thread to leave iconv. The file is refused. */
    GS_WAIT_FOR_ICONV_MS = 2000,
};

/* Files are used under these, where a cancelled thread would keep the lock for ever. */
#define GS_LOCKS_OVER_FILES (1U << GS_LOCK_LOG_FILE | 1U << GS_LOCK_ROSTER)

/*
 * Most holders are gone within nanoseconds. So a thread that finds a lock taken looks again every
 * few microseconds, which leaves the holder the lock's cache line, before it goes to sleep.
 */
#define GS_SPIN_FOR_LOCK_US 100
#define GS_SPIN_STEP_US 2

extern struct gs_mutex {
    _Alignas(64) pthread_mutex_t mutex;
    const volatile unsigned *_Atomic holder; /* that thread's gs_held_locks, or NULL */
    int cancel_state;                        /* its holder's, from before */
} gs_mutexes[GS_LOCK_COUNT];

/*
 * How many locks this thread holds or waits for. If it is not 0 at a way into the library, then a
 * signal handler has interrupted the library, and taking a lock could deadlock.
 */
extern __thread volatile unsigned gs_held_locks;

void gs_wait_for_lock(struct gs_mutex *mutex);

static inline void gs_lock(enum gs_lock lock)
{
    struct gs_mutex *mutex = &gs_mutexes[lock];
    gs_held_locks++;
    if (pthread_mutex_trylock(&mutex->mutex) != 0)
        gs_wait_for_lock(mutex);
    atomic_store_explicit(&mutex->holder, &gs_held_locks, memory_order_relaxed);
    if (GS_LOCKS_OVER_FILES >> lock & 1)
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mutex->cancel_state);
}

static inline void gs_unlock(enum gs_lock lock)
{
    struct gs_mutex *mutex = &gs_mutexes[lock];
    if (GS_LOCKS_OVER_FILES >> lock & 1)
        pthread_setcancelstate(mutex->cancel_state, NULL);
    atomic_store_explicit(&mutex->holder, NULL, memory_order_relaxed);
    pthread_mutex_unlock(&mutex->mutex);
    gs_held_locks--;
}

/* For a thread that a signal handler has made jump out of the library. */
void gs_unlock_all(void);

/* Has a forked child call `reset` to drop a module's state, which is the parent's. */
void gs_reset_after_fork(void (*reset)(void));

/*
 * Call these around dl_iterate_phdr and the unwinder. glibc does not reset their lock in a forked
 * child, which would hang in its next dlopen, so a fork waits for them.
 */
void gs_begin_loader_walk(void);
void gs_end_loader_walk(void);

/* Starts a detached thread to which none of the program's signals is delivered. */
bool gs_start_thread(void *(*run)(void *), void *argument);

#endif
