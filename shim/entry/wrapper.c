#include "entry/wrapper.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/lock.h"
#include "nvml_api.h"
#include "record/history.h"
#include "record/mismatch.h"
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

/* Before the program's first CUDA call no card is known; cuInit's hook looks again. */
static void note_first_use(struct gs_call *call)
{
    gs_note_stderr();
    call->library->used = true;
    if (call->library->api == &gs_nvml_api)
        return;
    if (atomic_exchange(&gs_cuda_is_in_use, true) && call->library != gs_driver())
        gs_warn_of_mismatches(call);
    gs_call_forget_nested(call);
    errno = call->saved_errno;
}

static inline void enter(struct gs_call *call, struct gs_library *library, int function)
{
    call->library = library;
    call->function = function;
    call->outer = gs_current_call;
    call->recorded = false;
    call->began = 0;
    gs_call_forget_nested(call);
    gs_current_call = call;
    call->errno_address = &errno;
    call->saved_errno = *call->errno_address;
}

/* A library's first call, and every call that is traced or that gpushim is off for. */
static __attribute__((noinline)) bool begin_slowly(struct gs_call *call, struct gs_library *library,
                                                   int function)
{
    bool is_traced = gs_trace_is_on();
    if (gs_settings()->mode == GS_MODE_OFF)
        return false;
    enter(call, library, function);
    if (!library->used)
        note_first_use(call);
    call->traced_bytes = 0;
    if (is_traced)
        call->began = gs_epoch_nanoseconds();
    else
        library->is_settled = true;
    return true;
}

/* Inlined below, gcc 13 would take gs_current_call for a dangling pointer. */
__attribute__((noinline)) bool gs_call_begin(struct gs_call *call, struct gs_library *library,
                                             int function)
{
    if (is_reentry(library))
        return false;
    if (!library->is_settled)
        return begin_slowly(call, library, function);
    enter(call, library, function);
    return true;
}

static inline int leave(const struct gs_call *call, int status)
{
    gs_current_call = call->outer;
    *call->errno_address = call->saved_errno;
    return status;
}

static __attribute__((noinline)) int end_with_records(struct gs_call *call, int status)
{
    uint64_t ended = call->began ? gs_epoch_nanoseconds() : 0;
    if (status != 0 && !call->recorded)
        gs_record_failure(call, status, &(struct gs_details){0});
    else if (status == 0 && call->nested_count)
        gs_record_notice(call, "recovered", "the library did without a driver call that failed",
                         &(struct gs_details){0});
    if (call->began)
        gs_trace_write(call, status, ended);
    gs_history_sample();
    return leave(call, status);
}

static __attribute__((noinline)) int end_with_sample(const struct gs_call *call)
{
    gs_history_sample();
    return leave(call, 0);
}

int gs_call_end(struct gs_call *call, int status)
{
    if (((unsigned)status | call->nested_count | call->began) != 0)
        return end_with_records(call, status);
    uint64_t changed = gs_changed_devices;
    return !changed || gs_history_join_rush(changed) ? leave(call, 0) : end_with_sample(call);
}

int gs_leaf_failed(struct gs_library *library, int function, int status)
{
    struct gs_call call;
    return gs_call_begin(&call, library, function) ? gs_call_end(&call, status) : status;
}

int gs_branch_end(struct gs_call *call, int status)
{
    if (!call->library || gs_holds_any_lock())
        return status;
    call->recorded = false;
    call->began = 0;
    call->errno_address = &errno;
    call->saved_errno = errno;
    gs_current_call = call;
    return end_with_records(call, status);
}
