#include "rescue/ladder.h"

#include "base/captures.h"
#include "cublas_api.h"
#include "cufft_api.h"
#include "cusolver_api.h"
#include "frameworks/frameworks.h"
#include "logformat/json.h"
#include "memory/account.h"
#include "memory/memory.h"
#include "rescue/wait.h"
#include "settings/settings.h"
#include "vendor/cudnn.h"
#include "vendor/driver.h"

#define MOST_SPILL_FOR_LIBRARIES GS_GIB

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

/* Either way the call is left with its first attempt, which is what the log should show. */
static bool succeeds_again(const struct gs_rescue *rescue, struct gs_attempt *latest)
{
    struct gs_attempt first = rescue->call->attempt;
    bool has_succeeded = rescue->repeat(rescue->context) == 0;
    *latest = rescue->call->attempt;
    rescue->call->attempt = first;
    return has_succeeded;
}

/* Not inside another library's call, whose locks the emptying might need. */
static int reclaim(const struct gs_rescue *rescue, int status)
{
    struct gs_call *call = rescue->call;
    struct gs_memory before, after;
    if (!gs_settings()->reclaim || call->outer || !gs_memory_now(&before) || !gs_empty_caches())
        return status;
    uint64_t freed = gs_memory_now(&after) ? gs_sub_saturating(before.used, after.used) : 0;
    struct gs_attempt latest;
    bool has_succeeded = succeeds_again(rescue, &latest);

    struct gs_details details =
        rescue->describe ? rescue->describe(rescue->context) : (struct gs_details){0};
    struct gs_text message = GS_TEXT(384), outcome = GS_TEXT(64);
    gs_text_add(&message, "%s%s%s lacked memory; emptying the framework's cache freed %s",
                gs_call_name(call), details.brief ? " " : "", details.brief ? details.brief : "",
                gs_readable_size(freed).text);
    if (!has_succeeded) {
        gs_record_notice(call, "reclaim_fell_short", message.data, &details);
        return status;
    }
    gs_json_integer(&outcome, "after_status", status);
    gs_json_size(&outcome, "freed", freed);
    details.outcome = outcome.data;
    gs_record_rescue(call, GS_RECLAIM, message.data, &details);
    call->attempt = latest;
    return 0;
}

/*
 * A pool that has grown to the whole card leaves the libraries nothing, and cannot give any back.
 * So under `reserve = auto` what they are refused comes from the host, even with no `spill`.
 */
static uint64_t spill_bound(bool is_for_library)
{
    int device;
    bool is_starved_by_pool = is_for_library && gs_settings()->reserve == GS_AUTO &&
                              gs_current_device(&device) && gs_has_pool_on(device);
    return gs_add_saturating(gs_settings()->spill,
                             is_starved_by_pool ? MOST_SPILL_FOR_LIBRARIES : 0);
}

static bool may_wait_or_spill(bool is_for_library)
{
    return (gs_settings()->wait || spill_bound(is_for_library)) && gs_may_intervene() &&
           !gs_any_capture_is_open();
}

static int repeat_as_last_try(const struct gs_rescue *rescue, int status)
{
    struct gs_attempt latest;
    rescue->call->is_last_try = true;
    bool has_succeeded = succeeds_again(rescue, &latest);
    rescue->call->is_last_try = false;
    if (has_succeeded)
        rescue->call->attempt = latest;
    return has_succeeded ? 0 : status;
}

static int spill(struct gs_call *call, struct gs_allocation *allocation,
                 const struct gs_details *details)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    const char *obstacle = !allocation->can_spill ? "only cuMemAlloc and cuMemCreate can spill"
                           : !gs_caller_may_spill(call->outer)
                               ? "a communication library's own buffers must be on the device"
                               : gs_allocate_on_host(allocation, spill_bound(call->outer));
    if (obstacle) {
        gs_record_notice(call, "not_spilled", obstacle, details);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    struct gs_text message = GS_TEXT(192);
    gs_text_add(&message, "%s did not fit %s device %d, and is in host memory", details->brief,
                allocation->refused_by == GS_REFUSED_BY_LIMIT ? "the limit of" : "on",
                allocation->block.device);
    gs_record_rescue(call, gs_settings()->spill ? GS_SPILL : GS_SPILL_FOR_LIBRARY, message.data,
                     details);
    if (gs_settings()->spill && !atomic_flag_test_and_set(&warned))
        gs_say(GS_NORMAL, "  the GPU reaches host memory over the bus, so the job will be slower");
    return CUDA_SUCCESS;
}

__attribute__((destructor)) static void say_what_was_spilled(void)
{
    if (gs_cuda_is_in_use && gs_account_most_spilled())
        gs_say(GS_NORMAL, "up to %s was spilled to host memory at a time",
               gs_readable_size(gs_account_most_spilled()).text);
}

/* Inside a library's call, the outer call's `is_last_try` decides. Otherwise frameworks/ does. */
static bool is_last_try(const struct gs_call *call, struct gs_allocation *allocation)
{
    for (const struct gs_call *outer = call->outer; outer; outer = outer->outer)
        if (outer->is_last_try || !outer->outer)
            return outer->is_last_try;
    struct gs_memory memory = gs_memory_on(allocation->block.device);
    struct gs_verdict verdict = gs_judge_refusal(
        &(struct gs_refusal){allocation->block.bytes, allocation->block.route == GS_ROUTE_POOL,
                             allocation->block.bytes > gs_obtainable(&memory)});
    if (verdict.may_retry)
        allocation->outlook = verdict.is_routine ? GS_IS_A_PROBE : GS_MAY_BE_SURVIVED;
    return verdict.is_last;
}

static int wait_or_spill(struct gs_call *call, struct gs_allocation *allocation)
{
    int status = CUDA_ERROR_OUT_OF_MEMORY;
    if (!allocation->has_device || !is_last_try(call, allocation) ||
        !may_wait_or_spill(call->outer))
        return status;
    struct gs_allocation_text text;
    struct gs_details details = gs_describe_allocation(allocation, &text);
    if (gs_may_wait())
        status = gs_wait_for_memory(call, allocation, &details);
    return status == CUDA_ERROR_OUT_OF_MEMORY && spill_bound(call->outer)
               ? spill(call, allocation, &details)
               : status;
}

int gs_climb_ladder(const struct gs_rescue *rescue, int status)
{
    struct gs_call *call = rescue->call;
    if (rescue->repeat && gs_may_intervene() && gs_lacked_memory(call, status))
        status = reclaim(rescue, status);
    if (rescue->try_smaller && gs_lacked_memory(call, status))
        status = rescue->try_smaller(rescue->context, status);
    if (rescue->allocation && gs_lacked_memory(call, status))
        status = wait_or_spill(call, rescue->allocation);
    else if (rescue->repeat && rescue->may_wait && status && may_wait_or_spill(true) &&
             gs_lacked_memory(call, status))
        status = repeat_as_last_try(rescue, status);
    return status;
}
