/*
 * Which failures stderr hears of. One that the caller may get over is withheld, and so is one that
 * repeats or is beyond the bound on lines. The latest withheld failure is shown after all if the
 * process exits with an error and has not recovered from it.
 */
#ifndef GS_RECORD_MESSAGES_H
#define GS_RECORD_MESSAGES_H

#include "record/record.h"

struct gs_failure {
    const struct gs_call *call;
    int status;
    const struct gs_details *details;
    uint64_t identity; /* a hash of the call, its arguments and its status */
    bool is_sticky;
};

/* Shows it or withholds it. It may call CUDA, so hold no lock. */
void gs_announce_failure(const struct gs_failure *failure);

/* For a thread whose caller has turned out to have given up. */
void gs_show_withheld_failure(void);

/* For a thread that has got over its latest failure. */
void gs_drop_withheld_failure(void);

#endif
