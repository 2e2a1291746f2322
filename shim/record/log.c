#include "record/log.h"

#include "budget/account.h"
#include "process/hash.h"
#include "process/lock.h"
#include "record/file.h"
#include "record/json.h"
#include "record/origin.h"
#include "record/start.h"
#include "settings/say.h"
#include "settings/settings.h"

#include <errno.h>
#include <time.h>

#define START_CAPACITY (32 << 10)
#define RUN_COUNT 32
#define IDENTITY_CAPACITY 1024
#define MOST_SEEN 65536

/* A repeat after this long has a record of its own, since it may be the one that kills the job. */
#define RUN_SECONDS 2

/* A run of identical failures. */
struct run {
    char identity[IDENTITY_CAPACITY];
    bool probe;
    uint64_t unwritten;
    time_t written_at;
};

struct seen {
    uint64_t key;
    UT_hash_handle hh;
};

static struct {
    bool mentioned;
    uint64_t failures, probes, rescues;
    struct run runs[2][RUN_COUNT]; /* probes apart, so that they never displace a real failure */
    unsigned next_run[2];
    struct seen *seen;
} state;

static atomic_bool started, exiting;

static void forget_parent(void)
{
    memset(&state, 0, sizeof state);
    started = false;
    gs_log_file_forget();
}

static void lock_log(void)
{
    gs_lock(GS_LOCK_LOG);
    gs_reset_after_fork(GS_LOCK_LOG, forget_parent);
}

static void append(const char *event, const char *fields)
{
    static char buffer[START_CAPACITY + 1024];
    struct gs_text line = {.data = buffer, .capacity = sizeof buffer};
    gs_text_add(&line, "{");
    gs_origin_add(&line);
    gs_json_string(&line, "event", event);
    gs_text_add(&line, "%s%s}\n", *fields ? "," : "", fields);
    gs_log_file_append(line.data, line.length);
}

static void append_unwritten(struct run *run)
{
    if (!run->unwritten)
        return;
    struct gs_text fields = GS_TEXT(IDENTITY_CAPACITY + 64);
    gs_text_add(&fields, "%s", run->identity);
    if (run->probe)
        gs_json_raw(&fields, "probe", "true");
    gs_json_size(&fields, "count", run->unwritten);
    run->unwritten = 0;
    append("failure", fields.data);
}

static void append_all_unwritten(void)
{
    for (int i = 0; i < RUN_COUNT; i++) {
        append_unwritten(&state.runs[true][i]);
        append_unwritten(&state.runs[false][i]);
    }
}

static void start(void)
{
    struct gs_text fields = {.data = calloc(1, START_CAPACITY), .capacity = START_CAPACITY};
    if (fields.data)
        gs_start_add(&fields);
    lock_log();
    if (!started)
        append("start", fields.data && !fields.cut ? fields.data : "");
    started = true;
    gs_unlock(GS_LOCK_LOG);
    free(fields.data);
}

void gs_log_write(const char *event, const struct gs_text *fields)
{
    if (gs_settings()->log.kind == GS_LOG_OFF)
        return;
    if (!started)
        start();
    lock_log();
    state.rescues += strcmp(event, "rescue") == 0;
    append_all_unwritten();
    append(event, fields->cut ? "\"cut\":true" : fields->data);
    gs_unlock(GS_LOCK_LOG);
}

static struct run *find_run(const char *identity, bool probe)
{
    for (int i = 0; i < RUN_COUNT; i++)
        if (strcmp(state.runs[probe][i].identity, identity) == 0)
            return &state.runs[probe][i];

    struct run *run = &state.runs[probe][state.next_run[probe]++ % RUN_COUNT];
    if (started)
        append_unwritten(run);
    *run = (struct run){.probe = probe};
    memcpy(run->identity, identity, strnlen(identity, sizeof run->identity - 1));
    return run;
}

static bool can_wait(const struct run *run, time_t now)
{
    if (!run->probe)
        return run->written_at && now - run->written_at < RUN_SECONDS && !exiting;
    bool wanted_at_once = started || gs_settings()->log.kind != GS_LOG_DEFAULT;
    return run->written_at || !wanted_at_once;
}

bool gs_log_count_failure(const struct gs_text *identity, bool probe, uint64_t *count)
{
    *count = 1;
    if (identity->length >= IDENTITY_CAPACITY)
        return probe;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);

    lock_log();
    *(probe ? &state.probes : &state.failures) += 1;
    struct run *run = find_run(identity->data, probe);
    bool waits = can_wait(run, now.tv_sec + 1);
    *count = ++run->unwritten;
    if (!waits) {
        run->unwritten = 0;
        run->written_at = now.tv_sec + 1;
    }
    gs_unlock(GS_LOCK_LOG);
    return waits;
}

void gs_log_end_runs(void)
{
    lock_log();
    for (int i = 0; i < RUN_COUNT; i++)
        state.runs[false][i].written_at = 0;
    gs_unlock(GS_LOCK_LOG);
}

/* Forgetting a key costs only a second record. */
static void remember(uint64_t key)
{
    struct seen *seen = HASH_COUNT(state.seen) >= MOST_SEEN ? state.seen : NULL;
    if (seen)
        HASH_DEL(state.seen, seen);
    else if (!(seen = malloc(sizeof *seen)))
        return;
    seen->key = key;
    HASH_ADD(hh, state.seen, key, sizeof key, seen);
    if (!GS_HASH_WAS_ADDED(seen))
        free(seen);
}

bool gs_log_is_new(uint64_t key)
{
    struct seen *seen = NULL;
    lock_log();
    HASH_FIND(hh, state.seen, &key, sizeof key, seen);
    if (!seen)
        remember(key);
    gs_unlock(GS_LOCK_LOG);
    return !seen;
}

void gs_log_mention(void)
{
    lock_log();
    if (!state.mentioned && gs_log_file_path()) {
        state.mentioned = true;
        gs_say(GS_NORMAL, "  the log is %s", gs_log_file_path());
    }
    gs_unlock(GS_LOCK_LOG);
}

/* Hooks still run after this, from other libraries' destructors, so nothing is freed. */
__attribute__((destructor)) static void summarise(void)
{
    exiting = true;
    if (!started || gs_holds_any_lock())
        return;
    int saved_errno = errno;
    lock_log();
    append_all_unwritten();
    struct gs_text fields = GS_TEXT(128);
    gs_json_size(&fields, "failures", state.failures);
    gs_json_size(&fields, "probes", state.probes);
    gs_json_size(&fields, "rescues", state.rescues);
    gs_json_size(&fields, "spilled", gs_account_most_spilled());
    append("summary", fields.data);
    gs_unlock(GS_LOCK_LOG);
    errno = saved_errno;
}
