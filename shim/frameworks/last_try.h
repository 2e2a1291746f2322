/*
 * Frameworks fail allocations on purpose, and then free their caches or ask for less. Only the
 * failure that a caller will not get over by itself is printed, waited out or spilled.
 */
#ifndef GS_FRAMEWORKS_LAST_TRY_H
#define GS_FRAMEWORKS_LAST_TRY_H

#include "base/call.h"

struct gs_verdict {
    bool is_last;
    bool may_spill;
    bool may_retry; /* the caller may have something else to try, even after that */
};

/* Call it once for each refusal. `exceeds_room` says that no trim of a pool could serve it. */
struct gs_verdict gs_judge_refusal(const struct gs_call *call, uint64_t bytes, bool exceeds_room);

/* How many times in a row this thread has been refused the same size. A success ends the row. */
extern __thread unsigned gs_refusals_in_a_row;

/* Call it for the success that ends such a row. */
void gs_end_refusals(void);

/* Set by a free that made no room on the device. */
extern __thread bool gs_freed_spilled_memory;

/* Call it when the program asks how much memory is free, which can show that it has given up. */
void gs_note_memory_query(void);

/*
 * A library's allocation fails first, so that a reclaim or a split can do without it. Set this
 * while its call is repeated for the last time.
 */
extern __thread bool gs_library_tries_last;

#endif
