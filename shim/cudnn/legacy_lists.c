#include "cudnn/legacy_lists.h"

#include "cudnn/last_error.h"
#include "cudnn/legacy_sizing.h"
#include "cudnn/report.h"

#include <string.h>

struct entries {
    int count;
    gs_conv_result at[GS_CONV_MOST_RESULTS];
};

static struct gs_conv_list list_into(struct entries *entries)
{
    return (struct gs_conv_list){GS_CONV_MOST_RESULTS, &entries->count, entries->at};
}

static int ask(const struct gs_conv *conv, const struct gs_conv_lister *lister,
               struct gs_conv_list list)
{
    if (lister->way == GS_BY_TRIAL_IN_BUFFERS)
        return gs_conv_time_algorithms(conv, &lister->buffers, &list);
    return lister->way == GS_BY_TRIAL ? gs_conv_find_algorithms(conv, &list)
                                      : gs_conv_rank_algorithms(conv, &list);
}

unsigned gs_conv_entry_notes(const struct gs_conv_geometry *geometry, const gs_conv_result *entry)
{
    return gs_conv_algorithm_notes(geometry, entry->algo, entry->mathType) |
           (entry->determinism == CUDNN_DETERMINISTIC ? 0 : GS_NOTE(NONDETERMINISTIC));
}

static void tell_sizes(const struct gs_conv_problem *problem, struct entries *entries)
{
    for (gs_conv_result *entry = entries->at; entry < entries->at + entries->count; entry++)
        if (gs_conv_may_pass_threshold(entry->memory))
            entry->memory = gs_min(entry->memory, gs_problem_tell_entry(problem, entry).workspace);
}

/* Keeps the list's order: successes first, by time. A failed entry of the algorithm goes. */
static void insert(struct entries *entries, const gs_conv_result *added)
{
    gs_conv_result merged[GS_CONV_MOST_RESULTS + 1];
    int count = 0, position = 0;
    for (const gs_conv_result *entry = entries->at; entry < entries->at + entries->count; entry++) {
        bool succeeded = entry->status == CUDNN_STATUS_SUCCESS;
        if (entry->algo == added->algo && succeeded && entry->mathType == added->mathType)
            return;
        if (entry->algo != added->algo || succeeded)
            merged[count++] = *entry;
        if (succeeded && entry->time <= added->time)
            position = count;
    }
    memmove(&merged[position + 1], &merged[position], (size_t)(count - position) * sizeof *merged);
    merged[position] = *added;
    entries->count = count < GS_CONV_MOST_RESULTS ? count + 1 : count;
    memcpy(entries->at, merged, (size_t)entries->count * sizeof *merged);
}

/* Times the problem's algorithm on one slice, and scales that time to the batch. */
static void time_slice(const struct gs_conv_problem *problem, uint64_t samples,
                       const struct gs_conv_lister *lister, struct entries *entries)
{
    struct gs_conv slice;
    struct entries timed;
    if (!gs_conv_slice(&problem->conv, &problem->geometry, samples, &slice) ||
        ask(&slice, lister, list_into(&timed)))
        timed.count = 0;
    gs_conv_release_slice(&slice);

    for (gs_conv_result *entry = timed.at; entry < timed.at + timed.count; entry++) {
        if (entry->algo != problem->algorithm)
            continue;
        struct gs_slicing told = gs_problem_tell_entry(problem, entry);
        entry->time *= (float)gs_conv_batch(&problem->geometry) / (float)samples;
        entry->memory = told.workspace;
        if (told.items && told.workspace <= lister->buffers.workspace_bytes)
            insert(entries, entry);
    }
}

static bool was_left_out(const struct gs_conv_problem *problem, const struct gs_conv_lister *lister,
                         const struct entries *entries)
{
    if (lister->way == GS_BY_TRIAL_IN_BUFFERS)
        return problem->whole > lister->buffers.workspace_bytes;
    for (const gs_conv_result *entry = entries->at; entry < entries->at + entries->count; entry++)
        if (entry->algo == problem->algorithm)
            return gs_cudnn_is_lack_of_memory(entry->status, false);
    /* The list was too short to say. Find needs room for tensors of its own, too. */
    return gs_conv_is_oversized(problem->whole, &(struct gs_conv_room){0});
}

/* A trial leaves out an algorithm whose whole workspace it lacks, although its slices would run. */
static void add_sliced_algorithms(struct gs_conv_problem problem,
                                  const struct gs_conv_lister *lister, struct entries *entries)
{
    static const int counts[] = {CUDNN_CONVOLUTION_FWD_ALGO_COUNT,
                                 CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT,
                                 CUDNN_CONVOLUTION_BWD_FILTER_ALGO_COUNT};
    for (int algorithm = 0; algorithm < counts[problem.conv.pass]; algorithm++) {
        if (!gs_problem_set_algorithm(&problem, algorithm) ||
            !gs_conv_may_pass_threshold(problem.whole) || !was_left_out(&problem, lister, entries))
            continue;
        struct gs_slicing told = gs_problem_tell(&problem);
        if (told.items && told.workspace <= lister->buffers.workspace_bytes)
            time_slice(&problem, told.items, lister, entries);
    }
}

