/*
 * The log's file may be on a slow home. So its lock is apart from that of the counts, and a thread
 * waits for another's write only if it has a record of its own to write.
 */
#include "record/log.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/lock.h"
#include "group/runs.h"
#include "logformat/json.h"
#include "logformat/origin.h"
#include "memory/account.h"
#include "record/file.h"
#include "record/start.h"
#include "record/usage.h"
#include "settings/settings.h"

#include <errno.h>

#define START_CAPACITY (32 << 10)
#define RUN_COUNT 32
#define IDENTITY_CAPACITY 1024
#define ROOM_FOR_A_SAMPLE 256
#define MOST_SEEN 65536

/* A repeat after such a pause has a record of its own, since it may be the one that kills the job.
 */
#define PAUSE_US UINT64_C(2000000)

/* A loop that fails and recovers without a pause has this many turns written, and then counted. */
#define MOST_RECOVERIES_IN_A_ROW 4

/* A run of identical failures. It is written again each time that its age has doubled. */
struct run {
    char identity[IDENTITY_CAPACITY];
    bool probe;
    uint64_t unwritten;
    uint64_t began; /* 0 until it has a record */
    uint64_t latest, due;
};

struct recoveries {
    unsigned in_a_row;
    uint64_t latest;
    char unwritten[512]; /* the last one, unless a failure has followed it */
};

struct seen {
    uint64_t key;
    UT_hash_handle hh;
};

static struct {
    _Atomic uint64_t failures, probes, rescues;
    struct run runs[2][RUN_COUNT]; /* probes apart, so that they never displace a real failure */
    unsigned next_run[2];
    struct recoveries recoveries;
    struct seen *seen;
} state;

/* Under GS_LOCK_LOG_FILE. */
static bool has_failed, has_recovered;

atomic_int gs_unrecovered_threads;
static atomic_bool started, exiting, mentioned;
static atomic_uint written_inventory;
static const struct gs_settings *_Atomic started_with;

static void forget_parent(void)
{
    memset(&state, 0, sizeof state);
    started = mentioned = has_failed = has_recovered = false;
    gs_unrecovered_threads = 0;
    gs_log_file_forget();
}

static void lock_log(void)
{
    gs_lock(GS_LOCK_LOG);
    gs_reset_after_fork(forget_parent);
}

static void lock_file(void)
{
    gs_lock(GS_LOCK_LOG_FILE);
    gs_reset_after_fork(forget_parent);
}

/* From here to append_all_unwritten, hold GS_LOCK_LOG_FILE. */
static struct gs_text begin_line(const char *event, const char *fields)
{
    static char buffer[8 * START_CAPACITY];
    struct gs_text line = {.data = buffer, .capacity = sizeof buffer};
    gs_text_add(&line, "{");
    gs_origin_add(&line);
    gs_json_string(&line, "event", event);
    gs_text_add(&line, "%s%s", *fields ? "," : "", fields);
    return line;
}

static void append_line(struct gs_text *line)
{
    gs_text_add(line, "}\n");
    gs_log_file_append(line->data, line->length);
}

static void end_line(struct gs_text *line)
{
    append_line(line);
    uint64_t dropped = gs_log_file_take_dropped();
    if (!dropped)
        return;
    struct gs_text notice = begin_line("notice", "");
    gs_json_string(&notice, "reason", "log_trimmed");
    gs_json_string(&notice, "message", "the log was full, so older records were dropped");
    gs_json_size(&notice, "dropped", dropped);
    append_line(&notice);
}

/* Adds `history`, with the samples that no record has had yet. */
static void add_history(struct gs_text *json)
{
    size_t before = json->length;
    struct gs_sample sample;
    for (int device = 0; device < GS_MAX_DEVICES; device++)
        while (json->capacity - json->length > ROOM_FOR_A_SAMPLE &&
               gs_account_take_sample(device, &sample)) {
            if (json->length == before)
                gs_json_raw(json, "history", "[");
            gs_json_raw(json, NULL, "{");
            gs_json_string(json, "time", gs_time_of(sample.nanoseconds).text);
            gs_json_integer(json, "device", device);
            gs_json_size(json, "used", sample.used);
            if (sample.peak > sample.used)
                gs_json_size(json, "peak", sample.peak);
            gs_text_add(json, "}");
        }
    if (json->length != before)
        gs_text_add(json, "]");
}

/* Marks the records that trimming must keep. */
static void mark_if_first(struct gs_text *line, bool *has_been)
{
    if (!*has_been)
        gs_json_raw(line, "first", "true");
    *has_been = true;
}

