/*
 * An engine configuration can be filled only once, and cannot be copied. So the list is read twice:
 *
 *   1. It is read into descriptors of our own. Each is measured, in slices if it is too large.
 *   2. If the first choice is oversized and no entry is as exact, one is sought in the fallback
 * list.
 *   3. cudnn/ranking orders them. If the program would see cuDNN's own order, nothing more is done.
 *   4. It is read again, with the program's descriptors in the places of the chosen entries.
 */
#include "cudnn/backend/lists.h"

#include "base/lock.h"
#include "cudnn/backend/plans.h"
#include "cudnn/last_error.h"
#include "frameworks/frameworks.h"

/* A longer list keeps cuDNN's order. */
#define LONGEST_LIST 512

/* The results of one heuristics descriptor, in descriptors of our own. */
struct results {
    void *heuristics;
    int count;
    void *configs[LONGEST_LIST];
    void *places[LONGEST_LIST]; /* the program's descriptors where they are to be filled, or NULL */
};

/* The candidates are the listed configurations, and then perhaps one of the fallback list. */
struct listing {
    struct gs_build build;
    const struct gs_noted_work *work;
    struct gs_workspace workspace;
    struct gs_target target;
    struct results listed, fallback;
    int from_fallback;         /* that candidate's place in the fallback list */
    struct gs_ranking ranking; /* its first choice is the first for which a plan can be made */
    struct gs_candidate candidates[LONGEST_LIST + 1];
    int order[LONGEST_LIST + 1];
};

/* Returns how many there are, or -1. With no array that is only an upper bound. */
static long get_results(struct gs_library *library, void *heuristics, long capacity, void **configs)
{
    long count = 0;
    int status =
        gs_real_cudnnBackendGetAttribute(library, heuristics, GS_ATTR(ENGINEHEUR_RESULTS),
                                         CUDNN_TYPE_BACKEND_DESCRIPTOR, capacity, &count, configs);
    return status == CUDNN_STATUS_SUCCESS && (!configs || count <= capacity) ? count : -1;
}

static bool read_results(struct gs_build *build, void *heuristics, struct results *results)
{
    long bound = heuristics ? get_results(build->library, heuristics, 0, NULL) : 0;
    if (bound < 1 || bound > LONGEST_LIST)
        return false;
    for (long i = 0; i < bound; i++)
        results->configs[i] = gs_build_create(build, GS_DESCRIPTOR(ENGINECFG));
    results->heuristics = heuristics;
    results->count =
        build->status ? 0 : (int)get_results(build->library, heuristics, bound, results->configs);
    return results->count > 0;
}

/* Turns a configuration's whole `size` into the one that would be reported. */
static enum gs_candidate_fit fit_of(const struct listing *listing, void *config, uint64_t *size)
{
    if (*size == GS_UNLIMITED)
        return GS_SIZE_UNKNOWN;
    struct gs_allowance allowance = gs_allowance_for(&listing->workspace, *size);
    if (*size <= allowance.most)
        return GS_FITS;
    struct gs_recipe *recipe =
        gs_recipe_create(listing->build.library, &listing->work->operation, listing->target);
    if (recipe && gs_recipe_read(recipe, config, false)) {
        struct gs_workspace workspace = gs_recipe_workspace(recipe);
        allowance = gs_allowance_for(&workspace, *size);
        *size = gs_recipe_choose(recipe, *size, allowance).workspace;
    }
    gs_recipe_destroy(recipe);
    return gs_conv_is_oversized(*size, allowance) ? GS_OVERSIZED : GS_FITS;
}

/* Fills the place after the last candidate. True if it fits and is as exact as the first. */
static bool judge(struct listing *listing, void *config)
{
    struct gs_candidate *candidate = &listing->candidates[listing->ranking.count];
    const struct gs_candidate *first = &listing->candidates[listing->ranking.first];
    struct gs_build build = {.library = listing->build.library};
    struct gs_engine engine = {0};
    gs_build_read_engine(&build, config, &engine);
    candidate->method = build.status ? GS_NO_METHOD : (int)engine.index;
    candidate->notes = build.status ? GS_UNKNOWN_NOTES : (unsigned)engine.notes;
    gs_build_release(&build);

    /* Behind a first choice that fits, a size is not worth the compilation of a plan. */
    bool is_worth_a_plan = candidate == first || first->fit == GS_OVERSIZED;
    candidate->workspace =
        gs_config_measure(build.library, config, is_worth_a_plan ? &listing->target : NULL);
    candidate->fit = fit_of(listing, config, &candidate->workspace);
    candidate->exactness =
        gs_conv_exactness(&listing->work->operation.geometry, first->notes, candidate->notes);
    return candidate->fit == GS_FITS && candidate->exactness == GS_AS_EXACT;
}

static void add_from_fallback(struct listing *listing)
{
    struct gs_build *build = &listing->build;
    void *heuristics =
        gs_build_fallback_heuristics(build, &listing->work->operation, &listing->target);
    bool is_read = read_results(build, heuristics, &listing->fallback);
    for (int i = 0; is_read && i < listing->fallback.count; i++)
        if (judge(listing, listing->fallback.configs[i])) {
            listing->from_fallback = i;
            listing->ranking.count++;
            break;
        }
    /* After a failure the list can still be reordered without it. */
    build->status = CUDNN_STATUS_SUCCESS;
}

