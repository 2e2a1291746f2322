/* When a library has failed for lack of memory, the framework's dead cache may be what it lacks. */
#ifndef GS_RESCUE_RECLAIM_H
#define GS_RESCUE_RECLAIM_H

#include "record/record.h"

struct gs_reclaim {
    struct gs_call failure; /* the call as it stood when it failed */
    int status;
    uint64_t freed;
};

/* Has the framework empty its cache, after `call` failed with `status`. True if it did. */
bool gs_reclaim(struct gs_reclaim *reclaim, struct gs_call *call, int status);

/* After the new try: announces the rescue, or notes that it was not enough. */
void gs_reclaim_report(const struct gs_reclaim *reclaim, bool succeeded,
                       const struct gs_details *details);

#endif
