/*
 * Failures, rescues and notices, in the log and on stderr. These functions call CUDA, so hold no
 * lock. A wrapper records its call's failure by itself; a hook does so only to add the arguments.
 */
#ifndef GS_RECORD_RECORD_H
#define GS_RECORD_RECORD_H

#include "base/call.h"
#include "base/text.h"
#include "frameworks/frameworks.h"
#include "memory/allocation.h"
#include "vendor/library.h"

/* What a hook knows of its call. Any of it may be left out. */
struct gs_details {
    const char *args;    /* JSON members, with no braces */
    const char *brief;   /* the same for a person: "R2C n=2048 batch=480" */
    const char *outcome; /* JSON members that say what a rescue did */
    const struct gs_allocation *allocation;
    const int *wanted_device; /* of a context that could not be made */
    bool is_never_routine;    /* the hook knows that no search fails so */
    bool is_announced;        /* stderr has had the reason, and needs no more */
};

static inline const char *gs_call_name(const struct gs_call *call)
{
    return gs_api_function_name(call->library->api, call->function);
}

/* It is on disk when this returns, unless it is routine or a repeat. */
void gs_record_failure(struct gs_call *call, int status, const struct gs_details *details);

/* Notes a recovery, if this is the library call that last failed for memory in this thread. */
void gs_record_success(const struct gs_call *call, const struct gs_details *details);

/* False if gs_record_success would do nothing, so that no details need be made. */
bool gs_awaits_recovery(void);

/* Adds a failed driver call to the record of the library call that it was made in. */
void gs_record_nested(struct gs_call *outer, const char *name, int status,
                      const struct gs_allocation *allocation);

struct gs_allocation_text {
    char args[48];
    struct gs_short_text size;
};

/* The details point into `text`. */
struct gs_details gs_describe_allocation(const struct gs_allocation *allocation,
                                         struct gs_allocation_text *text);

/* A reset revives a context that a sticky error has killed, under the same handle. */
void gs_record_context_end(void);

/* Records a failed allocation, or notes that a caller has recovered from one. Returns `status`. */
int gs_record_allocation(struct gs_call *call, int status, const struct gs_allocation *allocation);

/* Notes that this thread's caller has gone on without the memory that it was last refused. */
void gs_record_did_without(void);

/* As gs_record_allocation, for pinned host memory. */
int gs_record_pinning(struct gs_call *call, int status, const struct gs_allocation *allocation);

enum gs_action {
    GS_FFT_SPLIT,
    GS_CONV_SLICE,
    GS_CONV_ALGORITHM,
    GS_RECLAIM,
    GS_WAIT,
    GS_SPILL,
    GS_SPILL_FOR_LIBRARY,
    GS_ACTION_COUNT
};

/* `message` is for stderr, which is also told the setting. The same rescue is recorded once. */
void gs_record_rescue(struct gs_call *call, enum gs_action action, const char *message,
                      const struct gs_details *details);

/* `reason` is a word for programs, and `message` a sentence. The same notice is recorded once. */
void gs_record_notice(struct gs_call *call, const char *reason, const char *message,
                      const struct gs_details *details);

/* Notes in the run's account that the framework has a pool. The second gives it back, or NULL. */
void gs_watch_pool(const struct gs_framework *framework);
const struct gs_framework *gs_watched_pool(void);

/* As gs_watch_pool, and notes what the pool was told, in a log that the user has named. */
void gs_record_pool(const struct gs_framework *framework, const struct gs_pool_query *query);

/* Warns of libraries that are known not to work on the card. Call it at a library's first use, and
 * after cuInit.
 */
void gs_warn_of_mismatches(struct gs_call *call);

/* A runtime gives up on an old driver with no failing call, just after asking for its version. */
void gs_warn_of_old_driver(struct gs_call *call, int driver_version);

/* Why a watched call must leave its fast path. They are one word, so that one test keeps it there.
 */
#define GS_MAY_TRACE 1U        /* also until the settings are final */
#define GS_SPILL_IS_WATCHED 2U /* see rescue/unspill.h */
extern __attribute__((visibility("hidden"))) atomic_uint gs_detours;

/* It reads the settings, and brings GS_MAY_TRACE up to date. */
bool gs_trace_is_on(void);

/* For a call that began at call->began, and whose real work ended at `ended`. */
void gs_trace_write(const struct gs_call *call, int status, uint64_t ended);

#endif
