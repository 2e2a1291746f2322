/* The steps of the ladder, for ladder.c. Each takes a failure's status, and returns the new one. */
#ifndef GS_RESCUE_STEPS_H
#define GS_RESCUE_STEPS_H

#include "rescue/rescue.h"

int gs_reclaim(const struct gs_rescue *rescue, int status);

/* The most that the process may have on the host after such a request. */
uint64_t gs_spill_bound(bool is_for_library);

/* For an allocation that lacks memory. */
int gs_spill(struct gs_call *call, struct gs_allocation *allocation,
             const struct gs_details *details);

#endif
