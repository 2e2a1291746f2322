/*
 * NVML knows every process, but by pids that mean nothing inside a container. The rosters know
 * which are waiting, but only this user's processes under gpushim. So both are asked.
 */
#include "group/holders.h"

#include "base/lock.h"
#include "base/proc.h"
#include "group/roster.h"
#include "group/runs.h"
#include "settings/settings.h"
#include "vendor/nvml.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MOST_HOLDERS 512
#define MOST_NAMED 3

_Static_assert(sizeof((struct gs_holder){0}.program) == sizeof((struct gs_member){0}.program),
               "a name is copied whole");

struct census {
    const struct gs_holders_query *query;
    bool roster_is_of_device;
    struct gs_card_survey card;
    unsigned count;
    struct gs_holder holders[MOST_HOLDERS];
    unsigned stuck_count;
    long stuck[MOST_HOLDERS]; /* those that wait, on any device */
};

/* Of two that wait for each other one must give up. It is the newcomer, or the higher pid. */
static bool outwaits_us(const struct census *census, const struct gs_member *member)
{
    return member->is_waiting && (!census->query->is_waiting || member->pid <= getpid());
}

static bool is_stuck(const struct census *census, long pid)
{
    for (unsigned i = 0; i < census->stuck_count; i++)
        if (census->stuck[i] == pid)
            return true;
    return false;
}

static void add_member(const struct gs_member *member, int slot, void *context)
{
    struct census *census = context;
    bool is_in_group = strcmp(member->group, gs_settings()->group) == 0;
    bool is_us = is_in_group && member->pid == getpid() && slot == census->query->own_slot;
    bool is_holder = census->roster_is_of_device && (member->is_active || member->held) && !is_us &&
                     (is_in_group || !census->query->only_group);
    if (outwaits_us(census, member) && census->stuck_count < MOST_HOLDERS)
        census->stuck[census->stuck_count++] = member->pid;
    if (is_holder && census->count < MOST_HOLDERS) {
        struct gs_holder *holder = &census->holders[census->count++];
        *holder = (struct gs_holder){member->pid, .bytes = member->held};
        memcpy(holder->program, member->program, sizeof holder->program);
    }
}

static void add_roster(const char *path, void *context)
{
    struct census *census = context;
    struct gs_roster roster;
    if (!gs_roster_open(&roster, path, false))
        return;
    census->roster_is_of_device =
        gs_starts_with(gs_file_name(path), gs_uuid_text(&census->query->card).text);
    if (census->roster_is_of_device)
        gs_roster_lock(&roster, GS_WAIT_TO_READ_ROSTER_MS);
    gs_roster_read(&roster, add_member, census);
    gs_roster_close(&roster);
}

static void add_members(struct census *census)
{
    GS_PATH_TEXT(folder);
    gs_lock(GS_LOCK_ROSTER);
    if (gs_runtime_dir(&folder))
        gs_rosters_list(folder.data, add_roster, census);
    gs_unlock(GS_LOCK_ROSTER);
}

static struct gs_holder *holder_with(struct census *census, long pid)
{
    for (unsigned i = 0; i < census->count; i++)
        if (census->holders[i].pid == pid)
            return &census->holders[i];
    return NULL;
}

/* With a context we must be in NVML's list. Without one, those in the rosters must. */
static bool pids_agree(struct census *census)
{
    const struct gs_card_survey *card = &census->card;
    bool agree = !census->query->memory && !census->count;
    for (unsigned i = 0; i < card->process_count; i++)
        agree |= census->query->memory
                     ? card->processes[i].pid == getpid() && card->processes[i].bytes
                     : holder_with(census, card->processes[i].pid) != NULL;
    return agree;
}

static void add_card_processes(struct census *census)
{
    for (unsigned i = 0; i < census->card.process_count; i++) {
        const struct gs_card_process *process = &census->card.processes[i];
        struct gs_holder *holder = holder_with(census, process->pid);
        if (holder)
            holder->bytes = gs_max(holder->bytes, process->bytes);
        else if (process->pid != getpid() && census->count < MOST_HOLDERS)
            census->holders[census->count++] =
                (struct gs_holder){process->pid, .bytes = process->bytes};
    }
}

static void add_promise(const struct gs_promise *promise, void *context)
{
    struct census *census = context;
    struct gs_holder *holder = holder_with(census, promise->pid);
    if (!holder && census->count == MOST_HOLDERS)
        return;
    if (!holder)
        *(holder = &census->holders[census->count++]) = (struct gs_holder){.pid = promise->pid};
    memcpy(holder->program, promise->program, sizeof holder->program);
    holder->promised = gs_min(promise->bytes, GS_LARGEST_COUNT);
    holder->bytes += holder->promised;
}

/*
 * What is in use and nobody is known to hold. Our own context and code look just the same, so
 * unless NVML counts one more process, only a large amount is taken for a stranger's.
 */
