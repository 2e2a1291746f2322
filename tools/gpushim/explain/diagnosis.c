/*
 * Puts a cause into sentences. The show_* functions add evidence: what the log shows, with its
 * numbers. CAUSES in diagnosis.h names the one for each cause, and diagnose, at the end, calls it.
 */
#include "diagnosis.h"

#include "../logs/accounts.h"
#include "base/proc.h"
#include "vendor/nvml.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#define CAUSE_NAME(name, ...) #name,
static const char *const cause_names[] = {CAUSES(CAUSE_NAME)};

static struct gs_text describe(struct gs_text text, const struct record *record)
{
    record_describe(record, &text);
    if (record->count > 1)
        gs_text_add(&text, ", %" PRIu64 " times", record->count);
    return text;
}
#define DESCRIBED(record) describe(GS_TEXT(512), record).data

static void show_failure(struct diagnosis *diagnosis)
{
    const struct record *failure = diagnosis->failure;
    const struct outcome *inner = &failure->driver;
    bool has_caller = *failure->caller && strcmp(failure->caller, diagnosis->process->program) != 0;
    const struct place *place = &diagnosis->circumstances.place;
    if (*place->file)
        say(&diagnosis->evidence, "At %s:%d, in %s.", place->file, place->line, place->function);
    if (diagnosis->cause != CAUSE_killed)
        say(&diagnosis->evidence, "%s.", DESCRIBED(failure));
    say(&diagnosis->evidence, "In %s%s, at %s.", PROCESS_NAME(diagnosis->process),
        has_caller ? FORMAT(", called from %s", failure->caller) : "",
        time_text(failure->time).text);
    if (!inner->status && diagnosis->cause != CAUSE_arch_mismatch && is_starved_library(failure))
        say(&diagnosis->evidence,
            "No allocation was seen to fail, but the card was nearly full, and "
            "the library loads its code where gpushim cannot see it.");
    if (is_of_driver(failure) || !inner->status)
        return;
    if (inner->refused_by)
        say(&diagnosis->evidence, "Inside it the %s refused an allocation of %s.",
            inner->refused_by == GS_REFUSED_BY_LIMIT ? "limit" : "card", SIZE(inner->bytes));
    else
        say(&diagnosis->evidence, "Inside it %s failed: %s (%d).", inner->call, inner->status_name,
            inner->status);
}

const char *holder_user(const struct holder *holder, struct gs_text *text)
{
    return holder->uid < 0 ? NULL : format_into(text, "%s", user_name((uid_t)holder->uid).text);
}

static const char *describe_relation(const struct holder *holder, struct gs_text *text)
{
    if (strcmp(holder->relation, "parent") == 0)
        return ", this job's own parent";
    if (strcmp(holder->relation, "orphan") == 0)
        return ", an orphan whose parent has gone";
    if (strcmp(holder->relation, "rank") != 0)
        return "";
    return holder->rank == NO_RANK ? ", another process of this job"
                                   : format_into(text, ", rank %d of this job", holder->rank);
}

static void show_holders(struct diagnosis *diagnosis)
{
    for (size_t i = 0; i < gs_min(diagnosis->circumstances.holder_count, 4); i++) {
        const struct holder *holder = &diagnosis->circumstances.holders[i];
        const char *user = holder_user(holder, &GS_TEXT(64));
        say(&diagnosis->evidence, "%s %s (pid %d%s%s)%s.",
            holder->bytes ? FORMAT("%s is held by", SIZE(holder->bytes)) : "The card is held by",
            *holder->program ? holder->program : "a process", holder->pid, user ? ", user " : "",
            user ? user : "", describe_relation(holder, &GS_TEXT(48)));
        if (holder->promised)
            say(&diagnosis->evidence,
                "It has not taken %s of that yet, but was promised it by its `need`.",
                SIZE(holder->promised));
    }
}