static void append_unwritten(struct run *run)
{
    struct gs_text line = {0};
    lock_log();
    if (run->unwritten) {
        line = begin_line("failure", run->identity);
        if (run->probe)
            gs_json_raw(&line, "probe", "true");
        gs_json_size(&line, "count", run->unwritten);
        run->unwritten = 0;
    }
    gs_unlock(GS_LOCK_LOG);
    if (line.length)
        end_line(&line);
}

/* Ahead of a failure the runs go on, for that failure has just begun one. */
static void append_all_unwritten(bool before_failure)
{
    for (int i = 0; i < RUN_COUNT; i++) {
        append_unwritten(&state.runs[true][i]);
        append_unwritten(&state.runs[false][i]);
    }
    struct gs_text line = {0};
    lock_log();
    if (*state.recoveries.unwritten) {
        line = begin_line("notice", state.recoveries.unwritten);
        mark_if_first(&line, &has_recovered);
        *state.recoveries.unwritten = '\0';
        for (int i = 0; !before_failure && i < RUN_COUNT; i++)
            state.runs[false][i].began = 0;
    }
    gs_unlock(GS_LOCK_LOG);
    if (line.length)
        end_line(&line);
}

/* The fields that `add` gives, or NULL. The caller frees them. */
static char *describe(void (*add)(struct gs_text *))
{
    struct gs_text fields = {.data = calloc(1, START_CAPACITY), .capacity = START_CAPACITY};
    if (fields.data)
        add(&fields);
    written_inventory = gs_inventory_size();
    if (!fields.cut)
        return fields.data;
    free(fields.data);
    return NULL;
}

/* Settings that change before cuInit get a new start record, in the place that they name. */
static void start(void)
{
    const struct gs_settings *settings = gs_settings();
    char *fields = describe(gs_start_add);
    lock_file();
    if (started && started_with != settings)
        gs_log_file_forget();
    if (!started || started_with != settings) {
        struct gs_text line = begin_line("start", fields ? fields : "");
        end_line(&line);
    }
    const char *path = gs_log_file_path();
    if (path && strlen(path) < sizeof gs_own_run->log)
        memcpy(gs_own_run->log, path, strlen(path) + 1);
    started_with = settings;
    started = true;
    gs_unlock(GS_LOCK_LOG_FILE);
    free(fields);
}

/* A cleaner, or the user, may remove the log or its folder in mid-run. */
static void start_again_if_removed(void)
{
    lock_file();
    if (started && gs_log_file_is_gone()) {
        started_with = NULL;
        has_failed = has_recovered = false;
        lock_log();
        for (int i = 0; i < RUN_COUNT; i++)
            state.runs[false][i].began = 0;
        gs_unlock(GS_LOCK_LOG);
    }
    gs_unlock(GS_LOCK_LOG_FILE);
}

bool gs_log_has_started(void)
{
    return started;
}

void gs_log_write(enum gs_event event, const struct gs_text *fields)
{
    static const char names[][8] = {[GS_EVENT_FAILURE] = "failure", [GS_EVENT_PROBE] = "failure",
                                    [GS_EVENT_RESCUE] = "rescue",   [GS_EVENT_NOTICE] = "notice",
                                    [GS_EVENT_SHORTAGE] = "notice", [GS_EVENT_CALL] = "call"};
    if (gs_settings()->log.kind == GS_LOG_OFF)
        return;
    if (event != GS_EVENT_CALL)
        start_again_if_removed();
    if (!started || started_with != gs_settings())
        start();
    char *inventory = written_inventory != gs_inventory_size() ? describe(gs_inventory_add) : NULL;
    lock_file();
    if (event != GS_EVENT_CALL)
        append_all_unwritten(event == GS_EVENT_FAILURE);
    struct gs_text line = begin_line(names[event], fields->cut ? "\"cut\":true" : fields->data);
    if (inventory)
        gs_json_raw(&line, NULL, inventory);
    if (event == GS_EVENT_FAILURE)
        mark_if_first(&line, &has_failed);
    if (event == GS_EVENT_FAILURE || event == GS_EVENT_RESCUE || event == GS_EVENT_SHORTAGE)
        add_history(&line);
    if (event == GS_EVENT_SHORTAGE)
        gs_usage_add(&line);
    if (event != GS_EVENT_CALL && !exiting)
        gs_own_run->latest = gs_nanoseconds_since_boot();
    end_line(&line);
    gs_unlock(GS_LOCK_LOG_FILE);
    free(inventory);
}

void gs_log_count_rescue(void)
{
    state.rescues++;
}

static struct run *run_to_replace(bool probe)
{
    return &state.runs[probe][state.next_run[probe] % RUN_COUNT];
}

