/*
 * Most failures in a log are harmless, because the program, a library or gpushim got over them.
 * This file finds those that were not.
 *
 * Records arrive one at a time in digest_add, and each goes to its process. A failure joins that
 * process's open failures. A later rescue, or a notice of recovery, closes the failures that it
 * resolves. ending.c then chooses among those that are still open.
 *
 * Everything here has a fixed bound: the processes, the open failures of each, and the kinds of
 * rescue and warning that are counted.
 */
#include "digest.h"

#include <err.h>
#include <string.h>

#define MOST_PROCESSES 1024

static int compare(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

/* A launcher kills the other ranks once one has failed, so a kill counts for less than a failure.
 */
static int weakness(const struct record *failure)
{
    return is_of_nvml(failure) ? 2 : strcmp(failure->kind, "killed") == 0;
}

static int by_importance(const struct process *a, const struct process *b)
{
    const struct record *x = process_fatal_failure(a), *y = process_fatal_failure(b);
    if (!x || !y)
        return x || y ? compare(!x, !y) : compare(b->last_time, a->last_time);
    return weakness(x) != weakness(y) ? compare(weakness(x), weakness(y))
                                      : compare(x->time, y->time);
}

void digest_sort(struct digest *digest)
{
    HASH_SORT(digest->processes, by_importance);
}

/* Keeps the first `count` in the table's order. */
static void keep_processes(struct digest *digest, size_t count)
{
    struct process *process = digest->processes;
    HASH_CLEAR(hh, digest->processes);
    for (struct process *next; process; process = next) {
        next = process->hh.next;
        if (HASH_COUNT(digest->processes) < count) {
            HASH_ADD(hh, digest->processes, identity, sizeof process->identity, process);
        } else {
            timeline_free(&process->timeline);
            free(process->usages.samples);
            free(process->held.samples);
            free(process->profile);
            free(process->account);
            free(process);
        }
    }
}

void digest_free(struct digest *digest)
{
    keep_processes(digest, 0);
}

/* When the table is full, the half that matters least is forgotten. */
static struct process *add_process(struct digest *digest, const struct identity *identity)
{
    if (HASH_COUNT(digest->processes) == MOST_PROCESSES) {
        digest_sort(digest);
        keep_processes(digest, MOST_PROCESSES / 2);
    }
    struct process *process = calloc(1, sizeof *process);
    if (!process)
        err(2, "cannot read the log");
    process->identity = *identity;
    process->rank = NO_RANK;
    process->exit_status = GS_NOT_ENDED;
    process->settings.reserve = GS_AUTO;
    process->circumstances.wanted_device = NO_DEVICE;
    process->number = ++digest->process_count;
    HASH_ADD(hh, digest->processes, identity, sizeof *identity, process);
    if (process->number == 1)
        memcpy(digest->first_run, identity->run, sizeof digest->first_run);
    digest->has_several_runs |= strcmp(digest->first_run, identity->run) != 0;
    return process;
}

struct process *digest_process(struct digest *digest, const struct identity *identity)
{
    struct process *process = NULL;
    HASH_FIND(hh, digest->processes, identity, sizeof *identity, process);
    return process ? process : add_process(digest, identity);
}

static struct process *process_of(struct digest *digest, const json_t *json)
{
    struct identity identity = {.pid = member_int(json, "pid", 0)};
    MEMBER_TEXT(identity.run, json, "run");
    MEMBER_TEXT(identity.host, json, "host");
    return digest_process(digest, &identity);
}

static bool is_same_request(const struct record *a, const struct record *b)
{
    return strcmp(a->own.call, b->own.call) == 0 && strcmp(a->brief, b->brief) == 0;
}

/* Drops one open failure. The latest refused allocation goes if there is one, because a recovery
 * would close it anyway. Otherwise the latest failure goes. */
static void make_room(struct process *process)
{
    struct record *last = &process->failures[--process->failure_count], *victim = last;
    while (victim > process->failures && !is_refused_allocation(victim))
        victim--;
    if (victim > process->failures)
        memmove(victim, victim + 1, (size_t)(last - victim) * sizeof *victim);
}

/* A record that only counts repeats has no figures, and takes those of the failure before it. */
static void take_figures(struct record *failure, const struct record *earlier)
{
    if (failure->has_used || !is_same_request(failure, earlier))
        return;
    uint64_t count = failure->count;
    int64_t time = failure->time;
    struct outcome own = failure->own;
    if (earlier->has_used && own.status == earlier->own.status) {
        *failure = *earlier;
        failure->count = count;
        failure->time = time;
        *failure->caller = '\0';
    }
}

/* A repeat takes the place of the earlier failure, since the figures that matter are the last. */
static void add_failure(struct process *process, const struct record *record)
{
    struct record failure = *record;
    take_figures(&failure, &process->last_recovered);
    process->worked_until = 0; /* what was read so far came before it, whatever the clock said */
    for (size_t i = 0; i < process->failure_count; i++) {
        struct record *open = &process->failures[i];
        if (open->is_sticky && failure.is_sticky) {
            process->echoes = gs_add_saturating(process->echoes, failure.count);
            return;
        }
        if (!is_same_request(open, &failure) || open->own.status != failure.own.status)
            continue;
        uint64_t count = gs_add_saturating(open->count, failure.count);
        if (!*failure.caller)
            failure = *open;
        failure.count = count;
        memmove(open, open + 1, (--process->failure_count - i) * sizeof *open);
        break;
    }
    if (process->failure_count == MOST_OPEN_FAILURES)
        make_room(process);
    process->failures[process->failure_count++] = failure;
    if (is_refused_allocation(&failure) && !asks_for_host_memory(&failure.own))
        process->last_refusal = failure;
}

/* Each rule says whether a later record resolves an open failure. */
typedef bool resolves(const struct record *later, const struct record *failure);

/* Memory resolves the refusals of the same thread. A record that only counts repeats has no caller,
 * and may have been written by any thread. */
static bool gives_memory(const struct record *later, const struct record *failure)
{
    return is_refused_allocation(failure) && (failure->tid == later->tid || !*failure->caller) &&
           asks_for_host_memory(&failure->own) == asks_for_host_memory(&later->own);
}

/* A framework's cache is the whole process's, so emptying it serves every thread. */
static bool frees_cache(const struct record *later, const struct record *failure)
{
    (void)later;
    return is_refused_allocation(failure) && !asks_for_host_memory(&failure->own);
}

static bool gives_device(const struct record *later, const struct record *failure)
{
    return makes_context(&failure->own) && failure->time < later->time;
}

/* The length of a brief without the algorithm or engine at its end. */
static size_t problem_length(const char *brief)
{
    const char *method = strstr(brief, " algorithm=");
    method = method ? method : strstr(brief, " engine=");
    return method ? (size_t)(method - brief) : strlen(brief);
}

/* A rescue resolves failures of the same call and shape, or of any shape if it names none. */
static bool solves_problem(const struct record *later, const struct record *failure)
{
    size_t length = problem_length(later->brief);
    return strcmp(later->own.call, failure->own.call) == 0 && !failure->is_sticky &&
           (!*later->brief || (length == problem_length(failure->brief) &&
                               memcmp(later->brief, failure->brief, length) == 0));
}

static bool resolves_library_shortage(const struct record *later, const struct record *failure)
{
    return is_starved_library(failure) && is_same_request(later, failure);
}

static void close_failures(struct digest *digest, struct process *process, resolves *is_closed,
                           const struct record *later)
{
    size_t kept = 0;
    for (size_t i = 0; i < process->failure_count; i++) {
        const struct record *failure = &process->failures[i];
        if (is_closed(later, failure)) {
            process->last_recovered = *failure;
            digest->recoveries = gs_add_saturating(digest->recoveries, failure->count);
        } else {
            process->failures[kept++] = *failure;
        }
    }
    process->failure_count = kept;
    struct record *refusal = &process->last_refusal;
    bool is_much_less = later->own.bytes && later->own.bytes < refusal->own.bytes / 2;
    if (refusal->count && is_closed(later, refusal) && !is_much_less)
        refusal->count = 0;
}

static void count_in(struct tally *tallies, size_t capacity, const struct record *record)
{
    for (struct tally *tally = tallies; tally < tallies + capacity; tally++) {
        if (!tally->count)
            tally->first = *record;
        if (strcmp(tally->first.kind, record->kind) == 0) {
            tally->count++;
            return;
        }
    }
}

static bool is_kind(const struct record *record, const char *kind)
{
    return strcmp(record->kind, kind) == 0;
}

static void add_rescue(struct digest *digest, struct process *process, const struct record *rescue)
{
    count_in(digest->rescues, GS_COUNT(digest->rescues), rescue);
    close_failures(digest, process, solves_problem, rescue);
    if (is_kind(rescue, "wait") && !rescue->own.bytes)
        close_failures(digest, process, gives_device, rescue);
    if (is_kind(rescue, "reclaim"))
        close_failures(digest, process, frees_cache, rescue);
    if (is_kind(rescue, "spill") || (is_kind(rescue, "wait") && rescue->own.bytes))
        close_failures(digest, process, gives_memory, rescue);
}

/* The refusal behind an error of Python's, with the figures of that moment; or the notice itself.
 */
static void note_raised(struct process *process, const struct record *notice)
{
    const struct record *failure = process->last_refusal.count ? &process->last_refusal : NULL;
    for (size_t i = 0; i < process->failure_count; i++)
        if (is_starved_library(&process->failures[i]) ||
            process->failures[i].driver.status == CUDA_ERROR_OUT_OF_MEMORY)
            failure = &process->failures[i];
    if (!failure && process->raised.count && !is_kind(notice, "out_of_memory"))
        return;
    process->raised = failure ? *failure : *notice;
    if (notice->memory.total && is_refused_allocation(&process->raised)) {
        process->raised.memory = notice->memory;
        process->raised.has_used = true;
    }
}

/* False for any other notice. */
static bool add_python_notice(struct process *process, const struct record *notice,
                              const json_t *json)
{
    if (is_kind(notice, "ended_of_error")) {
        process->python_ending = ENDED_OF_OTHER_ERROR;
        return true;
    }
    if (is_kind(notice, "ended_of_gpu_error"))
        process->python_ending = ENDED_OF_GPU_ERROR;
    else if (is_kind(notice, "ended_of_memory") || is_kind(notice, "pool_exhausted"))
        process->python_ending = ENDED_OF_MEMORY;
    else if (!is_kind(notice, "out_of_memory"))
        return false;
    circumstances_read_python(&process->circumstances, json);
    if (is_kind(notice, "pool_exhausted"))
        process->raised = *notice;
    else if (!is_kind(notice, "ended_of_gpu_error"))
        note_raised(process, notice);
    process->failures_read++;
    return true;
}

static void add_profile(struct process *process, const json_t *json)
{
    if (!process->profile && !(process->profile = malloc(sizeof *process->profile)))
        err(2, "cannot read the log");
    profile_read(process->profile, json);
}

static void add_notice(struct digest *digest, struct process *process, const struct record *notice)
{
    if (is_kind(notice, "recovered") && (!*notice->api || is_of_driver(notice))) {
        close_failures(digest, process, makes_context(&notice->own) ? gives_device : gives_memory,
                       notice);
    } else if (is_kind(notice, "recovered")) {
        uint64_t before = digest->recoveries;
        close_failures(digest, process, resolves_library_shortage, notice);
        digest->recoveries += digest->recoveries == before;
    } else if (is_kind(notice, "fresh_handle")) {
        close_failures(digest, process, is_same_request, notice);
    } else if (is_kind(notice, "driver_too_old") || is_kind(notice, "no_work_area")) {
        add_failure(process, notice);
    } else if (is_kind(notice, "library_missing")) {
        process->death = *notice;
    } else if (is_kind(notice, "arch_mismatch") || is_kind(notice, "unhooked") ||
               is_kind(notice, "unknown_location") || is_kind(notice, "wsl")) {
        count_in(digest->warnings, GS_COUNT(digest->warnings), notice);
    } else if (!is_kind(notice, "log_trimmed") && !is_kind(notice, "waiting") &&
               !is_kind(notice, "pool") && !is_kind(notice, "unspilled") &&
               !is_kind(notice, "asked_to_give_back")) {
        process->cannot_spill |= is_kind(notice, "not_spilled") && !strstr(notice->text, "bound");
        process->lacked_its_need |= is_kind(notice, "need_not_met");
        process->notices[1] = process->notices[0];
        process->notices[0] = *notice;
    }
}

static void widen(int64_t *first, int64_t *last, int64_t time)
{
    if (time && (!*first || time < *first))
        *first = time;
    if (time > *last)
        *last = time;
}

/* If a process takes more memory after it was refused a device, it has got another device. */
static void add_history(struct digest *digest, struct process *process, const json_t *history)
{
    for (size_t i = 0; i < json_array_size(history); i++) {
        struct sample sample;
        if (!sample_read(&sample, json_array_get(history, i)))
            continue;
        widen(&process->first_time, &process->last_time, sample.time);
        if (sample.peak > process->peak)
            close_failures(digest, process, gives_device, &(struct record){.time = sample.time});
        const struct usages *held = &process->held;
        if (sample.peak > (held->count ? held->samples[held->count - 1].least_live : 0) &&
            sample.time > process->worked_until)
            process->worked_until = sample.time;
        usages_add_held(&process->held, &sample);
        process->peak = gs_max(process->peak, sample.peak);
        if (digest->keeps_timelines)
            timeline_add_sample(&process->timeline, &sample);
    }
}

/* A setting that is absent, or that this release cannot read, is left at its default. */
static void add_start(struct process *process, const json_t *json)
{
    static const enum gs_setting_id wanted[] = {GS_SETTING_mode, GS_SETTING_wait, GS_SETTING_spill,
                                                GS_SETTING_reclaim, GS_SETTING_reserve};
    static struct gs_settings settings;
    MEMBER_TEXT(process->program, json, "program");
    for (size_t i = 0; i < GS_COUNT(wanted); i++) {
        const struct gs_setting *setting = &gs_setting_table[wanted[i]];
        char value[64];
        MEMBER_TEXT(value, json_object_get(json, "settings"), setting->name);
        if (!*value || !gs_settings_set(&settings, wanted[i], value, &GS_TEXT(1)))
            gs_settings_set(&settings, wanted[i], setting->fallback, &GS_TEXT(1));
    }
    process->settings = (struct job_settings){settings.mode == GS_MODE_OBSERVE, settings.wait,
                                              !settings.reclaim, settings.spill, settings.reserve};
}

/* The log may not show each thread's recovery, where there were many in a row. */
static void add_summary(struct digest *digest, struct process *process, const json_t *json)
{
    digest->spilled = gs_max(digest->spilled, member_size(json, "spilled"));
    process->exit_status = member_int(json, "exit_status", GS_NOT_ENDED);
    process->failures_counted = member_size(json, "failures");
    struct record refusal = process->last_refusal;
    if (member_int(json, "unrecovered", -1) == 0)
        close_failures(digest, process, frees_cache, &(struct record){0});
    process->last_refusal = refusal;
}

struct process *digest_add(struct digest *digest, const json_t *json, struct record *record)
{
    struct process *process = process_of(digest, json);
    record_read(record, json);
    record->time = record->time ? record->time : digest->last_time;
    process->rank = member_int(json, "rank", NO_RANK);
    widen(&process->first_time, &process->last_time, record->time);
    widen(&digest->first_time, &digest->last_time, record->time);
    inventory_read(&process->inventory, json);
    add_history(digest, process, json_object_get(json, "history"));
    if (digest->keeps_timelines)
        timeline_add_record(&process->timeline, record);

    usages_read(&process->usages, json);
    for (size_t i = 0; json_object_get(json, "usage") && i < process->usages.count; i++)
        widen(&process->first_time, &process->last_time, process->usages.samples[i].time);

    if (is_kind(record, "waiting"))
        gs_text_add(&TEXT_OVER(process->awaits), "%.255s", record->text);
    else if (gs_starts_with(record->kind, "wait"))
        *process->awaits = '\0';

    if (record_is(record, "start")) {
        add_start(process, json);
    } else if (record_is_real_failure(record)) {
        process->failures_read++;
        circumstances_read_failure(&process->circumstances, json);
        add_failure(process, record);
    } else if (record_is(record, "failure")) {
        digest->probes = gs_add_saturating(digest->probes, record->count);
    } else if (record_is(record, "rescue")) {
        add_rescue(digest, process, record);
    } else if (record_is(record, "summary")) {
        add_summary(digest, process, json);
    } else if (is_kind(record, "profile")) {
        add_profile(process, json);
    } else if (record_is(record, "notice") && !add_python_notice(process, record, json)) {
        add_notice(digest, process, record);
    }
    digest->dropped = gs_add_saturating(digest->dropped, member_size(json, "dropped"));
    return process;
}

void digest_take(const json_t *json, void *digest)
{
    struct record record;
    digest_add(digest, json, &record);
}

char *process_describe(const struct process *process, struct gs_text *text)
{
    gs_text_add(text, "%s (", *process->program ? process->program : "a process");
    if (process->rank != NO_RANK)
        gs_text_add(text, "rank %d, ", process->rank);
    return format_into(text, "pid %d on %s)", process->identity.pid, process->identity.host);
}
