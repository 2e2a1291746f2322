#include "cudnn/legacy/lists.h"

#include "cudnn/last_error.h"
#include "cudnn/legacy/promotions.h"
#include "cudnn/legacy/sizing.h"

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
        entry->memory = gs_min(entry->memory, gs_problem_tell_entry(problem, entry).bytes);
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
        gs_conv_result whole = *entry;
        whole.memory = problem->whole;
        struct gs_told_size told = gs_problem_tell_entry(problem, &whole);
        entry->time *= (float)gs_conv_batch(&problem->geometry) / (float)samples;
        entry->memory = told.bytes;
        if (told.items && told.bytes <= lister->buffers.workspace_bytes)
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
    return true; /* the list was too short to say */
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
            !gs_workspace_may_be_cut(GS_FOR_LEGACY_CONVOLUTION, problem.whole) ||
            !was_left_out(&problem, lister, entries))
            continue;
        struct gs_told_size told = gs_problem_tell(&problem);
        if (told.items && told.bytes <= lister->buffers.workspace_bytes)
            time_slice(&problem, told.items, lister, entries);
    }
}

/* The entry holds its told size. */
static enum gs_fit fit_of(const struct gs_conv_problem *problem, const gs_conv_result *entry)
{
    if (entry->status != CUDNN_STATUS_SUCCESS)
        return GS_UNUSABLE;
    return gs_problem_is_oversized(problem, entry) ? GS_OVERSIZED : GS_FITS;
}

/*
 * A new first choice is announced at once. Any other promotion matters only to a caller that skips
 * entries, so it is announced if that algorithm is run.
 */
static void report_promotion(struct gs_call *call, const struct gs_conv_problem *problem,
                             const gs_conv_result *was, const gs_conv_result *is, bool is_first)
{
    const struct gs_conv_geometry *geometry = &problem->geometry;
    unsigned original = gs_conv_entry_notes(geometry, was);
    unsigned substitute = gs_conv_entry_notes(geometry, is);
    struct gs_conv_promotion promotion = {
        true,
        was->algo,
        {was->memory, is->algo, .slicing.workspace = is->memory,
         .is_less_exact = gs_conv_fidelity(geometry, original, substitute) == GS_UNFAITHFUL,
         .loses_tensor_cores = gs_loses_tensor_cores(original, substitute)}};
    if (is_first)
        gs_conv_report_promotion(call, geometry, false, &promotion);
    else
        gs_promotion_remember(geometry, &promotion);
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
    unsigned first_notes = gs_conv_entry_notes(geometry, first);
    struct gs_candidate candidates[GS_CONV_MOST_RESULTS];
    for (int i = 0; i < entries->count; i++) {
        unsigned notes = gs_conv_entry_notes(geometry, &entries->at[i]);
        candidates[i] =
            (struct gs_candidate){fit_of(problem, &entries->at[i]),
                                  gs_conv_fidelity(geometry, first_notes, notes), notes};
    }
    bool cannot_run = candidates[place].fit == GS_OVERSIZED && gs_conv_cannot_run(first->memory);
    struct gs_ranking ranking = {candidates, entries->count, list->capacity,
                                 cannot_run, place,          gs_conv_is_auto()};
    int order[GS_CONV_MOST_RESULTS] = {0};
    gs_conv_rank(&ranking, order);

    *list->count = entries->count < list->capacity ? entries->count : list->capacity;
    for (int i = 0; i < *list->count; i++) {
        list->results[i] = entries->at[order[i]];
        int overtaken = gs_conv_overtaken(&ranking, order, i);
        if (overtaken >= 0 && (i == place || list->results[i].algo != list->results[place].algo))
            report_promotion(call, problem, &entries->at[overtaken], &list->results[i], i == place);
    }
}

static bool holds_oversized(const struct gs_conv_problem *problem, const struct entries *entries)
{
    for (int i = 0; i < entries->count; i++)
        if (fit_of(problem, &entries->at[i]) == GS_OVERSIZED)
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
    if (entries.count == list->capacity && holds_oversized(&problem, &entries))
        lengthen(&problem, lister, &entries);
    if (lister->way != GS_BY_HEURISTICS)
        add_sliced_algorithms(problem, lister, &entries);
    gs_call_forget_nested(call);
    deliver(call, &problem, &entries, list);
}

/* A caller takes the first entry that can run, or the first of those that is deterministic. */
static bool choice_may_be_cut(const struct gs_conv_list *list)
{
    bool is_first = true;
    for (const gs_conv_result *entry = list->results; entry < list->results + *list->count;
         entry++) {
        bool is_deterministic = entry->determinism == CUDNN_DETERMINISTIC;
        if (entry->status != CUDNN_STATUS_SUCCESS || !(is_first || is_deterministic))
            continue;
        if (gs_workspace_may_be_cut(GS_FOR_LEGACY_CONVOLUTION, entry->memory))
            return true;
        gs_conv_note_unread(entry->memory);
        if (is_deterministic)
            return false;
        is_first = false;
    }
    return false;
}

/*
 * Under `auto` a list is the library's own unless memory is short. A trial has chosen among what
 * fits, so it needs help only if it found nothing, or was given a size that was told for slices.
 */
static bool must_revise(const struct gs_conv_lister *lister, const struct gs_conv_list *list)
{
    if (!gs_conv_is_auto())
        return gs_conv_may_rescue();
    bool found_nothing = *list->count > 0 && list->results[0].status != CUDNN_STATUS_SUCCESS;
    return gs_told_any_slices(GS_FOR_LEGACY_CONVOLUTION) ||
           (lister->way != GS_BY_HEURISTICS && found_nothing) || choice_may_be_cut(list);
}

int gs_conv_list(struct gs_call *call, const struct gs_conv *conv,
                 const struct gs_conv_lister *lister, const struct gs_conv_list *list)
{
    int status = ask(conv, lister, *list);
    if (status != CUDNN_STATUS_SUCCESS) {
        gs_conv_failed(call, status, conv, GS_NO_METHOD, GS_UNLIMITED);
        return status;
    }
    if (list->count && list->results && must_revise(lister, list)) {
        gs_cudnn_begin_probing(conv->library);
        revise(call, conv, lister, list);
        gs_cudnn_end_probing(conv->library);
    }
    /* A search runs out of memory on purpose, and says so in its results. */
    gs_call_forget_nested(call);
    return status;
}
