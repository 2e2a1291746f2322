#include "driver/finish.h"

#include "driver/wsl.h"
#include "frameworks/last_try.h"
#include "record/record.h"

int gs_finish_allocation(struct gs_call *call, int status, const struct gs_allocation *allocation)
{
    gs_record_allocation(call, status, allocation);
    if (status == CUDA_SUCCESS && gs_refusals_in_a_row)
        gs_end_refusals();
    if (status == CUDA_SUCCESS || status == CUDA_ERROR_OUT_OF_MEMORY)
        gs_warn_under_wsl(call);
    return status;
}

struct block_request {
    const struct gs_route_calls *calls;
    const void *request;
    bool looks_right;
};

static int allocate_block(struct gs_allocation *allocation, const void *request)
{
    const struct block_request *r = request;
    return gs_allocate(allocation, r->calls, r->request, r->looks_right);
}

int gs_serve_block(struct gs_call *call, struct gs_allocation *allocation,
                   const struct gs_route_calls *calls, const void *request, bool looks_right)
{
    struct block_request r = {calls, request, looks_right};
    return gs_serve_allocation(call, allocation,
                               &(struct gs_second_chance){allocate_block, NULL, &r});
}
