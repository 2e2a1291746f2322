/* The sizes that a program is told. */
#include "budget/account.h"
#include "budget/memory.h"
#include "settings/settings.h"
#include "vendor/driver.h"

/* Either pointer may be NULL, where the driver accepts that. */
int gs_hook_cuMemGetInfo_v2(struct gs_call *call, size_t *free, size_t *total)
{
    int device, status = gs_real_cuMemGetInfo_v2(gs_driver(), free, total);
    if (status != CUDA_SUCCESS || !gs_may_intervene() || !gs_current_device(&device))
        return status;

    struct gs_memory memory;
    if (free && total)
        memory = gs_memory_of(device, *free, *total);
    else if (!gs_memory_now(&memory))
        return status;
    if (call->outer)
        memory.reserve = 0; /* a library is asking, and the reserve is kept for it */
    if (free)
        *free = gs_told_free(&memory);
    if (total)
        *total = gs_told_total(&memory);
    return status;
}

/* No reserve is hidden: PyTorch's expandable segments crash if they get over 9/8 of this. */
int gs_hook_cuDeviceTotalMem_v2(struct gs_call *call, size_t *total, int device)
{
    (void)call;
    int status = gs_real_cuDeviceTotalMem_v2(gs_driver(), total, device);
    if (status == CUDA_SUCCESS && total && gs_may_intervene() && device >= 0 &&
        device < GS_MAX_DEVICES)
        *total = gs_min(*total, gs_account_limit(device));
    return status;
}
