#include "entry/wrapper.h"

#include "nvml_api.h"
#include "process/lock.h"
#include "record/record.h"
#include "settings/settings.h"
#include "vendor/driver.h"

#include <errno.h>

/*
 * Some libraries call their own exports, which must not be split or charged twice. A call from a
 * signal handler that interrupted us would deadlock.
 */
static bool is_reentry(const struct gs_library *library)
{
    return (gs_current_call && gs_current_call->library->api == library->api) ||
           gs_holds_any_lock();
}

bool gs_call_begin(struct gs_call *call, struct gs_library *library, int function)
{
    if (is_reentry(library) || gs_settings()->mode == GS_MODE_OFF)
        return false;
    if (!gs_cuda_is_in_use && library->api != &gs_nvml_api)
        gs_cuda_is_in_use = true;
    call->library = library;
    call->function = function;
    call->outer = gs_current_call;
    call->saved_errno = errno;
    call->recorded = false;
    gs_call_forget_nested(call);
    gs_current_call = call;
    return true;
}

int gs_call_end(struct gs_call *call, int status)
{
    if (status != 0 && !call->recorded)
        gs_record_failure(call, status, &(struct gs_details){0});
    else if (status == 0 && call->nested_count)
        gs_record_notice(call, "recovered", "the library did without a driver call that failed",
                         &(struct gs_details){0});
    gs_current_call = call->outer;
    errno = call->saved_errno;
    return status;
}

int gs_leaf_failed(struct gs_library *library, int function, int status)
{
    struct gs_call call;
    return gs_call_begin(&call, library, function) ? gs_call_end(&call, status) : status;
}
