/* The start of the driver. */
#include "driver/serve.h"
#include "memory/account.h"
#include "record/record.h"
#include "record/run.h"
#include "settings/settings.h"
#include "vendor/driver.h"

static int refuse(struct gs_call *call, const char *message)
{
    gs_record_notice(call, "init_refused", message, &(struct gs_details){0});
    gs_record_failure(call, CUDA_ERROR_INVALID_VALUE, &(struct gs_details){.is_announced = true});
    return CUDA_ERROR_INVALID_VALUE;
}

/* A job must not run uncapped, for a typing mistake or a group out of reach. We may not exit. */
int gs_hook_cuInit(struct gs_call *call, unsigned flags)
{
    gs_record_run_begins();
    if (!gs_settings_review())
        return refuse(call, "a setting of gpushim's is bad");
    int status = gs_real_cuInit(GS_DRIVER, flags);
    if (status != CUDA_SUCCESS)
        return status;
    gs_record_driver_starts();
    gs_look_for_wsl();
    if (gs_settings()->spill && gs_settings()->reserve && gs_may_intervene())
        gs_requests_are_judged = true;
    gs_warn_of_mismatches(call);
    if (!gs_account_join_group() && gs_may_intervene())
        return refuse(call, "the group cannot be joined");
    return status;
}

int gs_hook_cuDriverGetVersion(struct gs_call *call, int *version)
{
    int status = gs_real_cuDriverGetVersion(call->library, version);
    if (status == CUDA_SUCCESS && version)
        gs_warn_of_old_driver(call, *version);
    return status;
}
