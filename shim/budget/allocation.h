/* An allocation under the limit: reserve, ask the driver, then enter it or refund. */
#ifndef GS_BUDGET_ALLOCATION_H
#define GS_BUDGET_ALLOCATION_H

#include "budget/ledger.h"
#include "process/call.h"

struct gs_allocation {
    struct gs_block block;
    enum gs_refuser refused_by;
    bool reserved;
};

/*
 * Describes an allocation in this thread's context. False if there is none, or the size is 0: such
 * a call must get the driver's own answer and not the limit's.
 */
bool gs_allocation_in_context(struct gs_allocation *allocation, enum gs_block_kind kind,
                              uint64_t bytes);

/* Before the driver is asked, so that two callers cannot both fit into the same free bytes. */
bool gs_allocation_reserve(struct gs_allocation *allocation);

/* Takes the driver's answer, with block.handle set if it is a success, and returns it. */
int gs_allocation_settle(struct gs_allocation *allocation, int status);

/* cuMemAlloc and cuMemFree under the limit. */
int gs_allocate_linear(struct gs_allocation *allocation, unsigned long long *pointer,
                       uint64_t bytes);
int gs_free_linear(unsigned long long pointer);

#endif
