/* The end of a context frees its memory with no call that names it. */
#include "budget/caches.h"
#include "budget/ledger.h"
#include "vendor/driver.h"

static int destroy(gs_type_cuCtxDestroy *real, void *context)
{
    uint64_t last_serial = gs_ledger_last_serial();
    int status = real(context);
    if (status == CUDA_SUCCESS)
        gs_ledger_end_context(context, last_serial);
    gs_caches_refresh(GS_EVERY_DEVICE);
    return status;
}

static bool primary_is_active(int device)
{
    unsigned flags = 0;
    int active = 0;
    return gs_real_cuDevicePrimaryCtxGetState(gs_driver(), device, &flags, &active) ==
               CUDA_SUCCESS &&
           active;
}

/* Asked of the driver, since the runtime may have retained it by a route that we do not see. */
static void *active_primary(int device)
{
    void *context = NULL;
    if (!primary_is_active(device) ||
        gs_real_cuDevicePrimaryCtxRetain(gs_driver(), &context, device) != CUDA_SUCCESS)
        return NULL;
    if (gs_real_cuDevicePrimaryCtxRelease_v2(gs_driver(), device) != CUDA_SUCCESS)
        gs_real_cuDevicePrimaryCtxRelease(gs_driver(), device);
    return context;
}

/* A reset always ends the primary context, and a release only if it is the last. */
static int leave_primary(gs_type_cuDevicePrimaryCtxReset *real, int device, bool always_ends)
{
    uint64_t last_serial = gs_ledger_last_serial();
    void *context = last_serial ? active_primary(device) : NULL;
    int status = real(device);
    if (status == CUDA_SUCCESS && context && (always_ends || !primary_is_active(device)))
        gs_ledger_end_context(context, last_serial);
    gs_caches_refresh(GS_EVERY_DEVICE);
    return status;
}

int gs_hook_cuCtxDestroy(struct gs_call *call, void *context)
{
    return destroy(gs_real_function(call), context);
}

int gs_hook_cuDevicePrimaryCtxRelease(struct gs_call *call, int device)
{
    return leave_primary(gs_real_function(call), device, false);
}

int gs_hook_cuDevicePrimaryCtxReset(struct gs_call *call, int device)
{
    return leave_primary(gs_real_function(call), device, true);
}

GS_SAME_HOOK(cuCtxDestroy_v2, cuCtxDestroy);
GS_SAME_HOOK(cuDevicePrimaryCtxRelease_v2, cuDevicePrimaryCtxRelease);
GS_SAME_HOOK(cuDevicePrimaryCtxReset_v2, cuDevicePrimaryCtxReset);
