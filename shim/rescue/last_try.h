/*
 * Frameworks fail allocations on purpose, and then free their caches or ask for less. Only the
 * failure that a caller will not get over by itself may be waited out or spilled.
 */
#ifndef GS_RESCUE_LAST_TRY_H
#define GS_RESCUE_LAST_TRY_H

#include "process/call.h"

struct gs_verdict {
    bool is_last;
    bool may_spill;
};

/* Call it once for each refusal. `exceeds_room` says that the caller could have known better. */
struct gs_verdict gs_judge_refusal(const struct gs_call *call, uint64_t bytes, bool exceeds_room);

/* How many times in a row this thread has been refused the same size. A success ends the row. */
extern __thread unsigned gs_refusals_in_a_row;

/* Set by a free that made no room on the device. */
extern __thread bool gs_freed_spilled_memory;

/* PyTorch asks for the figures when it has given up, for its error message. */
void gs_forget_refusals(void);

/*
 * A library's allocation fails first, so that a reclaim or a split can do without it. Set this
 * while its call is repeated for the last time.
 */
extern __thread bool gs_library_tries_last;

#endif
