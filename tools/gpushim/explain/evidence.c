/* What the log shows, with its numbers. */
#include "diagnosis.h"

#include <inttypes.h>
#include <string.h>

#define SIZE(bytes) gs_readable_size(bytes).text
#define MOST_LATER_FAILURES 2

static struct gs_text describe(struct gs_text text, const struct record *record)
{
    record_describe(record, &text);
    if (record->count > 1)
        gs_text_add(&text, ", %" PRIu64 " times", record->count);
    return text;
}
#define DESCRIBED(record) describe(GS_TEXT(512), record).data

static void tell_failure(struct diagnosis *diagnosis)
{
    const struct record *failure = diagnosis->failure;
    const struct outcome *inner = &failure->driver;
    struct gs_text who = GS_TEXT(256);
    process_describe(diagnosis->process, &who);
    if (*failure->caller && strcmp(failure->caller, diagnosis->process->program) != 0)
        gs_text_add(&who, ", called from %s", failure->caller);
    say(&diagnosis->evidence, "%s.", DESCRIBED(failure));
    say(&diagnosis->evidence, "In %s, at %s.", who.data, time_text(failure->time).text);
    if (!inner->status && diagnosis->cause != CAUSE_arch_mismatch && is_starved_library(failure))
        say(&diagnosis->evidence,
            "No allocation was seen to fail, but the card was nearly full, and "
            "the library loads its code where gpushim cannot see it.");
    if (strcmp(failure->api, "driver") == 0 || !inner->status)
        return;
    if (inner->refused_by)
        say(&diagnosis->evidence, "Inside it the %s refused an allocation of %s.",
            inner->refused_by == GS_REFUSED_BY_LIMIT ? "limit" : "card", SIZE(inner->bytes));
    else
        say(&diagnosis->evidence, "Inside it %s failed: %s (%d).", inner->call, inner->status_name,
            inner->status);
}

static void tell_memory(struct diagnosis *diagnosis)
{
    const struct gs_memory *memory = &diagnosis->failure->memory;
    const struct card *card = inventory_card(&diagnosis->process->inventory, memory->device);
    if (!diagnosis->failure->has_used)
        return;
    struct gs_text text = GS_TEXT(400);
    gs_text_add(&text, "This process held %s", SIZE(memory->used));
    if (percent_held(diagnosis) >= 0)
        gs_text_add(&text, ", %d%% of device %d's %s", percent_held(diagnosis), memory->device,
                    SIZE(memory->total || !card ? memory->total : card->total));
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

static void tell_card_mismatch(struct diagnosis *diagnosis)
{
    const struct library *library = unfit_for_card(diagnosis->process, diagnosis->failure);
    const struct card *card =
        inventory_card(&diagnosis->process->inventory, diagnosis->failure->memory.device);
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

static void tell_driver(struct diagnosis *diagnosis)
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

static void tell_circumstances(struct diagnosis *diagnosis)
{
    switch (diagnosis->cause) {
    case CAUSE_arch_mismatch:
        tell_card_mismatch(diagnosis);
        break;
    case CAUSE_driver_missing:
    case CAUSE_driver_too_old:
        tell_driver(diagnosis);
        break;
    case CAUSE_bad_argument:
    case CAUSE_device_busy:
    case CAUSE_host_memory:
        break;
    default:
        tell_memory(diagnosis);
    }
    if (diagnosis->cause == CAUSE_other_process && !diagnosis->failure->has_used &&
        !diagnosis->process->lacked_its_need)
        say(&diagnosis->evidence, "It held nothing yet, and the card had no room for its context.");
    if (diagnosis->process->echoes)
        say(&diagnosis->evidence, "%" PRIu64 " later failure%s only the echo of a dead context.",
            diagnosis->process->echoes, diagnosis->process->echoes == 1 ? " is" : "s are");
}

/* The error that the user saw is often a later one. */
static void tell_neighbours(struct diagnosis *diagnosis)
{
    const struct process *process = diagnosis->process;
    const struct record *earlier = &process->last_recovered;
    if (diagnosis->failure > process->failures)
        say(&diagnosis->evidence, "Before it, %s.", DESCRIBED(diagnosis->failure - 1));
    else if (earlier->count && earlier->time < diagnosis->failure->time)
        say(&diagnosis->evidence, "Earlier, and got over: %s.", DESCRIBED(earlier));
    const struct record *next = diagnosis->failure + 1;
    const struct record *end = process->failures + process->failure_count;
    for (const struct record *later = next; later < end; later++)
        if (later == end - 1 || later - next < MOST_LATER_FAILURES - 1)
            say(&diagnosis->evidence, "Then %s [%s].", DESCRIBED(later),
                cause_name(cause_of(process, later)));
    for (size_t i = GS_COUNT(process->notices); i-- > 0;)
        if (process->notices[i].count)
            say(&diagnosis->evidence, "Notice: %s.", DESCRIBED(&process->notices[i]));
}

static void tell_other_processes(struct diagnosis *diagnosis)
{
    const struct process *second = diagnosis->process->hh.next;
    const struct record *failure = second ? process_first_failure(second) : NULL;
    if (!failure)
        return;
    struct gs_text who = GS_TEXT(256);
    process_describe(second, &who);
    bool is_elsewhere = strcmp(second->identity.host, diagnosis->process->identity.host) != 0;
    say(&diagnosis->evidence, "The next process to fail was %s, %.3f s later%s [%s].", who.data,
        (double)(failure->time - diagnosis->failure->time) / 1e6,
        is_elsewhere ? " by its own host's clock" : "", cause_name(cause_of(second, failure)));
}

static void tell_calm(struct diagnosis *diagnosis, const struct story *story)
{
    say(&diagnosis->evidence, "The log covers %d process%s, until %s.", story->process_count,
        story->process_count == 1 ? "" : "es", time_text(story->last_time).text);
    if (story->probes)
        say(&diagnosis->evidence,
            "%" PRIu64 " routine failure%s, of kinds that healthy programs "
            "cause on purpose.",
            story->probes, story->probes == 1 ? "" : "s");
    if (story->processes && story->processes->last_recovered.count)
        say(&diagnosis->evidence, "%s; the program went on.",
            DESCRIBED(&story->processes->last_recovered));
}

void gather_evidence(struct diagnosis *diagnosis, const struct story *story)
{
    if (diagnosis->failure) {
        tell_failure(diagnosis);
        tell_circumstances(diagnosis);
        tell_neighbours(diagnosis);
        tell_other_processes(diagnosis);
    } else {
        tell_calm(diagnosis, story);
    }
    for (size_t i = 0; i < GS_COUNT(story->warnings) && story->warnings[i].count; i++)
        if (strcmp(story->warnings[i].first.kind, cause_name(diagnosis->cause)) != 0)
            say(&diagnosis->evidence, "Warning: %s.", story->warnings[i].first.text);
    if (story->has_several_runs)
        say(&diagnosis->evidence, "These logs hold several runs, which were read as one.");
    if (story->dropped)
        say(&diagnosis->evidence, "The log was full, and older records were dropped from it.");
}
