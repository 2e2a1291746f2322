/*
 * Puts a cause into sentences. The show_* functions add evidence: what the log shows, with its
 * numbers. The advise_* functions add the next thing to type. CAUSES in diagnosis.h names the pair
 * for each cause, and diagnose, at the end, calls them.
 *
 * Advice may be pasted into a shell, so text from the log never goes into it. What follows its last
 * colon is the command, which the HTML report sets as code.
 */
#include "diagnosis.h"

#include <inttypes.h>
#include <string.h>

#define RUN "gpushim run "
#define JOB " -- COMMAND"
#define NEARLY_FULL_PERCENT 85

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
        gs_text_add(&text, "; %s was free, and other processes and contexts held %s",
                    SIZE(memory->free), SIZE(held_by_others(memory)));
    say(&diagnosis->evidence, "%s.", text.data);
    if (memory->limit != GS_UNLIMITED && !diagnosis->process->only_observes)
        say(&diagnosis->evidence, "The limit of %s had %s left%s%s.", SIZE(memory->limit),
            SIZE(gs_sub_saturating(memory->limit, gs_group_used(memory))),
            memory->others ? ", with the rest of the group holding " : "",
            memory->others ? SIZE(memory->others) : "");
}

static void show_neighbours(struct diagnosis *diagnosis)
{
    show_memory(diagnosis);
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
    if (diagnosis->failure > process->failures)
        say(&diagnosis->evidence, "Before it, %s.", DESCRIBED(diagnosis->failure - 1));
    else if (earlier->count && earlier->time < diagnosis->failure->time)
        say(&diagnosis->evidence, "Earlier, and got over: %s.", DESCRIBED(earlier));
    const struct record *next = diagnosis->failure + 1;
    const struct record *end = process->failures + process->failure_count;
    for (const struct record *later = next; later < end; later++)
        if (later == next || later == end - 1)
            say(&diagnosis->evidence, "Then %s [%s].", DESCRIBED(later),
                cause_names[cause_of(process, later)]);
    for (size_t i = GS_COUNT(process->notices); i-- > 0;)
        if (process->notices[i].count)
            say(&diagnosis->evidence, "Notice: %s.", DESCRIBED(&process->notices[i]));
}

static void show_next_process(struct diagnosis *diagnosis)
{
    const struct process *second = diagnosis->process->hh.next;
    const struct record *failure = second ? process_first_failure(second) : NULL;
    if (!failure)
        return;
    bool is_elsewhere = strcmp(second->identity.host, diagnosis->process->identity.host) != 0;
    say(&diagnosis->evidence, "The next process to fail was %s, %.3f s later%s [%s].",
        PROCESS_NAME(second), (double)(failure->time - diagnosis->failure->time) / 1e6,
        is_elsewhere ? " by its own host's clock" : "", cause_names[cause_of(second, failure)]);
}

static void show_success(struct diagnosis *diagnosis, const struct digest *digest)
{
    say(&diagnosis->evidence, "The log covers %d process%s, until %s.", digest->process_count,
        digest->process_count == 1 ? "" : "es", time_text(digest->last_time).text);
    if (digest->probes)
        say(&diagnosis->evidence,
            "%" PRIu64 " routine failure%s, of kinds that healthy programs "
            "cause on purpose.",
            digest->probes, PLURAL(digest->probes));
    if (digest->processes && digest->processes->last_recovered.count)
        say(&diagnosis->evidence, "%s; the program went on.",
            DESCRIBED(&digest->processes->last_recovered));
}

/* A size as a setting takes it, rounded up. */
static struct gs_short_text setting_size(uint64_t bytes)
{
    struct gs_short_text size = {""};
    bool is_large = bytes > 8 * GS_GIB || (bytes && bytes % GS_GIB == 0);
    uint64_t units = gs_sub_saturating(bytes, 1) / (is_large ? GS_GIB : GS_MIB) + 1;
    gs_text_add(&TEXT_OVER(size.text), "%" PRIu64 "%c", units, is_large ? 'G' : 'M');
    return size;
}

static bool status_has(const struct diagnosis *diagnosis, const char *part)
{
    return strstr(diagnosis->failure->own.status_name, part) ||
           strstr(diagnosis->failure->driver.status_name, part);
}

static void advise_spilling(struct diagnosis *diagnosis)
{
    const struct record *failure = diagnosis->failure;
    uint64_t bytes =
        gs_max(gs_mul_saturating(failure->driver.bytes, 2), gs_budget(&failure->memory) / 2);
    if (diagnosis->card && diagnosis->card->is_integrated)
        return;
    if (failure->driver.bytes && failure->memory.total && bytes < 1024 * GS_GIB)
        say(&diagnosis->advice, "Or finish slowly, in host memory: " RUN "--spill %s" JOB,
            setting_size(gs_round_up(bytes, GS_GIB)).text);
}

