/* Failures, rescues and notices, in the log and on stderr. They call CUDA, so hold no lock. */
#ifndef GS_RECORD_RECORD_H
#define GS_RECORD_RECORD_H

#include "base/call.h"
#include "base/text.h"
#include "memory/allocation.h"

/* What a hook knows of its call. Any of it may be left out. */
struct gs_details {
    const char *args;    /* JSON members, with no braces */
    const char *brief;   /* the same for a person: "R2C n=2048 batch=480" */
    const char *outcome; /* JSON members that say what a rescue did */
    const struct gs_allocation *allocation;
    bool is_never_routine; /* the hook knows that no search fails so */
    bool is_announced;     /* stderr has had the reason, and needs no more */
};

/* It is on disk when this returns, unless it is routine or a repeat. */
void gs_record_failure(struct gs_call *call, int status, const struct gs_details *details);

/* Notes a recovery, if this is the library call that last failed for memory in this thread. */
void gs_record_success(const struct gs_call *call, const struct gs_details *details);

/* False if gs_record_success would do nothing, so that no details need be made. */
bool gs_library_has_starved(void);

/* Adds a failed driver call to the record of the library call that it was made in. */
void gs_record_nested(struct gs_call *outer, const char *name, int status,
                      const struct gs_allocation *allocation);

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
    GS_ACTION_COUNT
};

/* `message` is for stderr, which is also told the setting. The same rescue is recorded once. */
void gs_record_rescue(struct gs_call *call, enum gs_action action, const char *message,
                      const struct gs_details *details);

/* `reason` is a word for programs, and `message` a sentence. The same notice is recorded once. */
void gs_record_notice(struct gs_call *call, const char *reason, const char *message,
                      const struct gs_details *details);

#endif
