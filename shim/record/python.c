#include "record/python.h"

#include "base/clock.h"
#include "base/lock.h"
#include "frameworks/watcher.h"
#include "group/runs.h"
#include "logformat/json.h"
#include "memory/account.h"
#include "record/fields.h"
#include "record/log.h"
#include "record/profile.h"
#include "record/usage.h"
#include "settings/settings.h"
#include "vendor/driver.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

/* A loop that catches the error has so many written, and then one a second. */
#define MOST_AT_ONCE 16
#define PAUSE_US 1000000

/* The interpreter's lock guards these. The figures are those of the latest `out_of_memory`. */
static char *latest_figures;
static bool has_ended_of_memory;
bool gs_python_ended_of_other_error;

static bool is(const struct gs_python_event *event, const char *reason)
{
    return strcmp(event->reason, reason) == 0;
}

/* An exception does not say which device it was about, so that of the last refusal is taken. */
static int device_of(const struct gs_python_event *event)
{
    int device = event->device >= 0 ? event->device : gs_fields_latest_device();
    if (device >= 0 && device < GS_MAX_DEVICES)
        return device;
    device = 0;
    for (int other = 1; other < GS_MAX_DEVICES; other++)
        if (gs_own_run->devices[other].peak > gs_own_run->devices[device].peak)
            device = other;
    return device;
}

static void add_figures(struct gs_text *json, const struct gs_python_event *event)
{
    int device = device_of(event);
    struct gs_cache_figures figures;
    void *context = gs_active_primary(device);
    struct gs_context_visit visit;
    bool has_entered = context && gs_context_enter(&visit, context) == CUDA_SUCCESS;
    if (event->bytes)
        gs_json_size(json, "refused_bytes", event->bytes);
    if (is(event, "pool_exhausted") && gs_first_region_was_held_back(device))
        gs_json_raw(json, "held_back", "true");
    gs_fields_memory(json, &(struct gs_allocation){.block.device = device, .has_device = true});
    gs_fields_holders(json, device);
    if (gs_read_cache_figures(device, &figures)) {
        gs_json_size(json, "live", figures.live);
        gs_json_size(json, "cached", gs_sub_saturating(figures.reserved, figures.live));
    }
    if (has_entered)
        gs_context_leave(&visit);
}

static bool is_due(void)
{
    static uint64_t paid_until;
    uint64_t now = gs_microseconds();
    if (paid_until > now + (uint64_t)MOST_AT_ONCE * PAUSE_US)
        return false;
    paid_until = gs_max(paid_until, now) + PAUSE_US;
    return true;
}

static void describe(struct gs_text *message, const struct gs_python_event *event,
                     const struct gs_framework *framework)
{
    if (is(event, "out_of_memory"))
        gs_text_add(message, "PyTorch gave up on %s", gs_readable_size(event->bytes).text);
    else
        gs_text_add(message, "the job ended of %s", event->exception);
    if (is(event, "pool_exhausted") && framework)
        gs_text_add(message, ": it ran out of memory in %s's own pool", framework->name);
}

static void on_event(const struct gs_python_event *event)
{
    bool is_ending = !is(event, "out_of_memory");
    bool is_of_memory = !is_ending || is(event, "ended_of_memory") || is(event, "pool_exhausted");
    gs_python_ended_of_other_error |= is(event, "ended_of_error");
    /* Python then ends by the signal, with no exit handlers. */
    if (is(event, "interrupted") && gs_run_has_begun()) {
        gs_own_run->exit_status = 128 + SIGINT;
        gs_profile_end();
    }
    if (is(event, "interrupted") || !gs_run_has_begun() || (!is_of_memory && !gs_log_has_started()))
        return;
    const struct gs_framework *framework =
        is(event, "pool_exhausted") ? gs_watched_pool() : gs_likely_framework();
    struct gs_text message = GS_TEXT(160), name = GS_TEXT(64);
    GS_GROWING_TEXT(json, 320, (size_t)2 * GS_RECORD_CAPACITY);
    describe(&message, event, framework);
    gs_json_string(&json, "reason", event->reason);
    gs_json_string(&json, "message", message.data);
    if (framework) {
        gs_describe_framework(&name, framework);
        gs_json_string(&json, "framework", name.data);
    }
    gs_fields_place(&json, "where", &event->place);
    if (*event->phase)
        gs_json_string(&json, "phase", event->phase);

    /* By the end of the job, a `finally` block may have changed the figures. */
    size_t figures_start = json.length;
    if (is_ending && latest_figures && strcmp(event->exception, "OutOfMemoryError") == 0)
        gs_text_add(&json, "%s", latest_figures);
    else if (!is(event, "ended_of_error"))
        add_figures(&json, event);
    if (!is_ending) {
        free(latest_figures);
        latest_figures = json.cut ? NULL : strdup(json.data + figures_start);
    }
    if (is_of_memory) {
        gs_own_run->failures++;
        gs_own_run->failed = gs_nanoseconds_since_boot();
    }
    has_ended_of_memory |= is_ending && is_of_memory;
    if (is_ending || is_due())
        gs_log_write(is_of_memory ? GS_EVENT_SHORTAGE : GS_EVENT_NOTICE, &json);
    if (is(event, "pool_exhausted"))
        gs_say(GS_NORMAL, "%s", message.data);
}

void gs_record_python(void)
{
    static const struct gs_watcher watcher = {on_event, gs_usage_look, gs_profile_add_line,
                                              gs_profile_set_need};
    if (gs_watch_python(&watcher))
        gs_usage_start();
}

/* Its priority puts it after our other destructors. */
__attribute__((destructor(200))) static void point_to_explain(void)
{
    if (has_ended_of_memory && gs_run_has_begun() && !gs_held_locks)
        gs_log_point_to_explain("the job ran out of GPU memory: ", "for the cause and what to try");
}
