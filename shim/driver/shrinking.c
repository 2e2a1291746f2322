/* The calls at which the driver's caches give memory back. The group must hear of it at once. */
#include "memory/caches.h"
#include "vendor/driver.h"

static int refreshed(int status)
{
    gs_caches_refresh(GS_EVERY_DEVICE);
    return status;
}

int gs_hook_cuMemPoolTrimTo(struct gs_call *call, void *pool, size_t keep)
{
    return refreshed(gs_real_cuMemPoolTrimTo(call->library, pool, keep));
}

int gs_hook_cuDeviceGraphMemTrim(struct gs_call *call, int device)
{
    return refreshed(gs_real_cuDeviceGraphMemTrim(call->library, device));
}

int gs_hook_cuCtxSynchronize(struct gs_call *call)
{
    return refreshed(gs_real_cuCtxSynchronize(call->library));
}

int gs_hook_cuStreamSynchronize(struct gs_call *call, void *handle)
{
    gs_type_cuStreamSynchronize *real = gs_real_function(call);
    return refreshed(real(handle));
}

GS_SAME_HOOK(cuStreamSynchronize_ptsz, cuStreamSynchronize);
GS_SAME_HOOK(cuEventSynchronize, cuStreamSynchronize);
GS_SAME_HOOK(cuCtxSynchronize_v2, cuStreamSynchronize);
