#include "driver/serve.h"

#include "base/captures.h"
#include "base/lock.h"
#include "frameworks/frameworks.h"
#include "group/runs.h"
#include "memory/account.h"
#include "memory/memory.h"
#include "memory/spill.h"
#include "memory/spill_frees.h"
#include "nvml_api.h"
#include "rescue/ladder.h"
#include "settings/settings.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

atomic_bool gs_successes_matter;
static atomic_bool is_under_wsl, has_warned;

/* A custom kernel has another name, and a container lacks the variable. */
void gs_look_for_wsl(void)
{
    struct utsname system;
    if ((uname(&system) == 0 && strcasestr(system.release, "microsoft")) ||
        getenv("WSL_DISTRO_NAME") || gs_starts_with(GS_DRIVER->object.path, "/usr/lib/wsl/"))
        gs_successes_matter = is_under_wsl = true;
}

static bool has_filled_card(struct gs_memory *memory)
{
    int device;
    return gs_current_device(&device) && gs_account_limit(device) >= gs_device_total(device) &&
           gs_memory_now(memory) &&
           (memory->used > memory->total || memory->free < memory->total / 64);
}

/* WSL2 goes on in system memory, so there will be no failure to explain. */
static void warn_under_wsl(struct gs_call *call)
{
    struct gs_memory memory;
    if (has_warned || !has_filled_card(&memory) || atomic_exchange(&has_warned, true))
        return;
    struct gs_text advice = GS_TEXT(256);
    gs_text_add(&advice,
                "the %s card is full. Under WSL2 a job that passes its size does not fail, but "
                "crawls; set a limit such as %s=90%% to have the framework free its cache instead",
                gs_readable_size(memory.total).text, gs_setting_variable(GS_SETTING_limit).text);
    gs_say(GS_NORMAL, "%s", advice.data);
    gs_record_notice(call, "wsl", advice.data, &(struct gs_details){0});
}

int gs_finish_allocation(struct gs_call *call, const struct gs_allocation *allocation, int status)
{
    gs_record_allocation(call, status, allocation);
    if (status == CUDA_SUCCESS)
        gs_note_allocation();
    else
        gs_successes_matter = true;
    if (is_under_wsl && (status == CUDA_SUCCESS || status == CUDA_ERROR_OUT_OF_MEMORY))
        warn_under_wsl(call);
    return status;
}

static bool uses_a_library(void)
{
    for (int api = 0; api < gs_api_count; api++)
        for (int i = 0; i < gs_apis[api]->library_count; i++)
            if (gs_apis[api] != &gs_driver_api && gs_apis[api] != &gs_nvml_api &&
                gs_apis[api]->libraries[i].used)
                return true;
    return false;
}

/*
 * Code cannot spill, and is loaded as late as a first backward pass, when the card would be full of
 * live tensors. So with `spill`, a framework with a cache does not get the card's last memory.
 * Returns how much of that a request would take, or 0 if it may have it.
 */
static uint64_t taken_from_reserve(const struct gs_allocation *allocation,
                                   const struct gs_memory *memory)
{
    uint64_t growth = gs_sub_saturating(allocation->block.bytes,
                                        allocation->stream ? gs_pools_unused(memory->device) : 0);
    /* Small blocks are the ones that last and are used most, so they may have half of it. */
    uint64_t reserve = gs_reserve_beside_spill(memory) / (growth <= GS_PAGE_BYTES ? 2 : 1);
    if (!gs_settings()->spill || !growth || growth > gs_room(memory) ||
        growth + reserve <= memory->free ||
        (gs_settings()->reserve == GS_AUTO && !uses_a_library() && !gs_account_most_spilled()) ||
        gs_shares_memory || gs_any_capture_is_open() || gs_device_is_integrated(memory->device))
        return 0;
    const struct gs_framework *allocator = gs_allocating_framework();
    return allocator && allocator->cache.module ? growth : 0;
}

/*
 * The framework is refused only what the card would refuse if it held the spilled blocks too, so it
 * does all that it would do without gpushim. Short of that, the request spills at once.
 */
static bool spares_reserve(struct gs_allocation *allocation, const struct gs_memory *memory)
{
    uint64_t growth = taken_from_reserve(allocation, memory);
    allocation->spares_reserve = growth;
    allocation->is_last_try =
        growth && growth + gs_account_last_usage(memory->device).spilled <= memory->free;
    return growth;
}

int gs_allocate_or_hold_back(const struct gs_call *call, struct gs_allocation *allocation)
{
    struct gs_block *block = &allocation->block;
    struct gs_memory memory;
    if (call->outer || !allocation->can_spill || allocation->looks_wrong ||
        (allocation->stream && gs_pools_unused(block->device) >= block->bytes) ||
        !gs_memory_now(&memory) || (allocation->has_device && block->device != memory.device))
        return gs_allocate(allocation);
    enum gs_pool_answer answer =
        allocation->stream ? GS_GRANT : gs_judge_request(&memory, block->bytes);
    if (answer == GS_GRANT && !spares_reserve(allocation, &memory))
        return gs_allocate(allocation);
    gs_own_run->pool_was_held_back |= gs_first_region_was_held_back(memory.device);
    allocation->prefers_host = answer == GS_PREFER_HOST;
    if (gs_routes[block->route].ends_with_context)
        block->context = gs_current_context();
    block->device = memory.device;
    allocation->has_device = true;
    int status = allocation->spares_reserve && allocation->find_other_error
                     ? allocation->find_other_error(allocation)
                     : CUDA_ERROR_OUT_OF_MEMORY;
    bool is_by_limit = !allocation->spares_reserve && gs_room(&memory) < memory.free;
    if (status == CUDA_ERROR_OUT_OF_MEMORY)
        allocation->refused_by = is_by_limit ? GS_REFUSED_BY_LIMIT : GS_REFUSED_BY_DEVICE;
    return status;
}

int gs_rescue_allocation(struct gs_call *call, struct gs_allocation *allocation, int status)
{
    if (status == CUDA_ERROR_OUT_OF_MEMORY && allocation->has_device &&
        gs_finish_late_frees(GS_WAIT_TO_FREE_SPILL_MS) && !allocation->spares_reserve &&
        !allocation->prefers_host)
        status = gs_allocate(allocation);
    status = gs_climb_for_allocation(call, allocation, status);
    if (status == CUDA_ERROR_OUT_OF_MEMORY &&
        (allocation->prefers_host || (allocation->spares_reserve && allocation->is_last_try)))
        status = gs_allocate(allocation);
    return gs_finish_allocation(call, allocation, status);
}