static void show_pattern(struct diagnosis *diagnosis)
{
    const struct circumstances *seen = &diagnosis->circumstances;
    const struct growth *growth = &diagnosis->growth;
    if (seen->has_figures)
        say(&diagnosis->evidence,
            "Of that, %s was live, %s was cached, and %s was outside the framework's allocator.",
            SIZE(seen->live), SIZE(seen->cached), SIZE(diagnosis->outside));
    if (diagnosis->pattern == PATTERN_leak)
        say(&diagnosis->evidence,
            "Live memory grew by %s each second, from %s, since %s: %.1f s before the failure.",
            SIZE(growth->each_second), SIZE(growth->from), time_text(growth->since).text,
            (double)(diagnosis->failure->time - growth->since) / 1e6);
    else if (diagnosis->pattern == PATTERN_growing_request)
        say(&diagnosis->evidence, "Its requests had grown one after another, up to this one of %s.",
            SIZE(requested_bytes(diagnosis)));
    else if (diagnosis->pattern == PATTERN_fragmentation)
        say(&diagnosis->evidence,
            "That is enough for the %s that it asked for, but no one piece was.",
            SIZE(requested_bytes(diagnosis)));
    const struct profile *profile = diagnosis->process->profile;
    if (profile && profile->line_count && *profile->lines->place.file)
        say(&diagnosis->evidence, "At the peak, %s:%d had made most: %s.",
            profile->lines->place.file, profile->lines->place.line, SIZE(profile->lines->bytes));
}

static void show_memory(struct diagnosis *diagnosis)
{
    const struct gs_memory *memory = &diagnosis->failure->memory;
    if (!diagnosis->failure->has_used)
        return;
    struct gs_text text = GS_TEXT(400);
    gs_text_add(&text, "This process held %s", SIZE(memory->used));
    if (diagnosis->percent_held >= 0)
        gs_text_add(&text, ", %d%% of device %d's %s", diagnosis->percent_held, memory->device,
                    SIZE(diagnosis->card_total));
    if (memory->total)
        gs_text_add(&text, "; %s was free, and %s held %s", SIZE(memory->free),
                    diagnosis->circumstances.holder_count || diagnosis->cause == CAUSE_other_process
                        ? "other processes and contexts"
                        : "contexts and code",
                    SIZE(held_by_others(memory)));
    say(&diagnosis->evidence, "%s.", text.data);
    show_pattern(diagnosis);
    show_holders(diagnosis);
    if (memory->limit != GS_UNLIMITED && !diagnosis->process->settings.only_observes)
        say(&diagnosis->evidence, "The limit of %s had %s left%s%s.", SIZE(memory->limit),
            SIZE(gs_sub_saturating(memory->limit, gs_group_used(memory))),
            memory->others ? ", with the rest of the group holding " : "",
            memory->others ? SIZE(memory->others) : "");
}

static void show_neighbours(struct diagnosis *diagnosis)
{
    show_memory(diagnosis);
    if (!diagnosis->failure->has_used)
        show_holders(diagnosis);
    if (!diagnosis->failure->has_used && !diagnosis->process->lacked_its_need)
        say(&diagnosis->evidence, "It held nothing yet, and the card had no room for its context.");
}

static void show_pool(struct diagnosis *diagnosis)
{
    const struct gs_memory *memory = &diagnosis->failure->memory;
    if (memory->limit == GS_UNLIMITED)
        say(&diagnosis->evidence, "The process held %s.", SIZE(memory->used));
    else
        say(&diagnosis->evidence, "The process held %s, under a limit of %s.", SIZE(memory->used),
            SIZE(memory->limit));
}

static void show_awaited_area(struct diagnosis *diagnosis, const struct process *process)
{
    if (process->account && process->account->awaited_area)
        say(&diagnosis->evidence,
            "Its last FFT plan needed a work area of %s, and was never given one. A single FFT "
            "cannot be "
            "split, and TensorFlow and older JAX refuse a work area over 4 GiB.",
            SIZE(process->account->awaited_area));
}

static void show_kill(struct diagnosis *diagnosis)
{
    uint64_t kills = account_oom_kills(diagnosis->process->account);
    if (kills && kills != GS_UNLIMITED)
        say(&diagnosis->evidence,
            "The host's memory ran out: since the job began, the kernel has killed %" PRIu64
            " of the processes in its cgroup for that.",
            kills);
    else
        say(&diagnosis->evidence,
            "It never came to an exit: a signal ended it, such as SIGKILL or an abort.%s",
            kills == GS_UNLIMITED ? "" : " Its cgroup counts no kill for lack of memory.");
    say(&diagnosis->evidence, "Its peak on the card was %s.", SIZE(diagnosis->process->peak));
    show_awaited_area(diagnosis, diagnosis->process);
}

static void show_mismatch(struct diagnosis *diagnosis)
{
    const struct library *library = unfit_for_card(diagnosis->process, diagnosis->failure);
    const struct gs_card *card = diagnosis->card;
    if (library && card) {
        struct gs_text text = GS_TEXT(256);
        struct gs_release release = library_release(library);
        gs_describe_verdict(&text, &release, card->capability);
        say(&diagnosis->evidence, "%s.", text.data);
        say(&diagnosis->evidence, "The library is %s, and the card is %s.", library->path,
            card->name);
    } else if (card) {
        say(&diagnosis->evidence, "The card is %s, of capability %d.%d.", card->name,
            card->capability / 10, card->capability % 10);
    }
    say(&diagnosis->evidence, "No allocation failed inside the call.");
}

