/*
 * The one ladder of rescues for a call that has lacked memory. Its steps go from the most harmless
 * to the least, and each is taken only while the call still lacks memory:
 *
 *   1. reclaim   have the frameworks empty their caches, and try again
 *   2. smaller   do the same work in smaller pieces, in the hook's own way
 *   3. wait      for other processes to free memory, if `wait` is set
 *   4. spill     take host memory, if `spill` is set or a pool has starved a library
 *
 * Only an allocation can wait or spill. One that a library makes is refused at once, so that the
 * first two steps get their turn. The library's call is then repeated with `is_last_try` set, and
 * this time its allocations take the last two.
 *
 * All of the ladder's state is in the gs_rescue and the gs_call that it is given.
 */
#ifndef GS_RESCUE_LADDER_H
#define GS_RESCUE_LADDER_H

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

    bool may_wait;                    /* whether it is repeated once more, to wait or spill */
    struct gs_allocation *allocation; /* for a call that is itself an allocation */
};

/*
 * Takes the status of the first attempt, and returns the one for the caller. If a repeat fails too,
 * the first failure is the one that is kept, since the second may only be its echo.
 */
int gs_climb_ladder(const struct gs_rescue *rescue, int status);

/* Whether the call's latest attempt, which gave `status`, failed for lack of memory. */
bool gs_lacked_memory(struct gs_call *call, int status);

/* The hook of a call that creates a library's handle. */
int gs_create_handle(struct gs_call *call, void *handle);

#endif
