/* How the hook of every allocation route ends. */
#ifndef GS_DRIVER_SERVE_H
#define GS_DRIVER_SERVE_H

#include "frameworks/frameworks.h"
#include "memory/allocation.h"
#include "vendor/driver.h"

/* Whether a success may need a record: once an allocation has failed, and under WSL2. */
extern atomic_bool gs_successes_matter;

/* Whether the program has shared a block with another process, as it could not a spilled one. */
extern atomic_bool gs_shares_memory;

/* Rescues a failure, and records it or the recovery from one. Returns the caller's status. */
int gs_rescue_allocation(struct gs_call *call, struct gs_allocation *allocation, int status);

/*
 * Refuses a request that would starve the libraries: a pool's, or with `spill` that of a framework
 * with a cache. It allocates any other.
 */
int gs_allocate_or_hold_back(const struct gs_call *call, struct gs_allocation *allocation);

static inline int gs_serve_allocation(struct gs_call *call, struct gs_allocation *allocation)
{
    int status = gs_requests_are_judged ? gs_allocate_or_hold_back(call, allocation)
                                        : gs_allocate(allocation);
    call->traced_bytes = allocation->block.bytes;
    return status || gs_successes_matter ? gs_rescue_allocation(call, allocation, status) : status;
}

/* The same with no rescue, for a call that cannot be repeated. */
int gs_finish_allocation(struct gs_call *call, const struct gs_allocation *allocation, int status);

/* For a location that the driver has accepted. It is silent unless the kind is unknown. */
void gs_warn_of_location(struct gs_call *call, const CUmemLocation *location);

/* Call it once the driver has started. */
void gs_look_for_wsl(void);

#endif