static void judge_all(struct listing *listing)
{
    struct gs_ranking *ranking = &listing->ranking;
    bool has_substitute = false;
    for (; ranking->count < listing->listed.count; ranking->count++) {
        if (listing->candidates[ranking->first].fit == GS_SIZE_UNKNOWN)
            ranking->first = ranking->count;
        has_substitute |= judge(listing, listing->listed.configs[ranking->count]);
    }
    if (listing->candidates[ranking->first].fit == GS_OVERSIZED && !has_substitute &&
        !listing->work->is_fallback)
        add_from_fallback(listing);
}

static bool are_empty_configs(void *const *addresses, int count)
{
    bool are_empty = true;
    gs_lock(GS_LOCK_DESCRIPTORS);
    for (int i = 0; are_empty && i < count; i++) {
        const struct gs_descriptor *config = gs_descriptor_find(addresses[i]);
        are_empty = config && config->type == GS_DESCRIPTOR(ENGINECFG) && !config->is_finalized &&
                    !config->given;
    }
    gs_unlock(GS_LOCK_DESCRIPTORS);
    return are_empty;
}

static bool fill_from(struct gs_build *build, struct results *results)
{
    void **places = results->places;
    int count = results->count;
    while (count > 0 && !places[count - 1])
        count--;
    for (int i = 0; i < count; i++)
        if (!places[i])
            places[i] = gs_build_create(build, GS_DESCRIPTOR(ENGINECFG));
    return !count || (!build->status &&
                      get_results(build->library, results->heuristics, count, places) == count);
}

/* After a failure the program's descriptors are empty again, so that cuDNN can fill them. */
static bool fill(struct listing *listing, void **configs, int wanted)
{
    for (int i = 0; i < wanted; i++)
        if (listing->order[i] < listing->listed.count)
            listing->listed.places[listing->order[i]] = configs[i];
        else
            listing->fallback.places[listing->from_fallback] = configs[i];
    if (fill_from(&listing->build, &listing->fallback) &&
        fill_from(&listing->build, &listing->listed))
        return true;
    for (int i = 0; i < wanted; i++)
        gs_real_cudnnBackendInitialize(listing->build.library, configs[i]);
    return false;
}

/* Only the program knows which notes it accepts, so a change is announced when it makes a plan. */
static void store_substitutions(const struct listing *listing, void **configs, int wanted)
{
    for (int place = 0; place < wanted; place++) {
        struct gs_substitution substitution = gs_substitution_at(
            &listing->work->operation.geometry, &listing->ranking, listing->order, place);
        gs_lock(GS_LOCK_DESCRIPTORS);
        struct gs_descriptor *config = gs_descriptor_find(configs[place]);
        if (config)
            config->work.substitution = substitution;
        gs_unlock(GS_LOCK_DESCRIPTORS);
    }
}

static long reorder(struct listing *listing, void *heuristics, void **configs, long capacity)
{
    if (listing->work->has_device)
        listing->target.device = gs_build_fetch(
            &listing->build, heuristics, GS_ATTR(ENGINEHEUR_DEVICEPROP), GS_DESCRIPTOR(DEVICEPROP));
    if (!read_results(&listing->build, heuristics, &listing->listed))
        return 0;
    judge_all(listing);
    int wanted = capacity < listing->ranking.count ? (int)capacity : listing->ranking.count;
    listing->ranking.wanted = wanted;
    gs_conv_order_list(&listing->ranking, listing->order);
    bool is_reordered = false;
    for (int i = 0; i < wanted; i++)
        is_reordered |= listing->order[i] != i;
    if (!is_reordered || !are_empty_configs(configs, wanted) || !fill(listing, configs, wanted))
        return 0;
    gs_descriptor_fill(heuristics, GS_ATTR(ENGINEHEUR_RESULTS), configs, wanted);
    store_substitutions(listing, configs, wanted);
    return wanted;
}

GS_OWN_FRAME static long list(struct gs_call *call, const struct gs_descriptor *noted,
                              void **configs, long capacity)
{
    struct listing *listing = calloc(1, sizeof *listing);
    if (!listing)
        return 0;
    listing->build.library = call->library;
    listing->work = &noted->work;
    listing->workspace = gs_backend_workspace_of(call, noted);
    listing->target = gs_target_of(&noted->work);
    listing->ranking.candidates = listing->candidates;
    call->attempt.is_over = true;
    gs_cudnn_save_error_text(call->library);
    long count = reorder(listing, noted->self.address, configs, capacity);
    gs_build_release(&listing->build);
    gs_cudnn_restore_error_text(call->library);
    free(listing);
    return count;
}

long gs_backend_list(struct gs_call *call, void *heuristics, void **configs, long capacity)
{
    struct gs_descriptor noted;
    if (!gs_descriptor_read(heuristics, &noted) || noted.type != GS_DESCRIPTOR(ENGINEHEUR))
        return 0;
    const struct gs_framework *caller = gs_calling_framework();
    bool tries_in_turn = caller && caller->tries_methods_in_turn;
    if (tries_in_turn)
        gs_note_engine_list(noted.work.is_fallback);
    /* PyTorch goes down the list by itself, and finds each engine sliced once memory is short. */
    if ((tries_in_turn && gs_conv_is_auto()) || !gs_descriptor_is_plain(&noted))
        return 0;
    /* Under `auto`, a list is read only where some engine might need more than can be had. */
    uint64_t largest = gs_conv_is_auto()
                           ? gs_conv_plausible_workspace(&noted.work.operation.geometry)
                           : GS_UNLIMITED;
    if (!gs_workspace_may_be_cut(GS_FOR_BACKEND_CONVOLUTION, largest) ||
        !gs_backend_may_change_sizes())
        return 0;
    return list(call, &noted, configs, capacity);
}
