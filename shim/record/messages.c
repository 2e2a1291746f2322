#include "record/messages.h"

#include "base/lock.h"
#include "memory/memory.h"
#include "record/fields.h"
#include "record/log.h"
#include "settings/settings.h"
#include "vendor/driver.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Refused allocations and other failures each have this bound, so neither hides the other. */
#define MOST_SHOWN 8

struct message {
    uint64_t identity; /* 0 for none */
    pthread_t thread;
    char headline[320];
    char cause[256];
};

static struct {
    struct message withheld;
    uint64_t last_shown; /* its identity, until there is a recovery */
    unsigned shown[2];   /* by whether it is a refused allocation */
    bool has_said_more;
} state;

static void forget_parent(void)
{
    memset(&state, 0, sizeof state);
}

static void lock_state(void)
{
    gs_lock(GS_LOCK_MESSAGES);
    gs_reset_after_fork(forget_parent);
}

static void describe_memory(struct gs_text *line, const struct gs_allocation *allocation)
{
    struct gs_memory memory;
    if (!gs_fields_find_memory(&memory, allocation) || !memory.total)
        return;
    gs_text_add(line, "; %s of %s free, this process holds %s", gs_readable_size(memory.free).text,
                gs_readable_size(memory.total).text, gs_readable_size(memory.used).text);
    if (memory.others)
        gs_text_add(line, " and its group %s", gs_readable_size(gs_group_used(&memory)).text);
    if (memory.limit != GS_UNLIMITED)
        gs_text_add(line, " of its limit of %s", gs_readable_size(memory.limit).text);
}

static void describe_cause(struct gs_text *line, const struct gs_failure *failure)
{
    const struct gs_nested_failure *nested = gs_call_last_nested(failure->call);
    const struct gs_allocation *allocation = failure->details->allocation;
    if (nested && nested->refused_by)
        gs_text_add(line, "inside it a %s allocation %s", gs_readable_size(nested->bytes).text,
                    nested->refused_by == GS_REFUSED_BY_LIMIT ? "met the limit" : "failed");
    else if (nested)
        gs_text_add(line, "inside it %s failed: %s (%d)", nested->name,
                    gs_api_status_name(&gs_driver_api, nested->status), nested->status);
    else if (allocation && allocation->refused_by)
        gs_text_add(line, "refused by the %s",
                    allocation->refused_by == GS_REFUSED_BY_LIMIT ? "limit" : "device");
    else if (failure->call->attempt.lacked_memory)
        gs_text_add(line, "the card is nearly full");
    else
        return;
    describe_memory(line, allocation);
}

static void describe(struct message *message, const struct gs_failure *failure)
{
    const char *brief = failure->details->brief;
    gs_text_add(&(struct gs_text){.data = message->headline, .capacity = sizeof message->headline},
                "%s%s%s failed: %s (%d)", gs_call_name(failure->call), brief ? " " : "",
                brief ? brief : "",
                gs_api_status_name(failure->call->library->api, failure->status), failure->status);
    describe_cause(&(struct gs_text){.data = message->cause, .capacity = sizeof message->cause},
                   failure);
}

static void show(const struct message *message, bool is_sticky)
{
    gs_say(GS_NORMAL, "%s", message->headline);
    if (*message->cause)
        gs_say(GS_NORMAL, "  %s", message->cause);
    if (is_sticky)
        gs_say(GS_NORMAL, "  the context is now dead; the failures that follow go only to the log");
    gs_log_mention();
}

static void show_at_exit(int status, void *unused)
{
    (void)unused;
    if (status == 0 || gs_held_locks)
        return;
    lock_state();
    struct message message = state.withheld;
    gs_unlock(GS_LOCK_MESSAGES);
    if (message.identity)
        show(&message, false);
}

static void withhold(const struct message *message)
{
    static atomic_flag is_enrolled = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&is_enrolled))
        on_exit(show_at_exit, NULL);
    lock_state();
    state.withheld = *message;
    gs_unlock(GS_LOCK_MESSAGES);
}

static void show_or_withhold(const struct message *message, bool is_refusal, bool is_sticky)
{
    bool is_new = gs_log_is_new(message->identity);
    bool is_bounded = !is_sticky && gs_settings()->verbosity != GS_DEBUG;
    lock_state();
    bool is_beyond_bound = is_new && is_bounded && state.shown[is_refusal] == MOST_SHOWN;
    bool is_shown = is_new && !is_beyond_bound, says_more = is_beyond_bound && !state.has_said_more;
    state.has_said_more |= says_more;
    if (is_shown) {
        state.shown[is_refusal] += is_bounded;
        state.last_shown = message->identity;
        state.withheld.identity = 0;
    }
    gs_unlock(GS_LOCK_MESSAGES);
    if (says_more)
        gs_say(GS_NORMAL, "more calls have failed; they go only to the log");
    if (is_shown)
        show(message, is_sticky);
    else
        withhold(message);
}

/* If it has, a failure that was withheld since is no longer the latest, and is dropped. */
static bool has_just_been_shown(uint64_t identity)
{
    lock_state();
    bool is_same = state.last_shown == identity;
    if (is_same)
        state.withheld.identity = 0;
    gs_unlock(GS_LOCK_MESSAGES);
    return is_same;
}

void gs_announce_failure(const struct gs_failure *failure)
{
    if (has_just_been_shown(failure->identity))
        return;
    const struct gs_allocation *allocation = failure->details->allocation;
    struct message message = {.identity = failure->identity, .thread = pthread_self()};
    describe(&message, failure);
    if (allocation && allocation->outlook == GS_MAY_BE_SURVIVED &&
        gs_settings()->verbosity != GS_DEBUG)
        withhold(&message);
    else
        show_or_withhold(&message, allocation && allocation->refused_by, failure->is_sticky);
}

/* Gives this thread's withheld failure, or one with no identity. */
static struct message take_withheld(void)
{
    struct message message = {0};
    if (state.withheld.identity && pthread_equal(state.withheld.thread, pthread_self())) {
        message = state.withheld;
        state.withheld.identity = 0;
    }
    return message;
}

void gs_show_withheld_failure(void)
{
    lock_state();
    struct message message = take_withheld();
    gs_unlock(GS_LOCK_MESSAGES);
    if (message.identity)
        show_or_withhold(&message, true, false);
}

void gs_drop_withheld_failure(void)
{
    lock_state();
    take_withheld();
    state.last_shown = 0;
    /* The next failure may be the one that kills the job, so it has a line. */
    for (size_t kind = 0; kind < GS_COUNT(state.shown); kind++)
        state.shown[kind] -= state.shown[kind] == MOST_SHOWN;
    gs_unlock(GS_LOCK_MESSAGES);
}
