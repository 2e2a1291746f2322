/* A failed call, as a hook hands it to the ladder. */
#ifndef GS_RESCUE_RESCUE_H
#define GS_RESCUE_RESCUE_H

#include "record/record.h"

/* A step is left out where the members that it needs are not set. */
struct gs_rescue {
    struct gs_call *call;
    void *context; /* for the three functions */

    /* Makes the failed call again, with GS_ATTEMPT. Give it only where a failure changes nothing.
     */
    int (*repeat)(void *context);
    /* Returns the status of its last attempt, or the one that it is given if it made none. */
    int (*try_smaller)(void *context, int status);
    /* Describes the call for the log. */
    struct gs_details (*describe)(void *context);

    bool may_wait;     /* whether it is repeated once more, to wait or spill */
    const int *device; /* that lacks the memory; NULL for that of the current context */
    uint64_t bytes;    /* that it needs, or 0 if that is not known */
};

/* Repeats the call. Either way it is left with its first attempt, which is what the log shows. */
static inline bool gs_succeeds_again(const struct gs_rescue *rescue, struct gs_attempt *latest)
{
    struct gs_attempt first = rescue->call->attempt;
    bool has_succeeded = rescue->repeat(rescue->context) == 0;
    *latest = rescue->call->attempt;
    rescue->call->attempt = first;
    return has_succeeded;
}

#endif
