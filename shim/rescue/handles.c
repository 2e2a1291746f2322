/* Creating a handle is what starts a library, and takes memory for its code and its buffers. */
#include "cublas_api.h"
#include "cufft_api.h"
#include "cusolver_api.h"
#include "rescue/ladder.h"
#include "vendor/cudnn.h"

struct request {
    struct gs_call *call;
    void *handle;
};

static int create(void *request)
{
    const struct request *r = request;
    gs_type_cufftCreate *create_int_handle = gs_real_function(r->call);
    gs_type_cudnnCreate *create_pointer_handle = gs_real_function(r->call);
    return GS_ATTEMPT(r->call, r->call->library->api == &gs_cufft_api
                                   ? create_int_handle(r->handle)
                                   : create_pointer_handle(r->handle));
}

/*
 * cuSOLVER can create a cuBLAS handle for its own. Only the outer call may reclaim, which must come
 * before waiting or spilling, and its status need not name memory. So it is told, and rescues both.
 */
static void leave_to_outer(const struct gs_call *call)
{
    for (unsigned i = 0; i < gs_min(call->attempt.nested_count, GS_NESTED_CAPACITY); i++)
        gs_attempt_add(&call->outer->attempt, call->attempt.nested[i]);
    call->outer->attempt.lacked_memory = true;
}

int gs_create_handle(struct gs_call *call, void *handle)
{
    struct request request = {call, handle};
    call->creates_handle = call->reclaims_afterwards = true;
    int status = create(&request);
    if (status == 0 && gs_awaits_recovery())
        gs_record_success(call, &(struct gs_details){0});
    if (!handle || !gs_lacked_memory(call, status))
        return status;
    if (!call->outer || !call->outer->creates_handle)
        return gs_climb_ladder(&(struct gs_rescue){call, &request, create, .may_wait = true},
                               status);
    leave_to_outer(call);
    return status;
}

int gs_hook_cudnnCreate(struct gs_call *call, void **handle)
{
    return gs_create_handle(call, handle);
}

GS_SAME_HOOK(cublasCreate_v2, cudnnCreate);
GS_SAME_HOOK(cusolverDnCreate, cudnnCreate);
