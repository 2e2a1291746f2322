#include "rescue/ladder.h"

#include "base/captures.h"
#include "cublas_api.h"
#include "cufft_api.h"
#include "cusolver_api.h"
#include "frameworks/frameworks.h"
#include "memory/memory.h"
#include "rescue/steps.h"
#include "rescue/wait.h"
#include "settings/settings.h"
#include "vendor/cudnn.h"
#include "vendor/driver.h"

static bool names_memory(const struct gs_api *api, int status)
{
    return (api == &gs_driver_api && status == CUDA_ERROR_OUT_OF_MEMORY) ||
           (api == &gs_cufft_api && status == CUFFT_ALLOC_FAILED) ||
           (api == &gs_cudnn_api && gs_cudnn_names_memory(status)) ||
           (api == &gs_cublas_api && status == CUBLAS_STATUS_ALLOC_FAILED) ||
           (api == &gs_cusolver_api && status == CUSOLVER_STATUS_ALLOC_FAILED);
}

/* A handle is created with no arguments that could be to blame, so there any status is vague. */
static bool is_vague(const struct gs_call *call, int status)
{
    const struct gs_api *api = call->library->api;
    return call->creates_handle || (api == &gs_cufft_api && status == CUFFT_INTERNAL_ERROR) ||
           (api == &gs_cudnn_api && gs_cudnn_is_internal_error(status));
}

/* A library loads its code where no hook sees it, so a vague status on a nearly full card counts.
 */
bool gs_lacked_memory(struct gs_call *call, int status)
{
    struct gs_memory memory;
    if (status == 0 || names_memory(call->library->api, status))
        return status != 0;
    if (!call->attempt.lacked_memory && is_vague(call, status))
        call->attempt.lacked_memory = gs_memory_now(&memory) && gs_is_nearly_full(&memory);
    return call->attempt.lacked_memory;
}

static bool may_wait_or_spill(bool is_for_library)
{
    return (gs_settings()->wait || gs_spill_bound(is_for_library)) && gs_may_intervene();
}

static int repeat_as_last_try(const struct gs_rescue *rescue, int status)
{
    struct gs_attempt latest;
    rescue->call->is_last_try = true;
    bool has_succeeded = gs_succeeds_again(rescue, &latest);
    rescue->call->is_last_try = false;
    if (has_succeeded)
        rescue->call->attempt = latest;
    return has_succeeded ? 0 : status;
}

/* Such a status has many other causes, so it is worth a reclaim but is not blamed on memory. */
static bool may_have_lacked_code(const struct gs_call *call, int status)
{
    const struct gs_api *api = call->library->api;
    struct gs_memory memory;
    return ((api == &gs_cufft_api && status == CUFFT_EXEC_FAILED) ||
            (api == &gs_cudnn_api && gs_cudnn_is_execution_failure(status))) &&
           gs_memory_now(&memory) && gs_is_nearly_full(&memory);
}

int gs_climb_ladder(const struct gs_rescue *rescue, int status)
{
    struct gs_call *call = rescue->call;
    if (rescue->repeat && gs_may_intervene() &&
        (gs_lacked_memory(call, status) || may_have_lacked_code(call, status)))
        status = gs_reclaim(rescue, status);
    if (rescue->try_smaller && gs_lacked_memory(call, status))
        status = rescue->try_smaller(rescue->context, status);
    if (rescue->repeat && rescue->may_wait && status && may_wait_or_spill(true) &&
        gs_lacked_memory(call, status))
        status = repeat_as_last_try(rescue, status);
    return status;
}

/* Inside a library's call, the outer call's `is_last_try` decides. Otherwise frameworks/ does. */
static struct gs_verdict judge(const struct gs_call *call, struct gs_allocation *allocation)
{
    for (const struct gs_call *outer = call->outer; outer; outer = outer->outer)
        if (outer->is_last_try || !outer->outer)
            return (struct gs_verdict){outer->is_last_try, .may_be_last = true};
    struct gs_memory memory = gs_memory_on(allocation->block.device);
    const struct gs_block *block = &allocation->block;
    bool exceeds_room = allocation->spares_reserve || block->bytes > gs_obtainable(&memory);
    struct gs_verdict verdict = gs_judge_refusal(
        &(struct gs_refusal){block->bytes, block->route == GS_ROUTE_POOL, exceeds_room});
    if (verdict.may_retry)
        allocation->outlook = verdict.is_routine ? GS_IS_A_PROBE : GS_MAY_BE_SURVIVED;
    return verdict;
}

struct described_allocation {
    struct gs_allocation *allocation;
    struct gs_details details;
};

static int allocate_again(void *described)
{
    return gs_allocate(((struct described_allocation *)described)->allocation);
}

static struct gs_details describe(void *described)
{
    return ((struct described_allocation *)described)->details;
}

/* A graph would keep a spilled block for good, and an open capture holds up other threads. */
static int wait_or_spill(struct gs_call *call, struct gs_allocation *allocation,
                         const struct gs_details *details, bool would_fit)
{
    int status = CUDA_ERROR_OUT_OF_MEMORY;
    bool may_spill = gs_spill_bound(call->outer);
    if (gs_thread_is_capturing(allocation->block.device)) {
        gs_record_notice(call, may_spill ? "not_spilled" : "not_waited",
                         "this thread is capturing a graph on the device", details);
        return status;
    }
    if (gs_may_wait() && !would_fit)
        status = gs_wait_for_memory(call, allocation, details);
    return status == CUDA_ERROR_OUT_OF_MEMORY && may_spill ? gs_spill(call, allocation, details)
                                                           : status;
}

int gs_climb_for_allocation(struct gs_call *call, struct gs_allocation *allocation, int status)
{
    if (status != CUDA_ERROR_OUT_OF_MEMORY || !allocation->has_device)
        return status;
    struct gs_verdict verdict =
        allocation->is_last_try ? (struct gs_verdict){.is_last = true} : judge(call, allocation);
    allocation->is_last_try = verdict.is_last;
    struct gs_allocation_text text;
    struct described_allocation described = {allocation, gs_describe_allocation(allocation, &text)};
    bool would_fit = allocation->prefers_host || allocation->spares_reserve;
    if ((verdict.is_last || verdict.may_be_last) && !would_fit && !allocation->lacked_host_memory)
        status =
            gs_reclaim(&(struct gs_rescue){call, &described, allocate_again, .describe = describe,
                                           .device = &allocation->block.device,
                                           .bytes = allocation->block.bytes},
                       status);
    return status && verdict.is_last && may_wait_or_spill(call->outer)
               ? wait_or_spill(call, allocation, &described.details, would_fit)
               : status;
}