static uint64_t held_by_strangers(const struct census *census)
{
    const struct gs_memory *memory = census->query->memory;
    if (!memory)
        return 0;
    uint64_t overhead = gs_overhead(memory->total), known = memory->used + overhead;
    for (unsigned i = 0; i < census->count; i++)
        known += census->holders[i].bytes + overhead;
    uint64_t unknown = gs_sub_saturating(memory->total - memory->free, known);
    /* A list that is empty lacks even us, as in some containers, and tells nothing. */
    bool is_there = census->card.process_count ? census->card.process_count > census->count + 1
                                               : unknown > gs_min(3 * overhead, 2 * GS_GIB);
    return is_there ? unknown : 0;
}

static int larger_first(const void *first, const void *second)
{
    const struct gs_holder *a = first, *b = second;
    return (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

static void name_largest(struct census *census, struct gs_holders *holders)
{
    struct gs_text names = {.data = holders->names, .capacity = sizeof holders->names};
    for (unsigned i = 0; i < census->count && i < MOST_NAMED; i++) {
        const struct gs_holder *holder = &census->holders[i];
        gs_text_add(&names, "%s", i ? ", " : "");
        gs_describe_process(&names, holder->pid, *holder->program ? holder->program : NULL);
        if (holder->bytes)
            gs_text_add(&names, " with %s%s", gs_readable_size(holder->bytes).text,
                        holder->promised ? " taken or promised" : "");
    }
    if (census->count > MOST_NAMED)
        gs_text_add(&names, " and %u more", census->count - MOST_NAMED);
    else if (!census->count)
        gs_text_add(&names, "a process that cannot be named from here");
}

/* NULL if the host has no memory for it. The largest holder comes first. */
static struct census *take_census(const struct gs_holders_query *query, bool *has_all_processes)
{
    struct census *census = calloc(1, sizeof *census);
    if (!census)
        return NULL;
    census->query = query;
    add_members(census);
    *has_all_processes = !query->only_group && query->has_nvml &&
                         gs_nvml_survey(&query->card, &census->card) && pids_agree(census);
    if (*has_all_processes)
        add_card_processes(census);
    struct gs_promises_query promises = query->promises;
    promises.visit = add_promise;
    promises.context = census;
    if (promises.before && !query->only_group)
        gs_promises_read(&promises);
    qsort(census->holders, census->count, sizeof *census->holders, larger_first);
    return census;
}

unsigned gs_list_holders(const struct gs_holders_query *query,
                         struct gs_holder listed[GS_MOST_LISTED_HOLDERS])
{
    struct census *census = take_census(query, &(bool){0});
    unsigned count = census ? (unsigned)gs_min(census->count, GS_MOST_LISTED_HOLDERS) : 0;
    for (unsigned i = 0; i < count; i++) {
        char *program = (listed[i] = census->holders[i], listed[i].program);
        if (!*program)
            gs_read_about(listed[i].pid, "comm", program, sizeof listed->program);
        program[strcspn(program, "\n")] = '\0';
    }
    free(census);
    return count;
}

/* A daemon has init for its parent too, but leads its own group. */
static bool has_lost_its_parent(long pid, const struct gs_run *run)
{
    long parent = gs_stat_field(pid, GS_STAT_PARENT), group = gs_stat_field(pid, GS_STAT_GROUP);
    if (run && parent && parent != run->parent)
        return true;
    return parent == 1 && group > 1 && !gs_stat_field(group, GS_STAT_START_TIME);
}

const char *gs_relation_to(const char *job, long pid, int *rank)
{
    struct gs_run *run = malloc(sizeof *run);
    bool has_run = run && gs_run_of(pid, run);
    const char *relation = gs_is_ancestor(pid)                              ? "parent"
                           : has_run && strcmp(run->job.text, job) == 0     ? "rank"
                           : has_lost_its_parent(pid, has_run ? run : NULL) ? "orphan"
                                                                            : "other";
    *rank = has_run ? run->rank : -1;
    free(run);
    return relation;
}

void gs_find_holders(const struct gs_holders_query *query, struct gs_holders *holders)
{
    *holders = (struct gs_holders){0};
    bool has_all_processes;
    struct census *census = take_census(query, &has_all_processes);
    if (!census)
        return;
    if (!query->only_group && !has_all_processes)
        holders->releasable = held_by_strangers(census);
    holders->count = census->count;
    for (unsigned i = 0; i < census->count; i++) {
        const struct gs_holder *holder = &census->holders[i];
        bool is_ancestor = gs_is_ancestor(holder->pid);
        holders->ancestors += is_ancestor;
        holders->held_by_ancestors += is_ancestor ? holder->bytes : 0;
        holders->releasable += is_ancestor || is_stuck(census, holder->pid) ? 0 : holder->bytes;
    }
    name_largest(census, holders);
    free(census);
}