static void show_driver(struct diagnosis *diagnosis)
{
    const struct inventory *inventory = &diagnosis->process->inventory;
    const struct library *driver = inventory_library(inventory, "driver");
    const struct library *library = unfit_for_driver(diagnosis->process, diagnosis->failure);
    if (!driver && inventory_library(inventory, diagnosis->failure->api))
        say(&diagnosis->evidence, "The process had not loaded the driver, libcuda.so.1.");
    else if (driver && driver->version)
        say(&diagnosis->evidence, "The driver %s supports CUDA %s.", driver->path,
            gs_cuda_name(driver->version).text);
    else if (driver)
        say(&diagnosis->evidence, "The driver was %s.", driver->path);
    if (!library)
        return;
    struct gs_release release = library_release(library);
    say(&diagnosis->evidence, "%s, at %s, needs CUDA %d.", gs_release_name(&release).text,
        library->path, gs_release_cuda(&release) / 1000);
}

/* The error that the user saw is often a later one, so the next and the last are shown too. */
static void show_other_failures(struct diagnosis *diagnosis)
{
    const struct process *process = diagnosis->process;
    const struct record *earlier = &process->last_recovered;
    if (process->echoes)
        say(&diagnosis->evidence, "%" PRIu64 " later failure%s only the echo of a dead context.",
            process->echoes, process->echoes == 1 ? " is" : "s are");
    const struct record *failure = diagnosis->failure, *before = NULL, *next = NULL, *last = NULL;
    for (const struct record *open = process->failures;
         open < process->failures + process->failure_count; open++) {
        if (open == failure ||
            (open->time == failure->time && open->own.status == failure->own.status &&
             strcmp(open->own.call, failure->own.call) == 0))
            continue;
        if (open->time <= failure->time)
            before = open;
        else
            *(next ? &last : &next) = open;
    }
    if (before)
        say(&diagnosis->evidence, "Before it, %s.", DESCRIBED(before));
    else if (earlier->count && earlier->time < failure->time)
        say(&diagnosis->evidence, "Earlier, and got over: %s.", DESCRIBED(earlier));
    for (const struct record *later = next; later; later = later == next ? last : NULL)
        say(&diagnosis->evidence, "Then %s [%s].", DESCRIBED(later),
            cause_names[cause_of(process, later)]);
    for (size_t i = GS_COUNT(process->notices); i-- > 0;)
        if (process->notices[i].count && diagnosis->pattern != PATTERN_leak)
            say(&diagnosis->evidence, "Notice: %s.", DESCRIBED(&process->notices[i]));
}

static void show_next_process(struct diagnosis *diagnosis)
{
    const struct process *second = diagnosis->process->hh.next;
    const struct record *failure = second ? process_fatal_failure(second) : NULL;
    if (!failure)
        return;
    bool is_elsewhere = strcmp(second->identity.host, diagnosis->process->identity.host) != 0;
    say(&diagnosis->evidence, "The next process to fail was %s, %.3f s later%s [%s].",
        PROCESS_NAME(second), (double)(failure->time - diagnosis->failure->time) / 1e6,
        is_elsewhere ? " by its own host's clock" : "", cause_names[cause_of(second, failure)]);
}

/* A program may look at the free memory and give up, with no call that fails. */
static void find_holders_now(struct diagnosis *diagnosis, const struct process *process)
{
    struct circumstances *found = &diagnosis->circumstances;
    bool has_nvml = gs_nvml_open();
    for (int device = 0; device < GS_MAX_DEVICES; device++) {
        const struct gs_run_device *card = &process->account->devices[device];
        struct gs_holder listed[GS_MOST_LISTED_HOLDERS];
        struct gs_holders_query query = {card->uuid, -1, .has_nvml = has_nvml};
        unsigned count = card->total ? gs_list_holders(&query, listed) : 0;
        for (const struct gs_holder *each = listed; each < listed + count; each++) {
            struct stat status;
            if (each->bytes < card->total / 8 || found->holder_count == GS_MOST_LISTED_HOLDERS ||
                stat(FORMAT("/proc/%ld", each->pid), &status) != 0 ||
                gs_stat_field(each->pid, GS_STAT_START_TIME) > process->account->start_ticks)
                continue;
            struct holder *holder = &found->holders[found->holder_count++];
            *holder =
                (struct holder){(int)each->pid, .uid = (int)status.st_uid, .bytes = each->bytes};
            make_printable(memcpy(holder->program, each->program, sizeof holder->program));
            gs_text_add(&TEXT_OVER(holder->relation), "%s",
                        gs_relation_to(process->identity.run, each->pid, &holder->rank));
        }
    }
    if (has_nvml)
        gs_nvml_close();
}

