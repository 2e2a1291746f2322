/* What is done for an allocation that was refused: wait, then spill, then let it fail. */
#ifndef GS_RESCUE_REFUSAL_H
#define GS_RESCUE_REFUSAL_H

#include "memory/allocation.h"

struct gs_second_chance {
    int (*on_device)(struct gs_allocation *allocation, const void *request);
    /* It sets block.handle. NULL for a route that cannot spill. */
    int (*on_host)(struct gs_block *block, const void *request);
    const void *request;
};

/* Returns the caller's status. */
int gs_rescue_refusal(struct gs_call *call, struct gs_allocation *allocation,
                      const struct gs_second_chance *chance);

/* Repeats a library's call that lacked memory, if its allocations may now wait or spill. */
int gs_retry_library_call(int status, int (*repeat)(void *), void *context);

#endif