/* NULL if the run that must make way has failures to be written first. */
static struct run *find_run(const char *identity, bool probe)
{
    for (int i = 0; i < RUN_COUNT; i++)
        if (strcmp(state.runs[probe][i].identity, identity) == 0)
            return &state.runs[probe][i];

    struct run *run = run_to_replace(probe);
    if (started && run->unwritten)
        return NULL;
    state.next_run[probe]++;
    /* A new failure costs a record in any case, and its recovery only one more. */
    if (!probe && state.recoveries.in_a_row)
        state.recoveries.in_a_row--;
    *run = (struct run){.probe = probe};
    memcpy(run->identity, identity, strnlen(identity, sizeof run->identity - 1));
    return run;
}

static bool has_paused(uint64_t *latest, uint64_t now)
{
    bool paused = now - *latest >= PAUSE_US;
    *latest = now;
    return paused;
}

static bool can_wait(struct run *run, uint64_t now)
{
    if (run->probe)
        return run->began || !(started || gs_settings()->log.kind != GS_LOG_DEFAULT);
    if (has_paused(&run->latest, now))
        run->began = 0;
    return run->began && now < run->due && !exiting;
}

bool gs_log_count_failure(const struct gs_text *identity, bool probe, uint64_t *count)
{
    *count = 1;
    if (identity->length >= IDENTITY_CAPACITY)
        return probe;
    lock_log();
    *(probe ? &state.probes : &state.failures) += 1;
    struct run *run;
    while (!(run = find_run(identity->data, probe))) {
        struct run *oldest = run_to_replace(probe);
        gs_unlock(GS_LOCK_LOG);
        lock_file();
        append_unwritten(oldest);
        gs_unlock(GS_LOCK_LOG_FILE);
        lock_log();
    }
    uint64_t now = gs_microseconds();
    bool waits = can_wait(run, now);
    *count = ++run->unwritten;
    if (!waits) {
        run->unwritten = 0;
        run->began = run->began ? run->began : now;
        run->due = now + gs_max(now - run->began, PAUSE_US);
    } else if (!probe) {
        *state.recoveries.unwritten = '\0';
    }
    gs_unlock(GS_LOCK_LOG);
    return waits;
}

/* The file is locked first, so that no other thread writes this recovery as its own. */
void gs_log_recovery(const struct gs_text *fields)
{
    struct recoveries *recoveries = &state.recoveries;
    if (!started || fields->length >= sizeof recoveries->unwritten)
        return;
    lock_log();
    if (has_paused(&recoveries->latest, gs_microseconds()))
        recoveries->in_a_row = 0;
    bool is_due = recoveries->in_a_row < MOST_RECOVERIES_IN_A_ROW || exiting;
    if (is_due) {
        recoveries->in_a_row++;
        gs_unlock(GS_LOCK_LOG);
        lock_file();
        lock_log();
    }
    memcpy(recoveries->unwritten, fields->data, fields->length + 1);
    gs_unlock(GS_LOCK_LOG);
    if (is_due) {
        append_all_unwritten(false);
        gs_unlock(GS_LOCK_LOG_FILE);
    }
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

void gs_log_point_to_explain(const char *before, const char *after)
{
    lock_file();
    const char *path = gs_log_file_path();
    bool is_named = gs_settings()->log.kind != GS_LOG_DEFAULT;
    if (path)
        gs_say(GS_NORMAL, "%srun `gpushim explain%s%s` %s", before, is_named ? " " : "",
               is_named ? path : "", after);
    mentioned |= path != NULL;
    gs_unlock(GS_LOCK_LOG_FILE);
}

void gs_log_mention(void)
{
    if (!mentioned)
        gs_log_point_to_explain("  ", "for the cause");
}

/* Hooks still run after this, from other libraries' destructors, so nothing is freed. */
__attribute__((destructor)) static void summarise(void)
{
    exiting = true;
    if (!started || gs_held_locks || started_with != gs_settings())
        return;
    int saved_errno = errno;
    lock_file();
    append_all_unwritten(false);
    struct gs_text line = begin_line("summary", "");
    gs_json_size(&line, "failures", state.failures);
    gs_json_size(&line, "probes", state.probes);
    gs_json_size(&line, "rescues", state.rescues);
    gs_json_size(&line, "spilled", gs_account_most_spilled());
    gs_json_integer(&line, "unrecovered", gs_unrecovered_threads);
    if (gs_run_has_begun() && gs_own_run->exit_status != GS_NOT_ENDED)
        gs_json_integer(&line, "exit_status", gs_own_run->exit_status);
    add_history(&line);
    gs_usage_add(&line);
    end_line(&line);
    gs_unlock(GS_LOCK_LOG_FILE);
    errno = saved_errno;
}
