#ifndef GS_DRIVER_FINISH_H
#define GS_DRIVER_FINISH_H

#include "rescue/refusal.h"
#include "vendor/driver_types.h"

/* The last step of each hook that allocates. It tells what there is to tell, and returns `status`.
 */
int gs_finish_allocation(struct gs_call *call, int status, const struct gs_allocation *allocation);

/* For a route that can be tried again: the first try, any rescue, and the last step. */
static inline int gs_serve_allocation(struct gs_call *call, struct gs_allocation *allocation,
                                      const struct gs_second_chance *chance)
{
    int status = chance->on_device(allocation, chance->request);
    if (status == CUDA_ERROR_OUT_OF_MEMORY)
        status = gs_rescue_refusal(call, allocation, chance);
    return gs_finish_allocation(call, status, allocation);
}

/* The same through gs_allocate, for a route that cannot spill. */
int gs_serve_block(struct gs_call *call, struct gs_allocation *allocation,
                   const struct gs_route_calls *calls, const void *request, bool looks_right);

#endif
