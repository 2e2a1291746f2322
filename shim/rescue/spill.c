/* The ladder's last step: whether a request may spill, and telling the user that it has. */
#include "memory/spill.h"

#include "logformat/json.h"
#include "memory/account.h"
#include "rescue/steps.h"
#include "rescue/unspill.h"
#include "settings/settings.h"
#include "vendor/driver.h"

#define MOST_SPILL_FOR_LIBRARIES GS_GIB

/*
 * A pool that has grown to the whole card leaves the libraries nothing, and cannot give any back.
 * So under `reserve = auto` what they are refused comes from the host, even with no `spill`.
 */
uint64_t gs_spill_bound(bool is_for_library)
{
    int device;
    bool is_starved_by_pool = is_for_library && gs_settings()->reserve == GS_AUTO &&
                              gs_current_device(&device) && gs_has_pool_on(device);
    return gs_add_saturating(gs_settings()->spill,
                             is_starved_by_pool ? MOST_SPILL_FOR_LIBRARIES : 0);
}

static void announce(struct gs_call *call, const struct gs_allocation *allocation,
                     struct gs_details details)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    const struct gs_block *block = &allocation->block;
    struct gs_text message = GS_TEXT(192), outcome = GS_TEXT(48);
    gs_text_add(&message, "%s did not fit %s device %d%s, and ", details.brief,
                allocation->refused_by == GS_REFUSED_BY_LIMIT ? "the limit of" : "on",
                block->device, allocation->spares_reserve ? " beside the reserve for code" : "");
    if (block->charged)
        gs_text_add(&message, "%s of it ", gs_readable_size(block->spilled).text);
    gs_text_add(&message, "is in host memory");
    gs_json_size(&outcome, "spilled", block->spilled);
    details.outcome = outcome.data;
    gs_record_rescue(call, gs_settings()->spill ? GS_SPILL : GS_SPILL_FOR_LIBRARY, message.data,
                     &details);
    if (gs_settings()->spill && !atomic_flag_test_and_set(&warned))
        gs_say(GS_NORMAL, "  the GPU reaches host memory over the bus, so the job will be slower");
}

int gs_spill(struct gs_call *call, struct gs_allocation *allocation,
             const struct gs_details *details)
{
    const char *obstacle = !allocation->can_spill
                               ? "host memory cannot stand in for this kind of memory"
                           : !gs_caller_may_spill(call->outer)
                               ? "a communication library's own buffers must be on the device"
                               : gs_allocate_spilled(allocation, gs_spill_bound(call->outer));
    if (obstacle) {
        gs_record_notice(call, "not_spilled", obstacle, details);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    announce(call, allocation, *details);
    const struct gs_framework *allocator = gs_allocating_framework();
    if (allocator && allocator->cache.module && !allocation->stream)
        gs_unspill_watch(allocation->block.device);
    return CUDA_SUCCESS;
}

__attribute__((destructor)) static void say_what_was_spilled(void)
{
    if (gs_cuda_is_in_use && gs_account_most_spilled())
        gs_say(GS_NORMAL, "up to %s was spilled to host memory at a time",
               gs_readable_size(gs_account_most_spilled()).text);
}
