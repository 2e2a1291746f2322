#include "settings/settings.h"
#include "vendor/driver.h"

/* A job must not run uncapped because of a typing mistake, and we may not exit. */
int gs_hook_cuInit(struct gs_call *call, unsigned flags)
{
    if (gs_settings_review())
        return gs_real_cuInit(gs_driver(), flags);
    call->recorded = true;
    return CUDA_ERROR_INVALID_VALUE;
}
