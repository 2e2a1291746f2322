/*
 * The intercepted calls that are in progress on this thread. A driver call that cuFFT or cuDNN
 * makes has the library's call as its `outer`, and if it fails it is noted there and not logged by
 * itself. That is how a library's vague status comes to be known as a lack of memory.
 */
#ifndef GS_BASE_CALL_H
#define GS_BASE_CALL_H

#include "base/numbers.h"

#include <pthread.h>

#define GS_NESTED_CAPACITY 8

enum gs_refuser {
    GS_REFUSED_BY_NONE,
    GS_REFUSED_BY_LIMIT,
    GS_REFUSED_BY_DEVICE
};

/* A driver call that failed inside a library call. */
struct gs_nested_failure {
    const char *name;
    int status;
    enum gs_refuser refused_by;
    uint64_t bytes;
};

/*
 * What went wrong inside one call to the real library. A hook that makes only the program's call
 * has one attempt. One that makes several marks those that count with GS_ATTEMPT.
 */
struct gs_attempt {
    unsigned nested_count; /* it can exceed the capacity, and the last entry is then the latest */
    bool lacked_memory;    /* a driver call inside it did, or it failed on a nearly full card */
    bool is_over;          /* so a failure now is inside a query of our own, and is ignored */
    bool has_failed;
    struct gs_nested_failure nested[GS_NESTED_CAPACITY];
};

struct gs_call {
    struct gs_library *library;
    int function;
    bool is_recorded;         /* its hook has recorded the failure, with arguments */
    bool is_rescued;          /* a record says so, and has its nested failures */
    bool is_last_try;         /* the allocations inside it may wait or spill */
    bool creates_handle;      /* so it is repeated for a handle that fails inside it */
    bool reclaims_afterwards; /* once it has returned, so the calls inside it need not */
    struct gs_call *outer;
    uint64_t began; /* in nanoseconds if it is traced, else 0 */
    uint64_t traced_bytes;
    int *errno_of_thread, saved_errno;
    struct gs_attempt attempt; /* the latest */
};

extern __thread struct gs_call *gs_current_call;

/*
 * A call does not always return: a signal handler may jump out of it, an exception may pass through
 * it, or its thread may be cancelled. GS_GUARDED evaluates to `expression`, an int, and calls
 * `undo(argument)` if that is left in any of these ways. Use it around whatever can take long while
 * something is held. `undo` may run inside a signal handler, so it must not call CUDA. glibc's
 * longjmp runs the handlers on the thread's old list of cleanups, and the cleanup attribute, with
 * -fexceptions, serves the other two ways.
 */
#define GS_GUARDED(undo_, argument_, expression)                                                   \
    ({                                                                                             \
        struct gs_guard guard_ __attribute__((cleanup(gs_guard_end)));                             \
        guard_.undo = (undo_);                                                                     \
        guard_.argument = (argument_);                                                             \
        _pthread_cleanup_push(&guard_.cleanup, gs_guard_undo, &guard_);                            \
        int result_ = (expression);                                                                \
        guard_.undo = NULL;                                                                        \
        result_;                                                                                   \
    })

struct gs_guard {
    struct _pthread_cleanup_buffer cleanup;
    void (*undo)(void *argument); /* NULL once it has run, or is not to */
    void *argument;
};

/* A cancellation can come here in both ways. */
void gs_guard_undo(void *guard);

/* NOLINTBEGIN(bugprone-reserved-identifier): glibc exports them, but declares only their buffer. */
void _pthread_cleanup_push(struct _pthread_cleanup_buffer *, void (*undo)(void *), void *argument);
void _pthread_cleanup_pop(struct _pthread_cleanup_buffer *, int runs);
/* NOLINTEND(bugprone-reserved-identifier) */

static inline void gs_guard_end(struct gs_guard *guard)
{
    _pthread_cleanup_pop(&guard->cleanup, guard->undo != NULL);
}

/* The entries of `nested` are left as they are, since clearing them would slow every call. */
#define GS_ATTEMPT_BEGIN(call)                                                                     \
    ((call)->attempt.nested_count = 0,                                                             \
     (call)->attempt.lacked_memory = (call)->attempt.is_over = (call)->attempt.has_failed = false)

static inline int gs_attempt_end(struct gs_attempt *attempt, int status)
{
    attempt->is_over = true;
    attempt->has_failed = status != 0;
    return status;
}

/* Evaluates to `status`, which calls the real library. It replaces the call's earlier attempt. */
#define GS_ATTEMPT(call, status)                                                                   \
    (GS_ATTEMPT_BEGIN(call), gs_attempt_end(&(call)->attempt, (status)))

static inline void gs_attempt_add(struct gs_attempt *attempt, struct gs_nested_failure failure)
{
    attempt->nested[gs_min(attempt->nested_count++, GS_NESTED_CAPACITY - 1)] = failure;
}

static inline const struct gs_nested_failure *gs_call_last_nested(const struct gs_call *call)
{
    uint64_t kept = gs_min(call->attempt.nested_count, GS_NESTED_CAPACITY);
    return kept ? &call->attempt.nested[kept - 1] : NULL;
}

#endif
