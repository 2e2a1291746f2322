#include "accounts.h"

#include "settings/sources.h"

#include <err.h>
#include <string.h>

/* The pid of a notebook that asks about itself, through the Python module. */
#define ASKER GS_OUTER_PREFIX "ASKER"

/* Neither `gpushim selftest` nor `gpushim doctor` runs a job of the user's. */
static bool is_a_job(const struct gs_run *run)
{
    return strcmp(run->program, "gpushim") != 0 && !strstr(run->log, "/gpushim-doctor-");
}

/* In microseconds since 1970, as the clock stood when the process began. */
static int64_t time_of(const struct gs_run *run, uint64_t since_boot)
{
    return (int64_t)((run->began_in_epoch + gs_sub_saturating(since_boot, run->began)) / 1000);
}

struct choice {
    const char *run_of_logs;
    bool is_of_asker;
    bool has_run_of_logs;
    struct gs_job_id job;
    bool is_of_this_boot;
    uint64_t order;
    int64_t time;
};

/* A job that is alive and well is no news, so there it is the start that counts. */
static void consider(const struct gs_run *run, bool is_live, void *context)
{
    struct choice *choice = context;
    bool is_of_this_boot = gs_run_is_of_this_boot(run);
    uint64_t moment = !is_live ? run->latest : gs_max(run->began, run->failed);
    uint64_t order = is_of_this_boot ? moment : (uint64_t)time_of(run, moment);
    if (!is_a_job(run))
        return;
    choice->has_run_of_logs |= strcmp(run->job.text, choice->run_of_logs) == 0;
    const char *asker = getenv(ASKER);
    bool is_of_asker = is_live && asker && strtol(asker, NULL, 10) == run->pid;
    if (choice->is_of_asker)
        return;
    choice->is_of_asker = is_of_asker;
    if (*choice->job.text && !is_of_asker &&
        (is_of_this_boot != choice->is_of_this_boot ? !is_of_this_boot : order < choice->order))
        return;
    choice->job = run->job;
    choice->is_of_this_boot = is_of_this_boot;
    choice->order = order;
    choice->time = time_of(run, moment);
}

struct log_search {
    const char *run;
    struct log_files *logs;
    bool is_found;
};

static void add_log(const struct gs_run *run, bool is_live, void *context)
{
    (void)is_live;
    struct log_search *search = context;
    struct stat status;
    if (strcmp(run->job.text, search->run) != 0)
        return;
    search->is_found = true;
    if (*run->log == '/' && stat(run->log, &status) == 0 && S_ISREG(status.st_mode))
        log_files_add(search->logs, run->log);
}

/* A job with no account here ran on another host or in a container. Only the clocks can place it.
 */
bool accounts_choose_run(char run[static 64], int64_t time, struct log_files *logs)
{
    struct choice choice = {.run_of_logs = run};
    gs_runs_list(consider, &choice);
    if (*choice.job.text &&
        (!*run || choice.has_run_of_logs || choice.is_of_asker || choice.time > time))
        memcpy(run, choice.job.text, sizeof choice.job.text);
    struct log_search search = {run, .logs = logs};
    gs_runs_list(add_log, &search);
    return search.is_found;
}

struct addition {
    struct digest *digest;
    const char *run;
};

static void note_kill(struct process *process)
{
    const struct gs_run *run = process->account;
    process->death = (struct record){.event = "notice",
                                     .kind = "killed",
                                     .count = 1,
                                     .text = "it ended with no exit",
                                     .time = time_of(run, run->latest),
                                     .memory = {NO_DEVICE, .limit = GS_UNLIMITED}};
}

/* After an exec one process has two accounts, and the later one stands. */
static void add_account(const struct gs_run *run, bool is_live, void *context)
{
    const struct addition *addition = context;
    struct digest *digest = addition->digest;
    struct identity identity = {.pid = run->pid};
    struct process *process = NULL;
    memcpy(identity.run, run->job.text, strlen(run->job.text));
    memcpy(identity.host, run->host.text, strlen(run->host.text));
    make_printable(identity.host);
    HASH_FIND(hh, digest->processes, &identity, sizeof identity, process);
    if (!process && strcmp(run->job.text, addition->run) == 0)
        process = digest_process(digest, &identity);
    if (!process || (process->account && process->account->began > run->began))
        return;
    if (!process->account && !(process->account = malloc(sizeof *run)))
        err(2, "cannot read the accounts");
    memcpy(process->account, run, sizeof *run);
    memcpy(process->program, run->program, sizeof process->program);
    make_printable(process->program);
    make_printable(process->account->pool);
    make_printable(process->account->missing_library);
    process->rank = run->rank < 0 ? NO_RANK : run->rank;
    process->exit_status = run->exit_status < 0 ? GS_NOT_ENDED : run->exit_status;
    process->is_live = is_live && process->exit_status == GS_NOT_ENDED;
    process->failures_counted = gs_max(process->failures_counted, run->failures);
    /* The log's own times may have been upset by a step of the clock, so only the distance is used.
     */
    if (run->failed && run->worked > run->failed && process->failure_count)
        process->worked_until = process->failures[process->failure_count - 1].time +
                                (int64_t)((run->worked - run->failed) / 1000);
    for (int device = 0; device < GS_MAX_DEVICES; device++)
        process->peak = gs_max(process->peak, run->devices[device].peak);
    if (!process->first_time)
        process->first_time = time_of(run, run->began);
    if (!process->last_time)
        process->last_time = time_of(run, run->latest);
    if (process->last_time > digest->last_time)
        digest->last_time = process->last_time;
}

uint64_t account_oom_kills(const struct gs_run *run)
{
    uint64_t kills =
        gs_run_is_of_this_boot(run) && gs_starts_with(run->oom_kills.file, "/sys/fs/cgroup/")
            ? gs_oom_kills_in(run->oom_kills.file)
            : GS_UNLIMITED;
    return kills == GS_UNLIMITED ? kills : gs_sub_saturating(kills, run->oom_kills.count);
}

/*
 * A pool of processes ends its workers by a signal. If the parent has no account, nothing shows how
 * it ended, and only a rank or a kill for lack of memory counts.
 */
static bool was_dismissed(const struct digest *digest, const struct gs_run *worker)
{
    for (const struct process *other = digest->processes; other; other = other->hh.next)
        if (other->account && other->identity.pid == worker->parent && !other->is_live)
            return other->exit_status == 0;
    uint64_t kills = account_oom_kills(worker);
    return worker->is_worker && worker->rank < 0 && (!kills || kills == GS_UNLIMITED);
}

void accounts_add(struct digest *digest, const char *run)
{
    gs_runs_list(add_account, &(struct addition){digest, run});
    for (struct process *process = digest->processes; process; process = process->hh.next)
        if (process->account && !process->is_live && process->exit_status == GS_NOT_ENDED &&
            !was_dismissed(digest, process->account))
            note_kill(process);
}