static void advise_reserve(struct diagnosis *diagnosis)
{
    const struct gs_memory *memory = &diagnosis->failure->memory;
    uint64_t budget = gs_min(diagnosis->card_total, memory->limit);
    uint64_t wanted = gs_max(gs_mul_saturating(memory->reserve, 2), gs_min(budget / 4, 2 * GS_GIB));
    if (diagnosis->process->only_observes)
        say(&diagnosis->advice, "mode=observe kept gpushim from holding memory back for the "
                                "libraries. Let it: " RUN "--mode on" JOB);
    else
        say(&diagnosis->advice,
            "If the framework takes a pool at its start, leave more outside it: " RUN
            "--reserve %s" JOB,
            setting_size(gs_min(wanted, budget / 2)).text);
}

static void advise_on_limit(struct diagnosis *diagnosis)
{
    const struct gs_memory *memory = &diagnosis->failure->memory;
    uint64_t needed = gs_add_saturating(gs_group_used(memory), diagnosis->failure->driver.bytes);
    if (needed <= memory->total)
        say(&diagnosis->advice,
            "Use a smaller batch, or raise the limit to at least what this "
            "request needed: " RUN "--limit %s" JOB,
            setting_size(needed).text);
    else
        say(&diagnosis->advice, "Use a smaller batch or model; a higher limit alone will not do.");
    if (memory->others)
        say(&diagnosis->advice, "Or wait for the group to free memory: " RUN "--wait 30m" JOB);
    advise_spilling(diagnosis);
}

static void advise_on_full_card(struct diagnosis *diagnosis)
{
    say(&diagnosis->advice, "Use a smaller batch or model, or a larger card.");
    advise_spilling(diagnosis);
    if (!diagnosis->failure->driver.bytes)
        advise_reserve(diagnosis);
}

static void advise_on_neighbours(struct diagnosis *diagnosis)
{
    const struct record *failure = diagnosis->failure;
    uint64_t needed = gs_add_saturating(failure->memory.used, failure->driver.bytes);
    say(&diagnosis->advice, "See who holds it: nvidia-smi");
    say(&diagnosis->advice, "Wait for the memory: " RUN "--wait 30m%s%s" JOB,
        needed ? " --need " : "", needed ? setting_size(needed).text : "");
    say(&diagnosis->advice, "Or queue for a card of your own: " RUN "--gpus 1 --wait 2h" JOB);
}

static void advise_on_starvation(struct diagnosis *diagnosis)
{
    advise_reserve(diagnosis);
    if (diagnosis->failure->driver.refused_by == GS_REFUSED_BY_LIMIT)
        advise_on_limit(diagnosis);
    else
        say(&diagnosis->advice, "If the job's own data fills the card, use a smaller batch.");
}

static void advise_on_pool(struct diagnosis *diagnosis)
{
    const struct record *failure = diagnosis->failure;
    if (failure->was_held_back)
        say(&diagnosis->advice,
            "gpushim held part of the pool back for the libraries. Give the pool all of it: " RUN
            "--reserve 0" JOB);
    say(&diagnosis->advice, "Use a smaller batch or model, or a %s.",
        failure->memory.limit == GS_UNLIMITED ? "larger card" : "higher limit");
    if (!diagnosis->card || !diagnosis->card->is_integrated)
        say(&diagnosis->advice,
            "Or, unless the program sets its pool's size, finish slowly in host memory: " RUN
            "--spill %s" JOB,
            setting_size(gs_round_up(failure->memory.used + 1, GS_GIB)).text);
}

static void advise_on_poison(struct diagnosis *diagnosis)
{
    if (status_has(diagnosis, "_UNCORRECTABLE")) {
        say(&diagnosis->advice,
            "The card reported a hardware fault. Check it: nvidia-smi -q -d ECC");
        return;
    }
    if (diagnosis->percent_held >= NEARLY_FULL_PERCENT && status_has(diagnosis, "LAUNCH_FAILED")) {
        say(&diagnosis->advice, "The card was nearly full, which may have made the launch fail.");
        advise_reserve(diagnosis);
    }
    say(&diagnosis->advice, "The fault is in earlier work than the call that reported it. Find "
                            "that: CUDA_LAUNCH_BLOCKING=1 COMMAND, or compute-sanitizer COMMAND");
}

