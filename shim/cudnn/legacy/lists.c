/*
 * The legacy calls that list algorithms: Get*Algorithm_v7, which uses heuristics, and Find* and
 * Find*Ex, which time them. cuDNN answers first. If memory is short, `revise` then works on a copy:
 *
 *   1. Each entry gets the size of its slices.
 *   2. If an entry is still oversized, the list is read again at full length.
 *   3. Algorithms that a benchmark left out for lack of memory are timed on one slice, and added.
 *   4. The entries that fit are moved ahead of those that do not, by cudnn/ranking.
 */
#include "cudnn/legacy/lists.h"

#include "base/lock.h"
#include "cudnn/last_error.h"

#include <stdlib.h>
#include <string.h>

/*
 * A new first choice is announced at once. An algorithm that was moved up further down the list
 * matters only to a caller that skips entries, so its announcement waits here until it runs. These
 * are log records to come, and no size depends on them. The latest 1024 are kept.
 */
static struct pending {
    uint64_t key;
    struct gs_substitution substitution;
} pending[1024];
static atomic_size_t pending_count;

/* The key leaves out the math type, which a caller changes between the list and the run. */
GS_OWN_FRAME static uint64_t key_of(const struct gs_conv_geometry *geometry, int algorithm)
{
    struct gs_conv_geometry key = *geometry;
    key.math_type = algorithm;
    return gs_hash(GS_HASH_SEED, &key, sizeof key);
}

static struct pending *find_pending(uint64_t key)
{
    for (size_t i = 0; i < pending_count && i < GS_COUNT(pending); i++)
        if (pending[i].key == key)
            return &pending[i];
    return NULL;
}

static void announce_later(const struct gs_conv_geometry *geometry,
                           struct gs_substitution substitution)
{
    uint64_t key = key_of(geometry, substitution.change.method);
    gs_lock(GS_LOCK_TOLD);
    if (!find_pending(key))
        pending[pending_count++ % GS_COUNT(pending)] = (struct pending){key, substitution};
    gs_unlock(GS_LOCK_TOLD);
}

bool gs_lists_have_substitutions(void)
{
    return pending_count != 0;
}

void gs_lists_announce(struct gs_call *call, const struct gs_conv_geometry *geometry, int algorithm)
{
    if (!pending_count)
        return;
    struct gs_substitution substitution = {0};
    gs_lock(GS_LOCK_TOLD);
    struct pending *entry = find_pending(key_of(geometry, algorithm));
    if (entry) {
        substitution = entry->substitution;
        entry->substitution.is_set = false;
    }
    gs_unlock(GS_LOCK_TOLD);
    gs_conv_log_substitution(call, geometry, false, &substitution);
}

/* The program's call. Only Find*Ex has data and a workspace. The others' size is SIZE_MAX. */
struct request {
    struct gs_conv conv;
    int capacity, *count;
    gs_conv_result *results;
    const void *first, *second;
    void *output, *workspace;
    size_t workspace_bytes;
};

struct entries {
    int count;
    gs_conv_result at[GS_CONV_MOST_RESULTS];
};

/* What `revise` works on. It is too large for the stack. */
struct revision {
    struct gs_conv_problem problem;
    struct entries entries;
    struct entries asked; /* cuDNN's answer to the latest call of our own */
    struct gs_candidate candidates[GS_CONV_MOST_RESULTS];
};

/* Makes the program's call, on its own descriptors or on those of a slice. */
static int ask(const struct request *request, const struct gs_conv *conv, int capacity, int *count,
               gs_conv_result *results)
{
    if (conv->function != GS_CONV_FIND_EX)
        return gs_conv_list(conv, conv->function, capacity, count, results);
    void *const *d = conv->descriptors;
    gs_type_cudnnFindConvolutionForwardAlgorithmEx *real = gs_real_function(conv->call);
    return real(conv->handle, d[0], request->first, d[1], request->second, conv->convolution, d[2],
                request->output, capacity, count, results, request->workspace,
                request->workspace_bytes);
}

static void report_sizes(const struct gs_conv_problem *problem, struct entries *entries)
{
    for (gs_conv_result *entry = entries->at; entry < entries->at + entries->count; entry++)
        entry->memory = gs_min(entry->memory, gs_problem_report_entry(problem, entry).bytes);
}

