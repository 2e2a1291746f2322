#include "driver/serve.h"

#include "frameworks/frameworks.h"
#include "memory/account.h"
#include "memory/memory.h"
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

int gs_allocate_or_hold_back(const struct gs_call *call, struct gs_allocation *allocation)
{
    struct gs_block *block = &allocation->block;
    struct gs_memory memory;
    if (call->outer || !allocation->can_spill || allocation->looks_wrong ||
        !gs_memory_now(&memory) || (allocation->has_device && block->device != memory.device))
        return gs_allocate(allocation);
    enum gs_pool_answer answer = gs_judge_request(&memory, block->bytes);
    if (answer == GS_GRANT)
        return gs_allocate(allocation);
    allocation->prefers_host = answer == GS_PREFER_HOST;
    if (gs_routes[block->route].ends_with_context)
        block->context = gs_current_context();
    block->device = memory.device;
    allocation->has_device = true;
    allocation->refused_by =
        gs_room(&memory) < memory.free ? GS_REFUSED_BY_LIMIT : GS_REFUSED_BY_DEVICE;
    return CUDA_ERROR_OUT_OF_MEMORY;
}

int gs_rescue_allocation(struct gs_call *call, struct gs_allocation *allocation, int status)
{
    status = gs_climb_ladder(&(struct gs_rescue){call, .allocation = allocation}, status);
    if (status == CUDA_ERROR_OUT_OF_MEMORY && allocation->prefers_host)
        status = gs_allocate(allocation);
    return gs_finish_allocation(call, allocation, status);
}
