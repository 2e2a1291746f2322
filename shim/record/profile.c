#include "record/profile.h"

#include "group/runs.h"
#include "logformat/json.h"
#include "memory/account.h"
#include "record/fields.h"
#include "record/log.h"
#include "record/usage.h"
#include "settings/settings.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

static struct line {
    char *file, *function;
    int number;
    uint64_t bytes;
} lines[8];
static size_t line_count;

static struct {
    int device;
    uint64_t live_peak, need;
} framework;

void gs_profile_add_line(const struct gs_place *place, uint64_t bytes)
{
    struct line line = {strdup(place->file), strdup(place->function), place->line, bytes};
    if (line.file && line.function && line_count < GS_COUNT(lines)) {
        lines[line_count++] = line;
        return;
    }
    free(line.file);
    free(line.function);
}

void gs_profile_set_need(int device, uint64_t live_peak, uint64_t need)
{
    framework.device = device;
    framework.live_peak = live_peak;
    framework.need = need;
}

/* A limit holds on every device, so it must do for the one that needs most. */
static uint64_t limit_that_would_do(void)
{
    uint64_t most = 0;
    for (int device = 0; device < GS_MAX_DEVICES; device++) {
        uint64_t need = gs_own_run->devices[device].peak + gs_account_most_spilled();
        if (framework.need && device == framework.device)
            need = gs_min(need, framework.need + gs_usage_most_outside(device));
        most = gs_max(most, need);
    }
    return gs_round_up(most, GS_PAGE_BYTES);
}

static void print(int device, uint64_t limit)
{
    gs_say(GS_QUIET, "profile: the peak on device %d was %s", device,
           gs_readable_size(gs_own_run->devices[device].peak).text);
    if (framework.live_peak)
        gs_say(GS_QUIET, "  tensors took at most %s, and these lines held most of that:",
               gs_readable_size(framework.live_peak).text);
    for (struct line *line = lines; line < lines + line_count; line++)
        if (*line->file)
            gs_say(GS_QUIET, "  %10s  %s:%d in %s", gs_readable_size(line->bytes).text,
                   gs_without_controls(line->file), line->number,
                   gs_without_controls(line->function));
        else
            gs_say(GS_QUIET, "  %10s  no line of Python, as in a backward pass",
                   gs_readable_size(line->bytes).text);
    if (gs_own_run->exit_status != 0 && gs_own_run->exit_status != 128 + SIGINT &&
        gs_own_run->failures)
        gs_say(GS_QUIET, "  the job failed, so what it needs is not known");
    else if (*gs_own_run->pool)
        gs_say(GS_QUIET,
               "  that is %s's pool, which hides what the job needs: --limit %" PRIu64
               "M would do, and less may",
               gs_own_run->pool, limit / GS_MIB);
    else
        gs_say(GS_QUIET, "  this would do: --limit %" PRIu64 "M", limit / GS_MIB);
}

static void write_notice(int device, uint64_t limit)
{
    GS_GROWING_TEXT(json, 512, (size_t)2 * GS_RECORD_CAPACITY);
    gs_json_string(&json, "reason", "profile");
    gs_json_string(&json, "message", "the peak, and the lines that held most of it");
    gs_json_integer(&json, "device", device);
    gs_json_size(&json, "enough", limit);
    gs_json_raw(&json, "lines", "[");
    for (const struct line *line = lines; line < lines + line_count; line++) {
        gs_json_raw(&json, NULL, "{");
        gs_json_size(&json, "bytes", line->bytes);
        gs_fields_place(&json, "where",
                        &(struct gs_place){line->file, line->number, line->function});
        gs_text_add(&json, "}");
    }
    gs_text_add(&json, "]");
    gs_log_write(GS_EVENT_NOTICE, &json);
}

void gs_profile_end(void)
{
    int fullest = 0;
    for (int device = 1; device < GS_MAX_DEVICES; device++)
        if (gs_own_run->devices[device].peak > gs_own_run->devices[fullest].peak)
            fullest = device;
    if (!gs_settings()->profile || !gs_own_run->devices[fullest].peak)
        return;
    write_notice(fullest, limit_that_would_do());
    print(fullest, limit_that_would_do());
}