/* Keeps the list's order, which is successes first, by time. It drops the algorithm's failures. */
static void insert(struct entries *entries, const gs_conv_result *added)
{
    gs_conv_result *at = entries->at;
    for (int i = 0; i < entries->count; i++)
        if (at[i].algo == added->algo && at[i].status == CUDNN_STATUS_SUCCESS &&
            at[i].mathType == added->mathType)
            return;
    int count = 0, position = 0;
    for (int i = 0; i < entries->count; i++) {
        bool succeeded = at[i].status == CUDNN_STATUS_SUCCESS;
        if (at[i].algo != added->algo || succeeded)
            at[count++] = at[i];
        if (succeeded && at[i].time <= added->time)
            position = count;
    }
    /* A full list loses its last entry, which may be the new one. */
    entries->count = count < GS_CONV_MOST_RESULTS ? count + 1 : count;
    for (int i = entries->count - 1; i >= position; i--)
        at[i] = i > position ? at[i - 1] : *added;
}

/* Times the problem's algorithm on one slice, and scales that time to the batch. */
static void time_slice(const struct request *request, struct revision *revision, uint64_t samples)
{
    const struct gs_conv_problem *problem = &revision->problem;
    struct entries *timed = &revision->asked;
    struct gs_conv slice;
    if (!gs_problem_slice(problem, samples, &slice) ||
        ask(request, &slice, GS_CONV_MOST_RESULTS, &timed->count, timed->at))
        timed->count = 0;
    gs_conv_release_slice(&slice);

    for (gs_conv_result *entry = timed->at; entry < timed->at + timed->count; entry++) {
        if (entry->algo != problem->algorithm)
            continue;
        entry->memory = problem->whole;
        struct gs_reported_size size = gs_problem_report_entry(problem, entry);
        entry->time *= (float)gs_conv_batch(&problem->geometry) / (float)samples;
        entry->memory = size.bytes;
        if (size.items && size.bytes <= request->workspace_bytes)
            insert(&revision->entries, entry);
    }
}

static bool was_left_out(const struct request *request, const struct gs_conv_problem *problem,
                         const struct entries *entries)
{
    if (request->conv.function == GS_CONV_FIND_EX)
        return problem->whole > request->workspace_bytes;
    for (const gs_conv_result *entry = entries->at; entry < entries->at + entries->count; entry++)
        if (entry->algo == problem->algorithm)
            return gs_cudnn_names_memory(entry->status);
    return true; /* the list was too short to say */
}

/* A benchmark leaves out an algorithm whose whole workspace it lacks, even if slices fit. */
static void add_sliced_algorithms(const struct request *request, struct revision *revision)
{
    static const int counts[] = {CUDNN_CONVOLUTION_FWD_ALGO_COUNT,
                                 CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT,
                                 CUDNN_CONVOLUTION_BWD_FILTER_ALGO_COUNT};
    struct gs_conv_problem *problem = &revision->problem;
    for (int algorithm = 0; algorithm < counts[problem->conv.pass]; algorithm++) {
        if (!gs_problem_set_algorithm(problem, algorithm) ||
            !gs_workspace_may_be_cut(GS_FOR_LEGACY_CONVOLUTION, problem->whole) ||
            !was_left_out(request, problem, &revision->entries))
            continue;
        struct gs_reported_size size = gs_problem_report_size(problem);
        if (size.items && size.bytes <= request->workspace_bytes)
            time_slice(request, revision, size.items);
    }
}

/* Copies the entries to the program's array, with those that fit first. */
static void deliver(const struct request *request, struct revision *revision)
{
    const struct gs_conv_problem *problem = &revision->problem;
    const struct entries *entries = &revision->entries;
    const struct gs_conv_geometry *geometry = &problem->geometry;
    int first = 0;
    while (first + 1 < entries->count && entries->at[first].status != CUDNN_STATUS_SUCCESS)
        first++;
    unsigned first_notes = gs_conv_entry_notes(geometry, &entries->at[first]);
    struct gs_candidate *candidates = revision->candidates;
    for (int i = 0; i < entries->count; i++) {
        const gs_conv_result *entry = &entries->at[i];
        unsigned notes = gs_conv_entry_notes(geometry, entry);
        candidates[i] = (struct gs_candidate){gs_problem_entry_fit(problem, entry),
                                              gs_conv_exactness(geometry, first_notes, notes),
                                              notes, entry->algo, entry->memory};
    }
    struct gs_ranking ranking = {candidates, entries->count, request->capacity, .first = first};
    int order[GS_CONV_MOST_RESULTS] = {0};
    gs_conv_order_list(&ranking, order);

    *request->count = entries->count < request->capacity ? entries->count : request->capacity;
    for (int i = 0; i < *request->count; i++) {
        request->results[i] = entries->at[order[i]];
        struct gs_substitution substitution = gs_substitution_at(geometry, &ranking, order, i);
        if (i == first)
            gs_conv_log_substitution(request->conv.call, geometry, false, &substitution);
        else if (substitution.is_set && request->results[i].algo != request->results[first].algo)
            announce_later(geometry, substitution);
    }
}