static void show_ending(struct diagnosis *diagnosis, const struct process *process)
{
    const struct gs_run *run = process->account;
    const char *ending =
        process->is_live ? "is still running"
        : process->exit_status == GS_NOT_ENDED
            ? run ? "ended by a signal, as a pool's worker does, and was last heard of"
                  : "was last heard of"
            : FORMAT("ended with status %d", process->exit_status);
    say(&diagnosis->evidence, "%s %s%s%s.", PROCESS_NAME(process), ending,
        process->is_live ? "" : ", at ",
        process->is_live ? "" : time_text(process->last_time).text);
    for (int device = 0; run && device < GS_MAX_DEVICES; device++)
        if (run->devices[device].peak && diagnosis->evidence.count < 6)
            say(&diagnosis->evidence, "Its peak on device %d was %s of %s%s%s%s.", device,
                SIZE(run->devices[device].peak), SIZE(run->devices[device].total),
                *run->pool ? ", as the pool of " : "", run->pool,
                run->pool_was_held_back ? ", which gpushim held back for the libraries" : "");
    if (!run && process->peak)
        say(&diagnosis->evidence, "Its peak was %s.", SIZE(process->peak));
    if (process->profile && process->profile->enough)
        say(&diagnosis->evidence, "By its profile, a limit of %s would do.",
            SIZE(process->profile->enough));
    if (run && *run->missing_library && process->exit_status == 0)
        say(&diagnosis->evidence, "It tried to load %s, and did without.", run->missing_library);
    if (!run || process->exit_status <= 0 || !gs_run_is_of_this_boot(run))
        return;
    show_awaited_area(diagnosis, process);
    find_holders_now(diagnosis, process);
    if (diagnosis->circumstances.holder_count)
        say(&diagnosis->evidence,
            "If it gave up on seeing how little memory was free, this is why:");
    show_holders(diagnosis);
}

static void show_success(struct diagnosis *diagnosis, const struct digest *digest)
{
    const struct process *shown = digest->processes;
    for (const struct process *each = shown; each; each = each->hh.next)
        if ((each->exit_status > 0) > (shown->exit_status > 0) ||
            ((each->exit_status > 0) == (shown->exit_status > 0) && each->peak > shown->peak))
            shown = each;
    if (!shown)
        return;
    diagnosis->peak = shown->peak;
    show_ending(diagnosis, shown);
    diagnosis->is_waiting = shown->is_live && *shown->awaits;
    if (diagnosis->is_waiting)
        say(&diagnosis->evidence, "It is %s.", shown->awaits);
    if (digest->process_count > 1)
        say(&diagnosis->evidence, "The job had %d processes that used CUDA.",
            digest->process_count);
    if (digest->probes)
        say(&diagnosis->evidence,
            "%" PRIu64 " routine failure%s, of kinds that healthy programs "
            "cause on purpose.",
            digest->probes, PLURAL(digest->probes));
    const struct record *outlived =
        shown->failure_count ? &shown->failures[shown->failure_count - 1] : &shown->last_recovered;
    if (outlived->count)
        say(&diagnosis->evidence, "%s; the program went on.", DESCRIBED(outlived));
}

/* True if the job may have ended of a failure whose record cannot be read. */
static bool show_lost_failures(struct diagnosis *diagnosis, const struct digest *digest)
{
    bool may_be_fatal = digest->damaged;
    if (digest->damaged)
        say(&diagnosis->evidence, "%" PRIu64 " record%s damaged, and may have been of a failure.",
            digest->damaged, digest->damaged == 1 ? " is" : "s are");
    for (const struct process *each = digest->processes; each; each = each->hh.next) {
        if (!each->failures_counted || each->failures_read)
            continue;
        say(&diagnosis->evidence,
            "%s had %" PRIu64 " failure%s, whose records are damaged, deleted or were not written.",
            PROCESS_NAME(each), each->failures_counted, PLURAL(each->failures_counted));
        return may_be_fatal || each->exit_status != 0 || *each->inventory.libraries->api;
    }
    return may_be_fatal;
}

