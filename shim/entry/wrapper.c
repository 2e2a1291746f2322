#include "entry/wrapper.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/lock.h"
#include "nvml_api.h"
#include "rescue/ladder.h"
#include "settings/settings.h"
#include "vendor/driver.h"

#include <errno.h>

#define CONFIRMED_MARK (GS_FRAME_MARK + 1)

__thread struct gs_watched_call gs_watched;

/* Before the program's first CUDA call no card is known, so cuInit's hook looks again. */
static void note_first_use(struct gs_call *call)
{
    /* Our copy of the unwinder aborts in a guard's cleanup, unless it has walked a stack before. */
    gs_stack(&(const void *){NULL}, 1);
    gs_note_stderr();
    call->library->used = true;
    if (call->library->api != &gs_nvml_api && atomic_exchange(&gs_cuda_is_in_use, true) &&
        call->library != GS_DRIVER)
        gs_warn_of_mismatches(call);
}

/* For a library's first call, and every one that is before cuInit, traced, or under mode=off. */
static bool settle(struct gs_call *call)
{
    bool is_driver = call->library == GS_DRIVER;
    bool is_final = gs_settings_update(is_driver && call->function == GS_cuInit);
    bool is_traced = gs_trace_is_on(), is_on = gs_settings()->mode != GS_MODE_OFF;
    if (is_on && !call->library->used)
        note_first_use(call);
    GS_ATTEMPT_BEGIN(call);
    call->traced_bytes = 0;
    call->began = is_traced ? gs_nanoseconds(CLOCK_REALTIME) : 0;
    call->library->is_settled = is_on && !is_traced && is_final;
    /* A script may still turn gpushim on, so its lookups get wrappers, and nothing is logged. */
    if (!is_on && is_driver && gs_wraps_lookups() &&
        (call->function == GS_cuGetProcAddress || call->function == GS_cuGetProcAddress_v2))
        is_on = call->is_recorded = true;
    gs_current_call = is_on ? call : call->outer;
    errno = call->saved_errno;
    return is_on;
}

static GS_SELDOM bool begin_unsettled(struct gs_call *call)
{
    return GS_GUARDED(gs_call_abandon, call, settle(call));
}

/*
 * The frame of a call in progress lies above that of one inside it, and has its mark. A frame that
 * was left can look so too, and only a walk of the stack can tell. That is slow, so it is done once
 * for a call, and not for a library's call of a function of its own that we only watch.
 */
static bool watched_call_is_in_progress(const struct gs_call *inner)
{
    volatile uintptr_t *mark = gs_watched.mark;
    const struct gs_api *api = inner->library->api;
    if ((uintptr_t)mark < (uintptr_t)inner || (*mark != GS_FRAME_MARK && *mark != CONFIRMED_MARK))
        return false;
    if (*mark == CONFIRMED_MARK || (api == gs_watched.call.library->api &&
                                    api->functions[inner->function].role == GS_ROLE_WATCH))
        return true;
    if (gs_is_in_foreign_frame((uintptr_t)mark))
        return false;
    *mark = CONFIRMED_MARK;
    return true;
}

static GS_SELDOM void forget_watched_call_if_left(const struct gs_call *inner)
{
    if (gs_held_locks || watched_call_is_in_progress(inner))
        return;
    GS_ATTEMPT_BEGIN(&gs_watched.call);
    gs_current_call = NULL;
}

/*
 * Some libraries call their own exports, which must not be split or charged twice. A call from a
 * signal handler that has interrupted us under a lock would deadlock.
 */
bool gs_call_begin(struct gs_call *call, struct gs_library *library, int function)
{
    call->library = library;
    call->function = function;
    if (gs_calls_until_tick < 0)
        gs_usage_tick();
    if (gs_current_call && gs_current_call == &gs_watched.call)
        forget_watched_call_if_left(call);
    call->outer = gs_current_call;
    if ((call->outer && call->outer->library->api == library->api) || gs_held_locks)
        return false;
    call->is_recorded = call->is_rescued = call->is_last_try = call->creates_handle =
        call->reclaims_afterwards = false;
    call->began = 0;
    GS_ATTEMPT_BEGIN(call);
    gs_current_call = call;
    call->errno_of_thread = &errno;
    call->saved_errno = errno;
    return call->library->is_settled || begin_unsettled(call);
}

static int write_records(struct gs_call *call, int status)
{
    uint64_t ended = call->began ? gs_nanoseconds(CLOCK_REALTIME) : 0;
    if (status != 0 && !call->is_recorded)
        gs_record_failure(call, status, &(struct gs_details){0});
    else if (status == 0 && call->attempt.nested_count && !call->attempt.has_failed &&
             !call->is_rescued)
        gs_record_notice(call, "recovered", "the library did without a driver call that failed",
                         &(struct gs_details){0});
    if (call->began)
        gs_trace_write(call, status, ended);
    return status;
}

static GS_SELDOM void record(struct gs_call *call, int status)
{
    GS_GUARDED(gs_call_abandon, call, write_records(call, status));
}

int gs_call_end(struct gs_call *call, int status)
{
    if (status || call->attempt.nested_count || call->began)
        record(call, status);
    gs_current_call = call->outer;
    *call->errno_of_thread = call->saved_errno;
    return status;
}

void gs_call_abandon(void *call)
{
    gs_current_call = ((struct gs_call *)call)->outer;
    if (gs_current_call == &gs_watched.call)
        *gs_watched.mark = GS_FRAME_MARK; /* the same jump may leave that call too */
}

int gs_watched_call_failed(struct gs_library *library, int function, int status)
{
    struct gs_call call;
    bool has_begun = gs_call_begin(&call, library, function);
    if (library == gs_watched.call.library) {
        call.attempt = gs_watched.call.attempt;
        GS_ATTEMPT_BEGIN(&gs_watched.call);
    }
    return has_begun ? gs_call_end(&call, status) : status;
}

struct repetition {
    struct gs_call call;
    const struct gs_repeatable *made;
};

static int try_once(void *repetition)
{
    const struct repetition *r = repetition;
    return r->made->again(r->call.library, r->made->arguments);
}

static int try_and_rescue(struct repetition *r, int status)
{
    if (!status)
        status = try_once(r);
    if (!status && gs_spill_is_watched())
        gs_unspill_after_launch();
    return gs_climb_ladder(&(struct gs_rescue){&r->call, r, .repeat = try_once}, status);
}

int gs_repeatable_call(struct gs_library *library, const struct gs_repeatable *made, int status)
{
    struct repetition r;
    r.made = made;
    if (!gs_call_begin(&r.call, library, made->function))
        return status ? status : made->again(library, made->arguments);
    return gs_call_end(&r.call, GS_GUARDED(gs_call_abandon, &r.call, try_and_rescue(&r, status)));
}
