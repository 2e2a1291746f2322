#include "budget/account.h"
#include "record/mismatch.h"
#include "settings/settings.h"
#include "vendor/driver.h"

/* A job must not run uncapped, for a typing mistake or a group out of reach. We may not exit. */
int gs_hook_cuInit(struct gs_call *call, unsigned flags)
{
    if (gs_settings_review()) {
        int status = gs_real_cuInit(gs_driver(), flags);
        if (status != CUDA_SUCCESS)
            return status;
        gs_warn_of_mismatches(call);
        if (gs_account_join_group() || !gs_may_intervene())
            return status;
    }
    call->recorded = true;
    return CUDA_ERROR_INVALID_VALUE;
}
