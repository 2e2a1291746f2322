#include "rescue/handles.h"

#include "cublas_api.h"
#include "cufft_api.h"
#include "cusolver_api.h"
#include "memory/memory.h"
#include "rescue/reclaim.h"
#include "rescue/refusal.h"
#include "vendor/cudnn.h"

static bool names_memory(const struct gs_api *api, int status)
{
    if (api == &gs_cudnn_api)
        return gs_cudnn_is_lack_of_memory(status, false);
    return (api == &gs_cufft_api && status == CUFFT_ALLOC_FAILED) ||
           (api == &gs_cublas_api && status == CUBLAS_STATUS_ALLOC_FAILED) ||
           (api == &gs_cusolver_api && status == CUSOLVER_STATUS_ALLOC_FAILED);
}

/* A library that cannot load its code gives a vague status, and we may see no driver call fail. */
static bool lacked_memory(const struct gs_call *call, int status)
{
    return call->starved || names_memory(call->library->api, status) || gs_card_is_nearly_full();
}

struct request {
    struct gs_call *call;
    void *handle;
};

/* The call that this thread is creating a handle for, if any. */
static __thread const struct gs_call *creating;

static int create(void *request)
{
    const struct request *r = request;
    gs_type_cufftCreate *numbered = gs_real_function(r->call);
    gs_type_cudnnCreate *pointed = gs_real_function(r->call);
    gs_call_forget_nested(r->call);
    const struct gs_call *before = creating;
    creating = r->call;
    int status = r->call->library->api == &gs_cufft_api ? numbered(r->handle) : pointed(r->handle);
    creating = before;
    return status;
}

/*
 * cuSOLVER can create a cuBLAS handle for its own. Only the outer call may reclaim, which must come
 * before waiting or spilling, and its status need not name memory. So it is told, and rescues both.
 */
static int leave_to_outer(const struct gs_call *call, int status)
{
    struct gs_call *outer = call->outer;
    for (unsigned i = 0; i < gs_min(call->nested_count, GS_NESTED_CAPACITY); i++)
        outer->nested[gs_min(outer->nested_count++, GS_NESTED_CAPACITY - 1)] = call->nested[i];
    outer->starved |= call->starved || names_memory(call->library->api, status);
    return status;
}

int gs_create_handle(struct gs_call *call, void *handle)
{
    struct request request = {call, handle};
    struct gs_reclaim reclaim;
    int status = create(&request);
    if (status == 0 && gs_library_has_starved())
        gs_record_success(call, &(struct gs_details){0});
    if (status == 0 || !handle || !lacked_memory(call, status))
        return status;
    if (call->outer && call->outer == creating)
        return leave_to_outer(call, status);
    if (gs_reclaim(&reclaim, call, status)) {
        status = create(&request);
        gs_reclaim_report(&reclaim, status == 0, &(struct gs_details){0});
    }
    return status && call->starved ? gs_retry_library_call(status, create, &request) : status;
}

int gs_hook_cudnnCreate(struct gs_call *call, void **handle)
{
    return gs_create_handle(call, handle);
}

GS_SAME_HOOK(cublasCreate_v2, cudnnCreate);
GS_SAME_HOOK(cusolverDnCreate, cudnnCreate);
