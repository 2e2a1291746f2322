#include "logformat/origin.h"

#include "base/clock.h"
#include "base/files.h"
#include "base/proc.h"
#include "logformat/json.h"
#include "settings/values.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define FORMAT_VERSION 1

static bool is_leap(int year)
{
    return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
}

/* gmtime_r reads the time zone under a lock, which another thread may have held at a fork. */
struct gs_time gs_time_at(int64_t seconds, long microseconds)
{
    int day = (int)(seconds / 86400), second = (int)(seconds % 86400), year = 1970, month = 0;
    for (; day >= 365 + is_leap(year); year++)
        day -= 365 + is_leap(year);
    const int lengths[] = {31, 28 + is_leap(year), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
    for (; month < 11 && day >= lengths[month]; month++)
        day -= lengths[month];

    struct gs_time time;
    gs_text_add(&(struct gs_text){.data = time.text, .capacity = sizeof time.text},
                "%04d-%02d-%02dT%02d:%02d:%02d.%06ldZ", year, month + 1, day + 1, second / 3600,
                second / 60 % 60, second % 60, microseconds);
    return time;
}

struct gs_time gs_time_of(uint64_t epoch_nanoseconds)
{
    uint64_t microseconds = epoch_nanoseconds / 1000;
    return gs_time_at((int64_t)(microseconds / 1000000), (long)(microseconds % 1000000));
}

struct gs_time gs_time_now(void)
{
    return gs_time_of(gs_nanoseconds(CLOCK_REALTIME));
}

struct gs_host gs_host_name(void)
{
    struct gs_host host = {"unknown"};
    gethostname(host.text, sizeof host.text - 1);
    return host;
}

static bool was_started_with_us(long pid)
{
    enum {
        CAPACITY = 128 << 10
    };
    char *variables = malloc(CAPACITY);
    size_t length = variables ? gs_read_about(pid, "environ", variables, CAPACITY) : 0;
    bool preloaded = false;
    for (size_t at = 0; at < length && !preloaded; at += strlen(variables + at) + 1)
        preloaded =
            gs_starts_with(variables + at, "LD_PRELOAD=") && strstr(variables + at, "gpushim");
    free(variables);
    return preloaded;
}

/* We may not put an id in the environment, so a job is known by its first preloaded process. */
static uint64_t identify_process_tree(void)
{
    long root = getpid();
    for (long parent;
         (parent = gs_stat_field(root, GS_STAT_PARENT)) > 0 && was_started_with_us(parent);)
        root = parent;
    char boot[64];
    size_t length = gs_read_file("/proc/sys/kernel/random/boot_id", boot, sizeof boot);
    long identity[] = {root, gs_stat_field(root, GS_STAT_START_TIME)};
    return gs_hash(gs_hash(GS_HASH_SEED, boot, length), identity, sizeof identity);
}

static void add_run(struct gs_text *json)
{
    static _Atomic uint64_t tree;
    const char *job = gs_getenv("SLURM_JOB_ID");
    struct gs_text run = GS_TEXT(48);
    if (job && *job) {
        gs_text_add(&run, "slurm-%s", job);
    } else {
        if (!tree)
            tree = identify_process_tree();
        gs_text_add(&run, "%016" PRIx64, (uint64_t)tree);
    }
    gs_json_string(json, "run", run.data);
}

static void add_rank(struct gs_text *json)
{
    static const char *const variables[] = {"RANK", "SLURM_PROCID", "OMPI_COMM_WORLD_RANK"};
    for (size_t i = 0; i < GS_COUNT(variables); i++) {
        const char *value = getenv(variables[i]);
        char *end = NULL;
        long rank = value && *value ? strtol(value, &end, 10) : -1;
        if (rank >= 0 && !*end) {
            gs_json_integer(json, "rank", rank);
            return;
        }
    }
}

void gs_origin_add(struct gs_text *json)
{
    gs_json_integer(json, "v", FORMAT_VERSION);
    gs_json_string(json, "time", gs_time_now().text);
    gs_json_string(json, "host", gs_host_name().text);
    gs_json_integer(json, "pid", getpid());
    gs_json_integer(json, "tid", syscall(SYS_gettid));
    add_run(json);
    add_rank(json);
}
