#include "record/history.h"

#include "base/lock.h"
#include "logformat/json.h"
#include "logformat/origin.h"

#include <string.h>

#define SAMPLE_COUNT 64
#define LONGEST_SAMPLE_TEXT 128

struct sample {
    uint64_t nanoseconds;
    uint64_t used; /* from then until the next sample */
    uint64_t peak; /* the most in between */
};

static struct history {
    bool has_filled;
    unsigned count, written;
    struct sample samples[SAMPLE_COUNT];
} histories[GS_MAX_DEVICES];

struct gs_rush gs_rushes[GS_MAX_DEVICES];

static void close_sample(struct history *history, struct gs_rush *rush)
{
    rush->ticks = 0;
    if (!history->count)
        return;
    history->samples[history->count - 1].used = rush->used;
    history->samples[history->count - 1].peak = rush->peak;
}

/* Joins the older half in pairs, and keeps their peaks. */
static void make_room(struct history *history)
{
    struct sample *samples = history->samples;
    const size_t half = SAMPLE_COUNT / 2, quarter = half / 2;
    for (size_t i = 0; i < quarter; i++)
        samples[i] = (struct sample){samples[2 * i].nanoseconds, samples[2 * i + 1].used,
                                     gs_max(samples[2 * i].peak, samples[2 * i + 1].peak)};
    memmove(samples + quarter, samples + half, half * sizeof *samples);
    history->count -= quarter;
    history->written = history->written > half ? history->written - quarter : history->written / 2;
    history->has_filled = true;
}

/* Until the history has filled once, there is room for every change. */
static void add_sample(struct history *history, struct gs_rush *rush, uint64_t used)
{
    close_sample(history, rush);
    if (history->count == SAMPLE_COUNT)
        make_room(history);
    history->samples[history->count++] = (struct sample){gs_epoch_nanoseconds(), used, used};
    rush->used = rush->peak = rush->timed_use = used;
    rush->began = gs_ticks();
    rush->ticks = history->has_filled ? gs_ticks_in_a_moment() : 0;
}

void gs_history_sample(void)
{
    for (; gs_changed_devices; gs_changed_devices &= gs_changed_devices - 1) {
        int device = __builtin_ctzll(gs_changed_devices);
        gs_lock(GS_LOCK_LOG);
        uint64_t used = gs_used_bytes[device];
        if (used != gs_rushes[device].used)
            add_sample(&histories[device], &gs_rushes[device], used);
        gs_unlock(GS_LOCK_LOG);
    }
}

static void add_json(struct gs_text *json, int device, const struct sample *sample)
{
    gs_json_raw(json, NULL, "{");
    gs_json_string(json, "time", gs_time_of(sample->nanoseconds).text);
    gs_json_integer(json, "device", device);
    gs_json_size(json, "used", sample->used);
    if (sample->peak > sample->used)
        gs_json_size(json, "peak", sample->peak);
    gs_text_add(json, "}");
}

static bool has_room(const struct gs_text *json)
{
    return json->capacity - json->length > 2 * (size_t)LONGEST_SAMPLE_TEXT;
}

/* A forked child inherits the samples, but they tell of its parent. */
static bool is_ours(const struct history *history, int device)
{
    return history->count && gs_account_is_open(device);
}

void gs_history_add(struct gs_text *json)
{
    size_t before = json->length;
    for (int device = 0; device < GS_MAX_DEVICES; device++) {
        struct history *history = &histories[device];
        if (!is_ours(history, device))
            continue;
        close_sample(history, &gs_rushes[device]);
        while (history->written < history->count && has_room(json)) {
            if (json->length == before)
                gs_json_raw(json, "history", "[");
            add_json(json, device, &history->samples[history->written++]);
        }
    }
    if (json->length != before)
        gs_text_add(json, "]");
}
