#include "entry/wrapper.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/lock.h"
#include "nvml_api.h"
#include "settings/settings.h"
#include "vendor/driver.h"

#include <errno.h>

/* Before the program's first CUDA call no card is known, so cuInit's hook looks again. */
static void note_first_use(struct gs_call *call)
{
    gs_note_stderr();
    call->library->used = true;
    if (call->library->api != &gs_nvml_api && atomic_exchange(&gs_cuda_is_in_use, true) &&
        call->library != gs_driver())
        gs_warn_of_mismatches(call);
}

/* For a library's first call, and every one that is before cuInit, traced, or under mode=off. */
static bool begin_unsettled(struct gs_call *call)
{
    bool is_driver = call->library == gs_driver();
    bool is_final = gs_settings_update(is_driver && call->function == GS_cuInit);
    bool is_traced = gs_trace_is_on(), is_on = gs_settings()->mode != GS_MODE_OFF;
    if (is_on && !call->library->used)
        note_first_use(call);
    GS_ENTER(call, call->library, call->function, call->outer);
    call->traced_bytes = 0;
    call->began = is_traced ? gs_epoch_nanoseconds() : 0;
    call->library->is_settled = is_on && !is_traced && is_final;
    if (!is_on && is_driver && gs_wraps_lookups() &&
        (call->function == GS_cuGetProcAddress || call->function == GS_cuGetProcAddress_v2))
        is_on = call->is_recorded = true;
    gs_current_call = is_on ? call : call->outer;
    errno = call->saved_errno;
    return is_on;
}

/*
 * Some libraries call their own exports, which must not be split or charged twice. A call from a
 * signal handler that has interrupted us under a lock would deadlock.
 */
bool gs_call_begin(struct gs_call *call, struct gs_library *library, int function)
{
    struct gs_call *outer = gs_current_call;
    if ((outer && outer->library->api == library->api) || gs_held_locks)
        return false;
    GS_ENTER(call, library, function, outer);
    call->began = 0;
    call->saved_errno = errno;
    return library->is_settled || begin_unsettled(call);
}

static void record(struct gs_call *call, int status)
{
    uint64_t ended = call->began ? gs_epoch_nanoseconds() : 0;
    if (status != 0 && !call->is_recorded)
        gs_record_failure(call, status, &(struct gs_details){0});
    else if (status == 0 && call->attempt.nested_count && !call->attempt.has_failed &&
             !call->is_rescued)
        gs_record_notice(call, "recovered", "the library did without a driver call that failed",
                         &(struct gs_details){0});
    if (call->began)
        gs_trace_write(call, status, ended);
}

int gs_call_end(struct gs_call *call, int status)
{
    if (status || call->attempt.nested_count || call->began)
        record(call, status);
    gs_current_call = call->outer;
    errno = call->saved_errno;
    return status;
}

int gs_watched_call_failed(struct gs_library *library, int function, int status,
                           const struct gs_attempt *attempt)
{
    struct gs_call call;
    if (!gs_call_begin(&call, library, function))
        return status;
    if (attempt)
        call.attempt = *attempt;
    gs_call_end(&call, status);
    return status;
}
