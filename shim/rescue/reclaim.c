/*
 * The ladder's first step: have the frameworks empty their caches, and make the call again.
 *
 * An emptied cache has to be filled again, and some programs fail on purpose at every step. So the
 * frameworks are first asked how much they have idle, and nothing is emptied unless that could
 * help, by the size of the request and by what the last emptying came to.
 */
#include "base/clock.h"
#include "base/lock.h"
#include "frameworks/python.h"
#include "logformat/json.h"
#include "memory/memory.h"
#include "rescue/emptying.h"
#include "rescue/steps.h"
#include "settings/settings.h"
#include "vendor/driver.h"

/* A call may have failed just before another thread's emptying, whose room it can still use. */
#define RECENT_US 1000000

/* The threads that lack memory take turns, and only the one whose turn it is touches this. */
static atomic_bool is_turn_taken;
static __thread bool has_turn; /* so a failure now is inside the repeat */
static struct latest_emptying {
    uint64_t ended, freed;
    uint64_t idle, room; /* before it */
    /* The request that failed again after it, if one did. */
    const char *unmet_call;
    uint64_t unmet_bytes;
} latest[GS_MAX_DEVICES];

struct reclaim {
    const struct gs_rescue *rescue;
    int device;
    bool has_emptied;
    const char *obstacle; /* why not, where the log should say so */
};

/* Whether a cache with so much idle could do more for this request than the last one did. */
static bool could_help(const struct reclaim *reclaim, uint64_t idle, uint64_t room)
{
    const struct latest_emptying *last = &latest[reclaim->device];
    if (!idle || gs_add_saturating(room, idle) < reclaim->rescue->bytes)
        return false;
    if (last->ended && !last->freed)
        return idle > last->idle;
    bool is_unmet_again = last->unmet_call == gs_call_name(reclaim->rescue->call) &&
                          reclaim->rescue->bytes >= last->unmet_bytes;
    return !is_unmet_again || room + idle > last->room + last->idle;
}

/* Where a framework does not say what is idle, all that the process holds may be. */
static void empty_if_of_use(struct reclaim *reclaim)
{
    struct gs_memory before, after;
    uint64_t idle = 0;
    if (!gs_memory_now(&before) ||
        gs_add_saturating(gs_room(&before), before.used) < reclaim->rescue->bytes)
        return;
    enum gs_cache_state state = gs_look_at_caches(reclaim->device, &idle);
    if (state != GS_CACHE_FOUND) {
        reclaim->obstacle = state == GS_OUT_OF_REACH ? gs_python_is_out_of_reach : NULL;
        return;
    }
    struct latest_emptying *last = &latest[reclaim->device];
    idle = gs_min(idle, before.used);
    if (!last->freed)
        last->idle = gs_min(last->idle, idle);
    if (!could_help(reclaim, idle, gs_room(&before))) {
        reclaim->obstacle = "the framework's cache has too little idle memory to help";
        return;
    }
    reclaim->obstacle = gs_empty_caches_safely(reclaim->device, true);
    reclaim->has_emptied = !reclaim->obstacle;
    if (reclaim->has_emptied)
        *last = (struct latest_emptying){
            gs_microseconds(),
            gs_memory_now(&after) ? gs_sub_saturating(before.used, after.used) : 0, idle,
            .room = gs_room(&before)};
}

/* The frameworks keep their memory in the primary context, which the caller need not be in. */
static void empty_in_primary_context(struct reclaim *reclaim)
{
    void *primary = gs_active_primary(reclaim->device);
    int current;
    struct gs_context_visit visit;
    if ((!primary && (!gs_current_device(&current) || current != reclaim->device)) ||
        gs_context_enter(&visit, primary ? primary : gs_current_context()) != CUDA_SUCCESS)
        return;
    empty_if_of_use(reclaim);
    gs_context_leave(&visit);
}

static __attribute__((noinline)) void record(const struct reclaim *reclaim, int status,
                                             bool has_succeeded)
{
    const struct gs_rescue *rescue = reclaim->rescue;
    struct gs_call *call = rescue->call;
    struct gs_details details =
        rescue->describe ? rescue->describe(rescue->context) : (struct gs_details){0};
    if (!has_succeeded && !reclaim->has_emptied) {
        gs_record_notice(call, "not_reclaimed", reclaim->obstacle, &details);
        return;
    }
    uint64_t freed = latest[reclaim->device].freed;
    struct gs_text message = GS_TEXT(384), outcome = GS_TEXT(64);
    gs_text_add(&message, "%s%s%s lacked memory; emptying the framework's cache freed %s",
                gs_call_name(call), details.brief ? " " : "", details.brief ? details.brief : "",
                gs_readable_size(freed).text);
    if (!has_succeeded) {
        gs_record_notice(call, "reclaim_fell_short", message.data, &details);
        return;
    }
    gs_json_integer(&outcome, "after_status", status);
    gs_json_size(&outcome, "freed", freed);
    details.outcome = outcome.data;
    gs_record_rescue(call, GS_RECLAIM, message.data, &details);
}

static int reclaim_in_turn(struct reclaim *reclaim, uint64_t failed_at, int status)
{
    struct latest_emptying *last = &latest[reclaim->device];
    struct gs_call *call = reclaim->rescue->call;
    struct gs_attempt attempt;
    bool is_recent = last->freed && !last->unmet_call && last->ended + RECENT_US > failed_at;
    empty_in_primary_context(reclaim);
    bool has_succeeded =
        (reclaim->has_emptied || is_recent) && gs_succeeds_again(reclaim->rescue, &attempt);
    if (reclaim->has_emptied && !has_succeeded) {
        last->unmet_call = gs_call_name(call);
        last->unmet_bytes = reclaim->rescue->bytes;
    }
    if (has_succeeded || reclaim->has_emptied || reclaim->obstacle)
        record(reclaim, status, has_succeeded);
    if (has_succeeded)
        call->attempt = attempt;
    return has_succeeded ? 0 : status;
}

static void end_turn(void *unused)
{
    (void)unused;
    is_turn_taken = has_turn = false;
}

static bool is_left_to_outer(const struct gs_call *call)
{
    while (call->outer && !call->outer->reclaims_afterwards)
        call = call->outer;
    return call->outer;
}

static bool find_device(struct reclaim *reclaim)
{
    const int *device = reclaim->rescue->device;
    if (!device)
        return gs_current_device(&reclaim->device);
    reclaim->device = *device;
    return gs_is_device(*device);
}

int gs_reclaim(const struct gs_rescue *rescue, int status)
{
    struct gs_call *call = rescue->call;
    struct reclaim reclaim = {.rescue = rescue};
    if (!gs_settings()->reclaim || !gs_may_intervene() || has_turn || is_left_to_outer(call) ||
        !gs_python_can_be_asked() || gs_is_under_allocator_lock() || !find_device(&reclaim))
        return status;

    /* Only this thread could then do the emptying, and it might never get past its own lock. */
    if (gs_holds_python_lock() && (call->outer || gs_caller_may_hold_locks())) {
        reclaim.obstacle = "it was made inside a library's call that keeps the interpreter's lock";
        record(&reclaim, status, false);
        return status;
    }
    uint64_t failed_at = gs_microseconds();
    bool is_taken = true;
    GS_WAIT_WHILE((is_taken = atomic_exchange(&is_turn_taken, true)), GS_WAIT_FOR_RECLAIM_MS);
    if (is_taken)
        return status;
    has_turn = true;
    status = GS_GUARDED(end_turn, NULL, reclaim_in_turn(&reclaim, failed_at, status));
    end_turn(NULL);
    return status;
}