#define CAUSE_ROW(name, show, adviser, meaning) {show, meaning},
static const struct {
    void (*show)(struct diagnosis *);
    const char *meaning;
} causes[] = {CAUSES(CAUSE_ROW)};

static void list_rescues(struct sentences *rescued, const struct digest *digest)
{
    for (size_t i = 0; i < GS_COUNT(digest->rescues) && digest->rescues[i].count; i++) {
        struct gs_text text = GS_TEXT(600);
        record_describe(&digest->rescues[i].first, &text);
        if (digest->rescues[i].count > 1)
            gs_text_add(&text, "; and %" PRIu64 " more of this kind", digest->rescues[i].count - 1);
        say(rescued, "%s.", text.data);
    }
    if (digest->spilled)
        say(rescued, "A process had up to %s spilled to host memory.", SIZE(digest->spilled));
    if (digest->recoveries &&
        !(digest->processes && digest->processes->python_ending == ENDED_OF_MEMORY))
        say(rescued, "The program or a library recovered from %" PRIu64 " failed call%s.",
            digest->recoveries, PLURAL(digest->recoveries));
}

/* They are those of the process's latest shortage, which another kind of failure has only a line
 * of. */
static void take_circumstances(struct diagnosis *diagnosis)
{
    const struct process *process = diagnosis->process;
    const struct record *failure = diagnosis->failure;
    struct circumstances *seen = &diagnosis->circumstances;
    switch (diagnosis->cause) {
    case CAUSE_limit_reached:
    case CAUSE_device_full:
    case CAUSE_other_process:
    case CAUSE_library_starved:
    case CAUSE_pool_exhausted:
    case CAUSE_device_busy:
        *seen = process->circumstances;
        break;
    default:
        if (process->python_ending != PYTHON_SAID_NOTHING)
            seen->place = process->circumstances.place;
    }
    diagnosis->peak = failure->has_used ? failure->peak : process->peak;
    diagnosis->outside =
        gs_sub_saturating(failure->memory.used, gs_add_saturating(seen->live, seen->cached));
}

static void diagnose_failure(struct diagnosis *diagnosis)
{
    const struct gs_memory *memory = &diagnosis->failure->memory;
    const struct gs_card *card = inventory_card(&diagnosis->process->inventory, memory->device);
    uint64_t total = memory->total || !card ? memory->total : card->total;
    diagnosis->card = card;
    diagnosis->card_total = total;
    if (total && diagnosis->failure->has_used)
        diagnosis->percent_held =
            (int)(100.0 * (double)gs_min(memory->used, total) / (double)total);
    diagnosis->cause = cause_of(diagnosis->process, diagnosis->failure);
    take_circumstances(diagnosis);
    find_pattern(diagnosis);
    show_failure(diagnosis);
    if (causes[diagnosis->cause].show)
        causes[diagnosis->cause].show(diagnosis);
    show_other_failures(diagnosis);
    show_next_process(diagnosis);
}

void diagnose(struct diagnosis *diagnosis, struct digest *digest)
{
    digest_sort(digest);
    *diagnosis = (struct diagnosis){.cause = CAUSE_none, .percent_held = -1};
    diagnosis->failure = digest->processes ? process_fatal_failure(digest->processes) : NULL;
    diagnosis->process = diagnosis->failure ? digest->processes : NULL;
    if (diagnosis->failure)
        diagnose_failure(diagnosis);
    else
        show_success(diagnosis, digest);
    if (show_lost_failures(diagnosis, digest) &&
        (diagnosis->cause == CAUSE_none || diagnosis->cause == CAUSE_killed)) {
        diagnosis->cause = CAUSE_unknown;
        diagnosis->failure = NULL;
    }
    diagnosis->name = cause_names[diagnosis->cause];
    diagnosis->meaning = causes[diagnosis->cause].meaning;
    for (size_t i = 0; i < GS_COUNT(digest->warnings) && digest->warnings[i].count; i++)
        if (strcmp(digest->warnings[i].first.kind, diagnosis->name) != 0)
            say(&diagnosis->evidence, "Warning: %s.", digest->warnings[i].first.text);
    if (digest->has_several_runs)
        say(&diagnosis->evidence, "These logs hold several runs, which were read as one.");
    if (digest->dropped)
        say(&diagnosis->evidence, "The log was full, and older records were dropped from it.");
    advise(diagnosis);
    list_rescues(&diagnosis->rescued, digest);
}
