/*
 * PyTorch and CuPy reuse a spilled block for ever, and make no driver call that would show it to be
 * idle. So while they have one, the job's launches and waits prompt a look at their figures. Once
 * all that is live would fit on the card, the cache is emptied, and fills again from the card.
 *
 * A job that spills at every step fits at the end of each, and must not be emptied each time. So it
 * has to fit for some launches in a row, its "patience". That grows whenever an emptying is soon
 * followed by a spill, until it is longer than a step. One emptying frees only the blocks that are
 * idle just then, so it is repeated at each new low of live memory, and otherwise ever more seldom.
 *
 * A look is taken between two Python instructions, and not inside the launch, since an operator may
 * still be using a block that it has given back. If Python's main thread is not the one that works,
 * the look follows a wait for a stream.
 */
#include "rescue/unspill.h"

#include "base/clock.h"
#include "frameworks/python.h"
#include "memory/account.h"
#include "memory/memory.h"
#include "memory/spill.h"
#include "record/record.h"
#include "rescue/emptying.h"
#include "settings/settings.h"
#include "vendor/driver.h"

#define PATIENCE_GROWTH 4
/* An emptying that no spill follows for so long was worth its cost. */
#define WORTHWHILE_US 30000000
/* Launches, and waits apart from them, may each prompt so many looks at once, and then one so
 * often. */
#define LOOKS_AT_ONCE 256
#define BETWEEN_LOOKS_US 20000
#define MAIN_THREAD_IS_AWAY_US 1000000

static _Atomic uint64_t launches;
static _Atomic uint64_t launches_paid_until, waits_paid_until;
static _Atomic uint64_t asked_main_thread_at; /* 0 unless it has a look to take */
static atomic_bool is_looking;

static struct watch {
    atomic_bool is_on;
    _Atomic uint64_t patience, fits_since; /* in launches */
    _Atomic uint64_t emptied_at;           /* 0 once a spill has followed */
    _Atomic uint64_t least_live;           /* at an emptying since the latest spill, or 0 */
    _Atomic uint64_t launches_to_skip;     /* after emptyings that freed nothing from the host */
} watches[GS_MAX_DEVICES];

static uint64_t grown(uint64_t patience)
{
    return gs_mul_saturating(gs_max(patience, 1), PATIENCE_GROWTH);
}

void gs_unspill_watch(int device)
{
    struct watch *watch = &watches[device];
    uint64_t emptied_at = atomic_exchange(&watch->emptied_at, 0);
    if (emptied_at)
        watch->patience =
            gs_microseconds() - emptied_at < WORTHWHILE_US ? grown(watch->patience) : 0;
    watch->fits_since = launches;
    watch->least_live = watch->launches_to_skip = 0;
    watch->is_on = true;
    if (gs_settings()->reclaim && gs_python_is_running() &&
        !(atomic_fetch_or(&gs_detours, GS_SPILL_IS_WATCHED) & GS_SPILL_IS_WATCHED))
        launches_paid_until = waits_paid_until = 0;
}

static void announce(int device, uint64_t bytes)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;
    struct gs_text message = GS_TEXT(160);
    gs_text_add(&message,
                "device %d has room again; emptying the framework's cache freed %s of host memory",
                device, gs_readable_size(bytes).text);
    gs_record_notice(&(struct gs_call){GS_DRIVER, .function = GS_cuMemFree_v2}, "unspilled",
                     message.data, &(struct gs_details){0});
    if (!atomic_flag_test_and_set(&said))
        gs_say(GS_NORMAL, "%s (reclaim)", message.data);
}

static void look_at(int device, uint64_t spilled)
{
    struct watch *watch = &watches[device];
    struct gs_memory memory;
    uint64_t idle;
    if (!gs_memory_now(&memory) || gs_look_at_caches(device, &idle) != GS_CACHE_FOUND || !idle ||
        idle == GS_UNLIMITED ||
        idle + gs_room(&memory) < spilled + gs_reserve_beside_spill(&memory)) {
        watch->fits_since = launches;
        return;
    }
    uint64_t live = gs_sub_saturating(memory.used + spilled, idle);
    if (launches - watch->fits_since < gs_max(watch->patience, watch->launches_to_skip) &&
        live >= watch->least_live)
        return;

    gs_empty_caches_safely(device, false);
    uint64_t freed = gs_sub_saturating(spilled, gs_account_last_usage(device).spilled);
    watch->fits_since = launches;
    watch->emptied_at = gs_microseconds();
    watch->least_live = watch->least_live ? gs_min(watch->least_live, live) : live;
    watch->launches_to_skip = freed ? 0 : grown(watch->launches_to_skip);
    if (freed)
        announce(device, freed);
}

static void look(void)
{
    if (atomic_exchange(&is_looking, true))
        return;
    gs_detours &= ~GS_SPILL_IS_WATCHED;
    for (int device = 0; device < GS_MAX_DEVICES; device++) {
        /* A forked child has no account open, and must not call CUDA. */
        bool is_watched = watches[device].is_on && gs_account_is_open[device];
        uint64_t spilled = is_watched ? gs_account_last_usage(device).spilled : 0;
        void *context = spilled ? gs_active_primary(device) : NULL;
        struct gs_context_visit visit;
        if (!context || gs_context_enter(&visit, context) != CUDA_SUCCESS)
            continue;
        look_at(device, spilled);
        gs_context_leave(&visit);
        if (gs_account_last_usage(device).spilled)
            gs_detours |= GS_SPILL_IS_WATCHED;
    }
    is_looking = false;
}

static void look_on_main_thread(void)
{
    look();
    asked_main_thread_at = 0;
}

static bool may_look(_Atomic uint64_t *paid_until, uint64_t now)
{
    if (*paid_until > now + (uint64_t)LOOKS_AT_ONCE * BETWEEN_LOOKS_US)
        return false;
    *paid_until = gs_max(*paid_until, now) + BETWEEN_LOOKS_US;
    return true;
}

static void ask_main_thread(_Atomic uint64_t *paid_until)
{
    launches++;
    uint64_t now = gs_microseconds(), none = 0;
    if (!asked_main_thread_at && may_look(paid_until, now) &&
        atomic_compare_exchange_strong(&asked_main_thread_at, &none, now) &&
        !gs_python_call_soon(look_on_main_thread))
        asked_main_thread_at = 0;
}

void gs_unspill_after_launch(void)
{
    ask_main_thread(&launches_paid_until);
}

void gs_unspill_after_wait(void)
{
    ask_main_thread(&waits_paid_until);
    uint64_t asked_at = asked_main_thread_at, now = gs_microseconds();
    if (asked_at && now > asked_at + MAIN_THREAD_IS_AWAY_US && may_look(&waits_paid_until, now) &&
        !gs_current_call->outer && !gs_holds_python_lock() && !gs_is_under_allocator_lock())
        look();
}