static void advise_on_mismatch(struct diagnosis *diagnosis)
{
    const struct library *library = unfit_for_card(diagnosis->process, diagnosis->failure);
    struct gs_text cure = GS_TEXT(256);
    if (library) {
        struct gs_release release = library_release(library);
        gs_describe_cure(&cure, &release, diagnosis->card->capability);
    } else {
        gs_text_add(&cure, "Install or compile a build that has code for this card");
    }
    say(&diagnosis->advice, "%s. Then check it: gpushim doctor" JOB, cure.data);
}

const char *advice_for_driver_status(const char *name)
{
    if (strstr(name, "STUB_LIBRARY"))
        return "That libcuda is the toolkit's stub. Take its folder, stubs, out of "
               "LD_LIBRARY_PATH.";
    if (strstr(name, "NO_DEVICE"))
        return "No card is visible. Check CUDA_VISIBLE_DEVICES, and that the job was given a GPU.";
    if (strstr(name, "DRIVER_MISMATCH"))
        return "libcuda and the kernel's module differ, as after an update. Reboot the machine.";
    return "Install NVIDIA's driver, or pass it into the container: docker run --gpus all";
}

static void advise_on_no_driver(struct diagnosis *diagnosis)
{
    say(&diagnosis->advice, "%s", advice_for_driver_status(diagnosis->failure->driver.status_name));
    say(&diagnosis->advice, "Then check it: gpushim doctor");
}

static void advise_on_argument(struct diagnosis *diagnosis)
{
    if (strcmp(diagnosis->failure->own.call, "cuInit") == 0)
        say(&diagnosis->advice,
            "gpushim refuses cuInit for a bad setting, or a group that it cannot join. The job's "
            "stderr says which. Check the settings: gpushim config");
    else
        say(&diagnosis->advice,
            "Check that call's sizes, types and handles. To rule gpushim out: " RUN
            "--mode observe" JOB);
}

static void advise_on_unknown(struct diagnosis *diagnosis)
{
    if (status_has(diagnosis, "CUDA_ERROR_NOT_INITIALIZED"))
        say(&diagnosis->advice, "A child that was forked after CUDA had started gets this status. "
                                "If this is one, start workers with spawn.");
    if (diagnosis->percent_held >= NEARLY_FULL_PERCENT) {
        say(&diagnosis->advice, "The card was nearly full, though no allocation was seen to fail.");
        advise_reserve(diagnosis);
    }
    say(&diagnosis->advice, "Check the installation: gpushim doctor" JOB);
    say(&diagnosis->advice, "Record the calls that lead up to it: " RUN "--trace on" JOB);
}

static void advise_on_success(struct diagnosis *diagnosis)
{
    say(&diagnosis->advice, "Nothing, if the job finished.");
}

static void advise_on_host_memory(struct diagnosis *diagnosis)
{
    say(&diagnosis->advice, "Pin less, with fewer loader workers or pin_memory=False. See what the "
                            "host or container has left: free -h");
}

static void advise_on_busy_card(struct diagnosis *diagnosis)
{
    say(&diagnosis->advice, "Wait for it: " RUN "--wait 30m" JOB);
    say(&diagnosis->advice, "Or queue for whichever card is free: " RUN "--gpus 1 --wait 2h" JOB);
}

static void advise_on_old_driver(struct diagnosis *diagnosis)
{
    say(&diagnosis->advice, "Update the driver, or install a build for the CUDA version that it "
                            "supports. Then check it: gpushim doctor" JOB);
}

#define CAUSE_ROW(name, ...) {__VA_ARGS__},
static const struct {
    void (*show)(struct diagnosis *), (*advise)(struct diagnosis *);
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
    if (digest->recoveries)
        say(rescued, "The program or a library recovered from %" PRIu64 " failed call%s.",
            digest->recoveries, PLURAL(digest->recoveries));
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
    diagnosis->failure = digest->processes ? process_first_failure(digest->processes) : NULL;
    diagnosis->process = diagnosis->failure ? digest->processes : NULL;
    if (diagnosis->failure)
        diagnose_failure(diagnosis);
    else
        show_success(diagnosis, digest);
    diagnosis->name = cause_names[diagnosis->cause];
    diagnosis->meaning = causes[diagnosis->cause].meaning;
    for (size_t i = 0; i < GS_COUNT(digest->warnings) && digest->warnings[i].count; i++)
        if (strcmp(digest->warnings[i].first.kind, diagnosis->name) != 0)
            say(&diagnosis->evidence, "Warning: %s.", digest->warnings[i].first.text);
    if (digest->has_several_runs)
        say(&diagnosis->evidence, "These logs hold several runs, which were read as one.");
    if (digest->dropped)
        say(&diagnosis->evidence, "The log was full, and older records were dropped from it.");
    causes[diagnosis->cause].advise(diagnosis);
    list_rescues(&diagnosis->rescued, digest);
}
