#include "rescue/refusal.h"

#include "base/captures.h"
#include "base/proc.h"
#include "frameworks/last_try.h"
#include "logformat/json.h"
#include "memory/account.h"
#include "memory/caches.h"
#include "memory/memory.h"
#include "rescue/holders.h"
#include "rescue/wait.h"
#include "settings/settings.h"
#include "vendor/driver.h"
#include "vendor/nvml.h"

/* With this much more free than was asked for, the driver's reason was not a full card. */
#define AMPLE_SURPLUS (256 * GS_MIB)

static bool may_rescue(void)
{
    return (gs_settings()->wait || gs_settings()->spill) && gs_may_intervene() &&
           !gs_any_capture_is_open();
}

/* The card's free memory is unknown, and taken as none, for a device that is not current. */
static struct gs_memory memory_of(int device)
{
    struct gs_memory memory;
    if (!gs_memory_now(&memory) || memory.device != device)
        memory = gs_memory_of(device, 0, gs_device_total(device));
    return memory;
}

/* Whether processes that can still finish hold what is missing. */
static bool others_hold_it(const struct gs_allocation *allocation, struct gs_holders_query *query,
                           struct gs_holders *holders)
{
    uint64_t bytes = allocation->block.bytes;
    struct gs_memory memory = memory_of(query->device);
    if (gs_add_saturating(memory.used, bytes) > gs_budget(&memory))
        return false;
    query->memory = &memory;
    query->only_group = allocation->refused_by == GS_REFUSED_BY_LIMIT;
    gs_find_holders(query, holders);
    query->memory = NULL;
    uint64_t room =
        query->only_group ? gs_sub_saturating(memory.limit, gs_group_used(&memory)) : memory.free;
    bool is_short = room < gs_add_saturating(bytes, gs_min(AMPLE_SURPLUS, memory.total / 8));
    return is_short && holders->releasable > 0 &&
           gs_add_saturating(room, holders->releasable) >= bytes;
}

static int try_again(struct gs_allocation *allocation, const struct gs_second_chance *chance)
{
    allocation->refused_by = GS_REFUSED_BY_NONE;
    return chance->on_device(allocation, chance->request);
}

/* The holder may have gone between the refusal and our look, so a try always comes last. */
static int wait_for_memory(struct gs_call *call, struct gs_allocation *allocation,
                           const struct gs_second_chance *chance, const struct gs_details *details)
{
    struct gs_holders_query query = {allocation->block.device, .has_nvml = gs_nvml_open()};
    struct gs_wait wait = {call, details, .device = query.device};
    struct gs_holders holders;
    int status;
    bool goes_on;
    do {
        query.is_waiting = wait.has_begun;
        if (gs_any_capture_is_open())
            goes_on = false;
        else if (others_hold_it(allocation, &query, &holders))
            goes_on =
                gs_wait_for(&wait, "%s on device %d, %s %s", details->brief, query.device,
                            query.only_group ? "whose limit is taken up by" : "which is held by",
                            holders.names);
        else
            goes_on = gs_wait_in_doubt(&wait);
        status = try_again(allocation, chance);
    } while (status == CUDA_ERROR_OUT_OF_MEMORY && goes_on);
    if (query.has_nvml)
        gs_nvml_close();
    gs_wait_end(&wait, status == CUDA_SUCCESS);
    return status;
}

/* Pinned memory cannot be swapped out, so taking too much would get some process killed. */
static const char *take_from_host(struct gs_block *block, const struct gs_second_chance *chance)
{
    if (block->bytes > gs_host_memory_available())
        return "the host has too little memory available to spill it";
    if (!gs_account_reserve_spill(block->device, block->bytes))
        return "spilling it would pass the bound that `spill` sets";
    block->is_spilled = true;
    if (chance->on_host(block, chance->request) == CUDA_SUCCESS)
        return NULL;
    gs_account_refund_spill(block->device, block->bytes);
    return "the driver gave no host memory to spill it to";
}

static int spill(struct gs_call *call, struct gs_allocation *allocation,
                 const struct gs_second_chance *chance, const struct gs_details *details)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    struct gs_block block = allocation->block;
    const char *obstacle = take_from_host(&block, chance);
    if (obstacle) {
        gs_record_notice(call, "not_spilled", obstacle, details);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    gs_account_confirm_spill();
    struct gs_text message = GS_TEXT(192);
    gs_text_add(&message, "%s did not fit %s device %d, and is in host memory", details->brief,
                allocation->refused_by == GS_REFUSED_BY_LIMIT ? "the limit of" : "on",
                block.device);
    gs_record_rescue(call, GS_SPILL, message.data, details);
    if (!atomic_flag_test_and_set(&warned))
        gs_say(GS_NORMAL, "  the GPU reaches host memory over the bus, so the job will be slower");
    return CUDA_SUCCESS;
}

static int wait_or_spill(struct gs_call *call, struct gs_allocation *allocation,
                         const struct gs_second_chance *chance, bool may_spill)
{
    int status = CUDA_ERROR_OUT_OF_MEMORY;
    uint64_t bytes = allocation->block.bytes;
    struct gs_text args = GS_TEXT(48);
    gs_json_size(&args, "bytes", bytes);
    struct gs_short_text size = gs_readable_size(bytes);
    struct gs_details details = {.args = args.data, .brief = size.text, .allocation = allocation};
    if (gs_may_wait())
        status = wait_for_memory(call, allocation, chance, &details);
    if (status != CUDA_ERROR_OUT_OF_MEMORY || !gs_settings()->spill)
        return status;
    if (chance->on_host && may_spill)
        return spill(call, allocation, chance, &details);
    gs_record_notice(call, "not_spilled",
                     chance->on_host ? "a communication library's own buffers must be on the device"
                                     : "only cuMemAlloc and cuMemCreate can spill",
                     &details);
    return status;
}

int gs_rescue_refusal(struct gs_call *call, struct gs_allocation *allocation,
                      const struct gs_second_chance *chance)
{
    int status = CUDA_ERROR_OUT_OF_MEMORY;
    if (!allocation->has_device)
        return status;
    uint64_t bytes = allocation->block.bytes;
    struct gs_memory memory = memory_of(allocation->block.device);
    uint64_t room = gs_add_saturating(gs_room(&memory), gs_caches_unused(memory.device));
    struct gs_verdict verdict = gs_judge_refusal(call, bytes, bytes > room);
    if (verdict.is_last && may_rescue())
        status = wait_or_spill(call, allocation, chance, verdict.may_spill);
    if (verdict.may_retry)
        allocation->outlook = GS_MAY_BE_SURVIVED;
    return status;
}

__attribute__((destructor)) static void say_what_was_spilled(void)
{
    if (gs_cuda_is_in_use && gs_account_most_spilled())
        gs_say(GS_NORMAL, "up to %s was spilled to host memory at a time",
               gs_readable_size(gs_account_most_spilled()).text);
}

int gs_retry_library_call(int status, int (*repeat)(void *), void *context)
{
    if (!may_rescue())
        return status;
    gs_library_tries_last = true;
    status = repeat(context);
    gs_library_tries_last = false;
    return status;
}
