/* The sizes that a program is told. */
#include "frameworks/frameworks.h"
#include "memory/account.h"
#include "memory/memory.h"
#include "record/messages.h"
#include "settings/settings.h"
#include "vendor/driver.h"

static void report_figures(const struct gs_call *call, struct gs_memory *memory, size_t *free,
                           size_t *total)
{
    if (call->outer)
        memory->reserve = 0; /* a library is asking, and the reserve is kept for it */
    if (free)
        *free = gs_told_free(memory);
    if (total)
        *total = gs_told_total(memory);
}

/* Either pointer may be NULL, where the driver accepts that. */
int gs_hook_cuMemGetInfo_v2(struct gs_call *call, size_t *free, size_t *total)
{
    if (!call->outer && gs_note_memory_query())
        gs_show_withheld_failure();
    int device, status = gs_real_cuMemGetInfo_v2(GS_DRIVER, free, total);
    if (status != CUDA_SUCCESS || !gs_may_intervene() || !gs_current_device(&device))
        return status;
    struct gs_memory memory;
    if (free && total)
        memory = gs_memory_of(device, *free, *total);
    else if (!gs_memory_by_driver(&memory))
        return status;
    report_figures(call, &memory, free, total);
    return status;
}

int gs_hook_cuMemGetInfo(struct gs_call *call, unsigned *free, unsigned *total)
{
    struct gs_memory memory;
    int status = gs_real_cuMemGetInfo(GS_DRIVER, free, total);
    if (status != CUDA_SUCCESS || !gs_may_intervene() || !gs_memory_by_driver(&memory))
        return status;
    size_t wide_free, wide_total;
    report_figures(call, &memory, &wide_free, &wide_total);
    if (free)
        *free = (unsigned)gs_min(*free, wide_free);
    if (total)
        *total = (unsigned)gs_min(*total, wide_total);
    return status;
}

/* No reserve is hidden: PyTorch's expandable segments crash if they get over 9/8 of this. */
static uint64_t budget_of(int device, uint64_t total)
{
    bool is_limited = device >= 0 && device < GS_MAX_DEVICES && gs_account_is_limited(device);
    uint64_t budget = is_limited ? gs_min(total, gs_account_limit(device)) : total;
    bool may_spill = gs_may_intervene() && gs_settings()->spill && !gs_device_is_integrated(device);
    return may_spill ? gs_add_saturating(budget, gs_settings()->spill) : budget;
}

int gs_hook_cuDeviceTotalMem_v2(struct gs_call *call, size_t *total, int device)
{
    int status = gs_real_cuDeviceTotalMem_v2(call->library, total, device);
    if (status == CUDA_SUCCESS && total)
        *total = budget_of(device, *total);
    return status;
}

int gs_hook_cuDeviceTotalMem(struct gs_call *call, unsigned *total, int device)
{
    int status = gs_real_cuDeviceTotalMem(call->library, total, device);
    if (status == CUDA_SUCCESS && total)
        *total = (unsigned)gs_min(budget_of(device, *total), UINT_MAX);
    return status;
}
