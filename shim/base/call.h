/* The intercepted calls that are in progress on this thread, innermost first. */
#ifndef GS_BASE_CALL_H
#define GS_BASE_CALL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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

struct gs_call {
    struct gs_library *library;
    int function;
    struct gs_call *outer;
    uint64_t began; /* in nanoseconds if it is traced, else 0 */
    uint64_t traced_bytes;
    int *errno_address; /* finding it again would take a call */
    int saved_errno;
    bool recorded;         /* its hook has recorded the failure, with arguments */
    bool starved;          /* it lacked memory: a driver call inside it did, or the card is full */
    unsigned nested_count; /* can exceed the capacity; the last entry is then the latest */
    struct gs_nested_failure nested[GS_NESTED_CAPACITY];
};

extern __thread struct gs_call *gs_current_call;

static inline const struct gs_nested_failure *gs_call_last_nested(const struct gs_call *call)
{
    unsigned kept =
        call->nested_count < GS_NESTED_CAPACITY ? call->nested_count : GS_NESTED_CAPACITY;
    return kept ? &call->nested[kept - 1] : NULL;
}

/* Forgets what failed inside `call` so far: before a new try, and after a query of our own. */
static inline void gs_call_forget_nested(struct gs_call *call)
{
    call->starved = false;
    call->nested_count = 0;
}

#endif