static void revise(const struct request *request, struct revision *revision)
{
    struct gs_conv_problem *problem = &revision->problem;
    struct entries *entries = &revision->entries, *longer = &revision->asked;
    entries->count = *request->count;
    if (entries->count < 1 || entries->count > GS_CONV_MOST_RESULTS ||
        !gs_problem_read(problem, &request->conv))
        return;
    memcpy(entries->at, request->results, (size_t)entries->count * sizeof *entries->at);
    report_sizes(problem, entries);
    /* An algorithm that fits may lie beyond the few entries that the program asked for. */
    bool wants_more = false;
    for (int i = 0; entries->count == request->capacity && !wants_more && i < entries->count; i++)
        wants_more = gs_problem_entry_fit(problem, &entries->at[i]) == GS_OVERSIZED;
    if (wants_more &&
        !ask(request, &request->conv, GS_CONV_MOST_RESULTS, &longer->count, longer->at) &&
        longer->count > entries->count) {
        *entries = *longer;
        report_sizes(problem, entries);
    }
    if (request->conv.function != GS_CONV_GET_ALGORITHM_V7)
        add_sliced_algorithms(request, revision);
    deliver(request, revision);
}

/* A caller takes the first entry that can run, or the first of those that is deterministic. */
static bool choice_may_be_cut(const gs_conv_result *results, int count)
{
    bool is_first = true;
    for (const gs_conv_result *entry = results; entry < results + count; entry++) {
        bool is_deterministic = entry->determinism == CUDNN_DETERMINISTIC;
        if (entry->status != CUDNN_STATUS_SUCCESS || !(is_first || is_deterministic))
            continue;
        if (gs_workspace_may_be_cut(GS_FOR_LEGACY_CONVOLUTION, entry->memory))
            return true;
        gs_conv_remember_unread(entry->memory);
        if (is_deterministic)
            return false;
        is_first = false;
    }
    return false;
}

/*
 * Under `auto` a list is cuDNN's own unless memory is short. A benchmark has chosen among what
 * fits, so it needs help only if it found nothing, or if its workspace may be sized for slices.
 */
static bool must_revise(const struct request *request)
{
    if (!gs_conv_is_auto())
        return gs_conv_may_rescue();
    bool found_nothing = *request->count > 0 && request->results[0].status != CUDNN_STATUS_SUCCESS;
    return gs_told_any_slices(GS_FOR_LEGACY_CONVOLUTION) ||
           (request->conv.function != GS_CONV_GET_ALGORITHM_V7 && found_nothing) ||
           choice_may_be_cut(request->results, *request->count);
}

static int list_algorithms(const struct request *request)
{
    struct gs_call *call = request->conv.call;
    int status = GS_ATTEMPT(
        call, ask(request, &request->conv, request->capacity, request->count, request->results));
    if (status != CUDNN_STATUS_SUCCESS)
        return gs_conv_failed(&request->conv, status, GS_NO_METHOD, GS_UNLIMITED);
    /* A benchmark runs out of memory on purpose, and says so in its results. */
    call->attempt.nested_count = 0;
    if (!request->count || !request->results || !must_revise(request))
        return status;
    struct revision *revision = malloc(sizeof *revision);
    if (revision) {
        gs_cudnn_save_error_text(call->library);
        revise(request, revision);
        gs_cudnn_restore_error_text(call->library);
    }
    free(revision);
    return status;
}

int gs_hook_cudnnFindConvolutionForwardAlgorithm(struct gs_call *call, void *handle, void *first,
                                                 void *second, void *convolution, void *output,
                                                 int capacity, int *count, void *results)
{
    struct gs_conv conv = gs_conv_of(call, handle, first, second, convolution, output);
    return list_algorithms(
        &(struct request){conv, capacity, count, results, .workspace_bytes = SIZE_MAX});
}

GS_SAME_HOOK_BACKWARD(cudnnFindConvolution, Algorithm);
GS_SAME_HOOK(cudnnGetConvolutionForwardAlgorithm_v7, cudnnFindConvolutionForwardAlgorithm);
GS_SAME_HOOK_BACKWARD(cudnnGetConvolution, Algorithm_v7);

int gs_hook_cudnnFindConvolutionForwardAlgorithmEx(struct gs_call *call, void *handle,
                                                   void *first_descriptor, const void *first,
                                                   void *second_descriptor, const void *second,
                                                   void *convolution, void *output_descriptor,
                                                   void *output, int capacity, int *count,
                                                   void *results, void *workspace, size_t bytes)
{
    struct gs_conv conv = gs_conv_of(call, handle, first_descriptor, second_descriptor, convolution,
                                     output_descriptor);
    return list_algorithms(
        &(struct request){conv, capacity, count, results, first, second, output, workspace, bytes});
}

GS_SAME_HOOK_BACKWARD(cudnnFindConvolution, AlgorithmEx);
