/* The sizes that a program is told. */
#include "frameworks/frameworks.h"
#include "memory/account.h"
#include "memory/memory.h"
#include "memory/spill.h"
#include "record/messages.h"
#include "settings/settings.h"
#include "vendor/driver.h"

static uint64_t spill_on(int device)
{
    return gs_may_intervene() && gs_settings()->spill && !gs_device_is_integrated(device)
               ? gs_settings()->spill
               : 0;
}

/* A library is told no reserve, since that is kept for it. */
static struct gs_pool_query answer(const struct gs_call *call, struct gs_memory *memory)
{
    if (call->outer)
        memory->reserve = 0;
    struct gs_pool_query query = {memory, spill_on(memory->device), gs_settings()->wait,
                                  gs_told_free(memory), .total = gs_told_total(memory)};
    /* PyTorch's async allocator asserts that its blocks, and what is free, are within the total. */
    if (gs_has_spilled_in_stream_order)
        query.total += gs_account_last_usage(memory->device).spilled;
    const struct gs_framework *framework = call->outer ? NULL : gs_answer_pool(&query);
    if (framework)
        gs_record_pool(framework, &query);
    return query;
}

/* Either pointer may be NULL, where the driver accepts that. */
int gs_hook_cuMemGetInfo_v2(struct gs_call *call, size_t *free, size_t *total)
{
    gs_memory_queries += !call->outer;
    if (!call->outer && gs_note_memory_query())
        gs_show_withheld_failure();
    int device, status = gs_real_cuMemGetInfo_v2(GS_DRIVER, free, total);
    if (status != CUDA_SUCCESS || !(gs_may_intervene() || gs_loaded_pool_framework()) ||
        !gs_current_device(&device))
        return status;
    struct gs_memory memory;
    if (free && total)
        memory = gs_memory_of(device, *free, *total);
    else if (!gs_memory_by_driver(&memory))
        return status;
    struct gs_pool_query told = answer(call, &memory);
    if (free && gs_may_intervene())
        *free = told.free;
    if (total && gs_may_intervene())
        *total = told.total;
    if (free && !call->outer)
        gs_note_told_free(*free);
    return status;
}

int gs_hook_cuMemGetInfo(struct gs_call *call, unsigned *free, unsigned *total)
{
    struct gs_memory memory;
    int status = gs_real_cuMemGetInfo(GS_DRIVER, free, total);
    if (status != CUDA_SUCCESS || !gs_may_intervene() || !gs_memory_by_driver(&memory))
        return status;
    struct gs_pool_query told = answer(call, &memory);
    if (free)
        *free = (unsigned)gs_min(*free, told.free);
    if (total)
        *total = (unsigned)gs_min(*total, told.total);
    return status;
}

/* No reserve is hidden: PyTorch's expandable segments crash if they get over 9/8 of this. */
static uint64_t budget_of(int device, uint64_t total)
{
    bool is_limited = device >= 0 && device < GS_MAX_DEVICES && gs_account_is_limited(device);
    uint64_t budget = is_limited ? gs_min(total, gs_account_limit(device)) : total;
    return gs_add_saturating(budget, spill_on(device));
}

int gs_hook_cuDeviceTotalMem_v2(struct gs_call *call, size_t *total, int device)
{
    int status = gs_real_cuDeviceTotalMem_v2(call->library, total, device);
    if (status != CUDA_SUCCESS || !total)
        return status;
    *total = budget_of(device, *total);
    /* A pool whose size the program has set asks nothing else. */
    const struct gs_framework *framework =
        device >= 0 && device < GS_MAX_DEVICES ? gs_note_pool_caller(device) : NULL;
    if (framework)
        gs_watch_pool(framework);
    return status;
}

int gs_hook_cuDeviceTotalMem(struct gs_call *call, unsigned *total, int device)
{
    int status = gs_real_cuDeviceTotalMem(call->library, total, device);
    if (status == CUDA_SUCCESS && total)
        *total = (unsigned)gs_min(budget_of(device, *total), UINT_MAX);
    return status;
}