static enum gs_fit fit_of(const gs_conv_result *entry, struct gs_conv_room *room)
{
    if (entry->status != CUDNN_STATUS_SUCCESS)
        return GS_UNUSABLE;
    return gs_conv_is_oversized(entry->memory, room) ? GS_OVERSIZED : GS_FITS;
}

static void report_displacement(struct gs_call *call, const struct gs_conv_problem *problem,
                                const gs_conv_result *was, const gs_conv_result *is,
                                enum gs_fidelity fidelity)
{
    struct gs_conv_facts facts = {&problem->geometry, was->algo, .workspace = GS_UNLIMITED};
    struct gs_conv_change change = {was->memory, is->algo, .slicing.workspace = is->memory,
                                    .is_less_exact = fidelity == GS_UNFAITHFUL};
    gs_conv_report_rescue(call, &facts, &change);
}

static int first_choice(const struct entries *entries)
{
    int place = 0;
    while (place + 1 < entries->count && entries->at[place].status != CUDNN_STATUS_SUCCESS)
        place++;
    return place;
}

static void deliver(struct gs_call *call, const struct gs_conv_problem *problem,
                    const struct entries *entries, const struct gs_conv_list *list)
{
    const struct gs_conv_geometry *geometry = &problem->geometry;
    int place = first_choice(entries);
    const gs_conv_result *first = &entries->at[place];
    struct gs_conv_room room = {0};
    struct gs_candidate candidates[GS_CONV_MOST_RESULTS];
    for (int i = 0; i < entries->count; i++)
        candidates[i] =
            (struct gs_candidate){fit_of(&entries->at[i], &room),
                                  gs_conv_fidelity(geometry, gs_conv_entry_notes(geometry, first),
                                                   gs_conv_entry_notes(geometry, &entries->at[i]))};
    bool cannot_run = gs_conv_exceeds_room(first->memory, &room);
    int order[GS_CONV_MOST_RESULTS] = {0};
    gs_conv_rank(
        &(struct gs_ranking){candidates, entries->count, list->capacity, cannot_run, place}, order);

    *list->count = entries->count < list->capacity ? entries->count : list->capacity;
    for (int i = 0; i < *list->count; i++)
        list->results[i] = entries->at[order[i]];
    if (place < *list->count && order[place] != place)
        report_displacement(call, problem, first, &entries->at[order[place]],
                            candidates[order[place]].fidelity);
}

static bool holds_oversized(const struct entries *entries)
{
    struct gs_conv_room room = {0};
    for (int i = 0; i < entries->count; i++)
        if (fit_of(&entries->at[i], &room) == GS_OVERSIZED)
            return true;
    return false;
}

/* What fits may lie beyond the few entries that the caller asked for. */
static void lengthen(const struct gs_conv_problem *problem, const struct gs_conv_lister *lister,
                     struct entries *entries)
{
    struct entries all;
    if (ask(&problem->conv, lister, list_into(&all)) != CUDNN_STATUS_SUCCESS ||
        all.count <= entries->count)
        return;
    tell_sizes(problem, &all);
    *entries = all;
}

static void revise(struct gs_call *call, const struct gs_conv *conv,
                   const struct gs_conv_lister *lister, const struct gs_conv_list *list)
{
    struct gs_conv_problem problem;
    struct entries entries = {.count = *list->count};
    if (entries.count < 1 || entries.count > GS_CONV_MOST_RESULTS ||
        !gs_problem_read(&problem, conv))
        return;
    memcpy(entries.at, list->results, (size_t)entries.count * sizeof *entries.at);
    tell_sizes(&problem, &entries);
    if (entries.count == list->capacity && holds_oversized(&entries))
        lengthen(&problem, lister, &entries);
    if (lister->way != GS_BY_HEURISTICS)
        add_sliced_algorithms(problem, lister, &entries);
    gs_call_forget_nested(call);
    deliver(call, &problem, &entries, list);
}

int gs_conv_list(struct gs_call *call, const struct gs_conv *conv,
                 const struct gs_conv_lister *lister, const struct gs_conv_list *list)
{
    int status = ask(conv, lister, *list);
    if (status != CUDNN_STATUS_SUCCESS) {
        gs_conv_failed(call, status, conv, GS_NO_METHOD, GS_UNLIMITED);
        return status;
    }
    if (gs_conv_may_rescue() && list->count && list->results) {
        gs_cudnn_begin_probing(conv->library);
        revise(call, conv, lister, list);
        gs_cudnn_end_probing(conv->library);
    }
    /* A search runs out of memory on purpose, and says so in its results. */
    gs_call_forget_nested(call);
    return status;
}
