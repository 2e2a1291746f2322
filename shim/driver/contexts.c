/* The end of a context frees its memory with no call that names it. */
#include "budget/caches.h"
#include "budget/ledger.h"
#include "rescue/admission.h"
#include "vendor/driver.h"

static int destroy(gs_type_cuCtxDestroy *real, void *context)
{
    uint64_t last_serial = gs_ledger_last_serial();
    int status = real(context);
    if (status == CUDA_SUCCESS) {
        gs_ledger_end_context(context, last_serial);
        gs_count_created_contexts(-1);
    }
    gs_caches_refresh(GS_EVERY_DEVICE);
    return status;
}

/* Asked of the driver, since the runtime may have retained it by a route that we do not see. */
static void *active_primary(int device)
{
    void *context = NULL;
    if (!gs_primary_is_active(device) ||
        gs_real_cuDevicePrimaryCtxRetain(gs_driver(), &context, device) != CUDA_SUCCESS)
        return NULL;
    gs_release_primary(device);
    return context;
}

/* A reset always ends the primary context, and a release only if it is the last. */
static int leave_primary(gs_type_cuDevicePrimaryCtxReset *real, int device, bool always_ends)
{
    uint64_t last_serial = gs_ledger_last_serial();
    void *context = last_serial ? active_primary(device) : NULL;
    int status = real(device);
    if (status == CUDA_SUCCESS && context && (always_ends || !gs_primary_is_active(device)))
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
