/*
 * The one ladder of rescues for a call that has lacked memory. Its steps go from the most harmless
 * to the least, and each is taken only while the call still lacks memory:
 *
 *   1. reclaim   have the frameworks empty their caches, and try again
 *   2. smaller   do the same work in smaller pieces, in the hook's own way
 *   3. wait      for other processes to free memory, if `wait` is set
 *   4. spill     take host memory, if `spill` is set or a pool has starved a library
 *
 * Only an allocation can wait or spill. One that a library makes does not at first, so that the
 * second step gets its turn. The library's call is then repeated with `is_last_try` set, and this
 * time its allocations take the last two.
 *
 * A driver call inside a library's call reclaims for itself, so the library never sees it fail,
 * unless that call `reclaims_afterwards`. docs/internals/reclaim.md says why each call can be
 * repeated.
 */
#ifndef GS_RESCUE_LADDER_H
#define GS_RESCUE_LADDER_H

#include "rescue/rescue.h"

/*
 * Takes the status of the first attempt, and returns the one for the caller. If a repeat fails too,
 * the first failure is the one that is kept, since the second may only be its echo.
 */
int gs_climb_ladder(const struct gs_rescue *rescue, int status);

/* The same for a call that is itself an allocation. Call it once for each refusal. */
int gs_climb_for_allocation(struct gs_call *call, struct gs_allocation *allocation, int status);

/* Whether the call's latest attempt, which gave `status`, failed for lack of memory. */
bool gs_lacked_memory(struct gs_call *call, int status);

/* The hook of a call that creates a library's handle. */
int gs_create_handle(struct gs_call *call, void *handle);

#endif
