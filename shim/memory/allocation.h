/* An allocation under the limit: reserve, ask the driver, then enter it or refund. */
#ifndef GS_MEMORY_ALLOCATION_H
#define GS_MEMORY_ALLOCATION_H

#include "base/call.h"
#include "memory/blocks.h"

/* What a failure of it means for the job. */
enum gs_outlook {
    GS_MAY_BE_FATAL,
    GS_MAY_BE_SURVIVED, /* the caller has something else to try, so stderr does not hear of it yet
                         */
    GS_IS_A_PROBE,      /* the caller was only asking whether such memory exists */
};

struct gs_allocation {
    struct gs_block block;
    enum gs_refuser refused_by;
    bool has_device;
    enum gs_outlook outlook;
    uint64_t reserved;
};

/* Describes an allocation in this thread's context. False if there is none. */
bool gs_allocation_in_context(struct gs_allocation *allocation, enum gs_block_kind kind,
                              uint64_t bytes);

/*
 * Reserves block.bytes, or what is missing of them. Call it before the driver is asked, so that two
 * callers cannot both fit into the same free bytes. A call that looks wrong must get the driver's
 * answer and not the limit's: ask first, and reserve afterwards if the driver took it.
 */
bool gs_allocation_reserve(struct gs_allocation *allocation);

/* Takes the driver's answer and returns it. After a success block.bytes stay charged. */
int gs_allocation_conclude(struct gs_allocation *allocation, int status);

/*
 * For a block that has been freed again because the host had no memory for its entry. It would
 * have stayed charged for ever. Returns the status for the caller.
 */
int gs_allocation_abandon(struct gs_allocation *allocation);

/* What differs between the routes whose blocks the ledger keeps. */
struct gs_route_calls {
    /* Sets block->handle, and block->bytes if only the driver knows them. */
    int (*allocate)(const void *request, struct gs_block *block);
    int (*free)(uint64_t handle);
};

/* All the steps, for an allocation that has been described. */
int gs_allocate(struct gs_allocation *allocation, const struct gs_route_calls *calls,
                const void *request, bool looks_right);

/* cuMemAlloc under the limit, and the real cuMemFree. */
int gs_allocate_linear(struct gs_allocation *allocation, unsigned long long *pointer,
                       uint64_t bytes);
int gs_real_free_linear(uint64_t pointer);

#endif
