/*
 * A configuration can be filled only once, and cannot be copied. So the list is first read into
 * descriptors of our own and judged, and then read again with the caller's in the chosen places.
 */
#include "cudnn/backend/lists.h"

#include "base/caller.h"
#include "cudnn/backend/plans.h"
#include "cudnn/backend/table.h"
#include "cudnn/last_error.h"
#include "cudnn/ranking.h"
#include "cudnn/sizing.h"
#include "frameworks/engine_search.h"

#include <stdlib.h>

/* A longer list keeps the library's order. */
#define LONGEST_LIST 512
#define UNREADABLE_NOTES UINT32_MAX

struct source {
    void *heuristics;
    int count;
    void *configs[LONGEST_LIST];
};

/* The candidates are the listed configurations, and then perhaps one of the fallback list. */
struct listing {
    struct gs_build build;
    struct gs_descriptor noted;
    struct gs_target target;
    struct source listed, fallback;
    int borrowed; /* its place in the fallback list, or -1 */
    int count;
    int first; /* the first choice: the first for which a plan can be made */
    struct gs_candidate candidates[LONGEST_LIST + 1];
    uint64_t sizes[LONGEST_LIST + 1]; /* as they would be told */
    int engines[LONGEST_LIST + 1];
    struct gs_ranking ranking;
    int order[LONGEST_LIST + 1];
};

/* Returns how many there are, or -1. With no array that is only an upper bound. */
static long get_results(struct gs_library *library, void *heuristics, long capacity, void **configs)
{
    long count = 0;
    int status =
        gs_real_cudnnBackendGetAttribute(library, heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                         CUDNN_TYPE_BACKEND_DESCRIPTOR, capacity, &count, configs);
    return status == CUDNN_STATUS_SUCCESS && (!configs || count <= capacity) ? count : -1;
}

static bool read_source(struct gs_build *build, void *heuristics, struct source *source)
{
    long bound = heuristics ? get_results(build->library, heuristics, 0, NULL) : 0;
    if (bound < 1 || bound > LONGEST_LIST)
        return false;
    for (long i = 0; i < bound; i++)
        source->configs[i] = gs_build_create(build, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    source->heuristics = heuristics;
    source->count =
        build->status ? 0 : (int)get_results(build->library, heuristics, bound, source->configs);
    return source->count > 0;
}

static struct gs_workspace workspace_of(const struct listing *listing)
{
    return gs_conv_workspace_of(GS_FOR_BACKEND_CONVOLUTION, listing->build.library->major,
                                &listing->noted.work.operation.geometry);
}

/* Makes `size` the one that would be told. False if even that is too large. */
static bool can_be_told(const struct listing *listing, void *config, uint64_t *size)
{
    struct gs_workspace workspace = workspace_of(listing);
    struct gs_allowance allowance = gs_allowance_for(&workspace, *size);
    if (*size <= allowance.most)
        return true;
    struct gs_recipe recipe;
    gs_recipe_begin(&recipe, listing->build.library, &listing->noted.work);
    recipe.target = listing->target;
    if (gs_recipe_read(&recipe, config, false)) {
        workspace = gs_recipe_workspace(&recipe);
        allowance = gs_allowance_for(&workspace, *size);
        *size = gs_recipe_choose(&recipe, *size, allowance).workspace;
    }
    gs_build_release(&recipe.fetched);
    return !gs_conv_is_oversized(*size, allowance);
}

static bool must_displace(const struct listing *listing)
{
    return listing->candidates[listing->first].fit == GS_OVERSIZED;
}

/* Measuring may take a plan, and so a compilation. Behind a first choice that fits, it is not worth
 * one. */
static uint64_t measure(const struct listing *listing, void *config)
{
    struct gs_library *library = listing->build.library;
    return listing->count == listing->first || must_displace(listing)
               ? gs_build_measure(library, config, &listing->target)
               : gs_config_measure(library, config);
}

static enum gs_fit fit_of(struct listing *listing, void *config, uint64_t *size)
{
    *size = measure(listing, config);
    if (*size == GS_UNLIMITED)
        return GS_SIZE_UNKNOWN;
    return can_be_told(listing, config, size) ? GS_FITS : GS_OVERSIZED;
}

/* An engine that cannot be read has every note, and so is as unfaithful as can be. */
static struct gs_engine engine_of(const struct listing *listing, void *config)
{
    struct gs_engine engine;
    struct gs_build build = {.library = listing->build.library};
    gs_build_read_engine(&build,
                         gs_build_fetch(&build, config, CUDNN_ATTR_ENGINECFG_ENGINE,
                                        CUDNN_BACKEND_ENGINE_DESCRIPTOR),
                         &engine);
    if (build.status)
        engine = (struct gs_engine){.index = GS_NO_METHOD, .notes = UNREADABLE_NOTES};
    gs_build_release(&build);
    return engine;
}

static enum gs_fidelity fidelity_of(const struct listing *listing, int original, int substitute)
{
    unsigned from = listing->candidates[original].notes, to = listing->candidates[substitute].notes;
    return from == UNREADABLE_NOTES
               ? GS_UNFAITHFUL
               : gs_conv_fidelity(&listing->noted.work.operation.geometry, from, to);
}

/* Makes it the next candidate. True if it could take the first one's place with no loss. */
static bool judge(struct listing *listing, void *config)
{
    int index = listing->count;
    struct gs_candidate *candidate = &listing->candidates[index];
    struct gs_engine engine = engine_of(listing, config);
    listing->engines[index] = (int)engine.index;
    candidate->notes = (unsigned)engine.notes;
    candidate->fit = fit_of(listing, config, &listing->sizes[index]);
    candidate->fidelity = must_displace(listing) && candidate->fit == GS_FITS
                              ? fidelity_of(listing, listing->first, index)
                              : GS_UNFAITHFUL;
    listing->count++;
    return candidate->fidelity == GS_FAITHFUL;
}

static void borrow(struct listing *listing)
{
    struct gs_build *build = &listing->build;
    void *graph = gs_build_graph(build, &listing->noted.work.operation, &listing->target);
    bool is_read = read_source(build, gs_build_fallback_heuristics(build, graph, &listing->target),
                               &listing->fallback);
    for (int i = 0; is_read && listing->borrowed < 0 && i < listing->fallback.count; i++)
        if (judge(listing, listing->fallback.configs[i]))
            listing->borrowed = i;
        else
            listing->count--;
    /* The list can still be reordered without it. */
    build->status = CUDNN_STATUS_SUCCESS;
}

static void judge_all(struct listing *listing)
{
    bool has_substitute = false;
    for (int i = 0; i < listing->listed.count; i++) {
        if (i > 0 && listing->candidates[listing->first].fit == GS_SIZE_UNKNOWN)
            listing->first = i;
        has_substitute |= judge(listing, listing->listed.configs[i]);
    }
    if (must_displace(listing) && !has_substitute && !listing->noted.work.is_fallback)
        borrow(listing);
}

/* False if the caller would see the library's own order. */
static bool rank(struct listing *listing, int wanted)
{
    bool cannot_run = must_displace(listing) && gs_conv_cannot_run(listing->sizes[listing->first]);
    listing->ranking = (struct gs_ranking){listing->candidates, listing->count, wanted,
                                           cannot_run,          listing->first, gs_conv_is_auto()};
    gs_conv_rank(&listing->ranking, listing->order);
    for (int i = 0; i < wanted; i++)
        if (listing->order[i] != i)
            return true;
    return false;
}

/* `places` holds the caller's descriptors where they are to be filled, and NULL elsewhere. */
static bool fill_from(struct gs_build *build, const struct source *source, void **places)
{
    int count = source->count;
    while (count > 0 && !places[count - 1])
        count--;
    for (int i = 0; i < count; i++)
        if (!places[i])
            places[i] = gs_build_create(build, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    return !count || (!build->status &&
                      get_results(build->library, source->heuristics, count, places) == count);
}

static bool fill(struct listing *listing, void **configs, int wanted)
{
    void *listed[LONGEST_LIST] = {0}, *fallback[LONGEST_LIST] = {0};
    for (int i = 0; i < wanted; i++)
        if (listing->order[i] < listing->listed.count)
            listed[listing->order[i]] = configs[i];
        else
            fallback[listing->borrowed] = configs[i];
    if (fill_from(&listing->build, &listing->fallback, fallback) &&
        fill_from(&listing->build, &listing->listed, listed))
        return true;
    for (int i = 0; i < wanted; i++)
        gs_real_cudnnBackendInitialize(listing->build.library, configs[i]);
    return false;
}

/* Only the caller knows which notes it accepts, so a change is announced when it makes a plan. */
static void note_promotions(const struct listing *listing, void **configs, int wanted)
{
    for (int place = 0; place < wanted; place++) {
        int is = listing->order[place];
        int was = gs_conv_overtaken(&listing->ranking, listing->order, place);
        if (was < 0)
            continue;
        struct gs_conv_change change = {
            listing->sizes[was], listing->engines[is], .slicing.workspace = listing->sizes[is],
            .is_less_exact = fidelity_of(listing, was, is) == GS_UNFAITHFUL,
            .loses_tensor_cores = gs_loses_tensor_cores(listing->candidates[was].notes,
                                                        listing->candidates[is].notes)};
        gs_table_promote(configs[place],
                         &(struct gs_conv_promotion){true, listing->engines[was], change});
    }
}

static long reorder(struct listing *listing, void **configs, long capacity)
{
    void *heuristics = listing->noted.self.address;
    listing->target = gs_target_of(&listing->noted.work);
    if (listing->noted.work.has_device)
        listing->target.device =
            gs_build_fetch(&listing->build, heuristics, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP,
                           CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR);
    if (!read_source(&listing->build, heuristics, &listing->listed))
        return 0;
    judge_all(listing);
    int wanted = capacity < listing->count ? (int)capacity : listing->count;
    if (!rank(listing, wanted) || !gs_table_are_empty_configs(configs, wanted) ||
        !fill(listing, configs, wanted))
        return 0;
    gs_table_fill(heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS, configs, wanted);
    note_promotions(listing, configs, wanted);
    return wanted;
}

/* Under `auto`, a list is read only where some engine might need more than can be had. */
static bool may_hold_oversized(const struct gs_conv_geometry *geometry)
{
    uint64_t largest = gs_conv_is_auto() ? gs_conv_plausible_workspace(geometry) : GS_UNLIMITED;
    return gs_workspace_may_be_cut(GS_FOR_BACKEND_CONVOLUTION, largest) &&
           gs_backend_may_change_sizes();
}

long gs_backend_list(struct gs_call *call, void *heuristics, void **configs, long capacity)
{
    struct gs_descriptor noted;
    if (!gs_table_read(heuristics, &noted) || noted.type != CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
        return 0;
    bool is_pytorch = gs_calling_framework() == GS_PYTORCH;
    if (is_pytorch)
        gs_search_note_list(noted.work.is_fallback);
    /* PyTorch goes down the list by itself, and finds each engine sliced once memory is short. */
    if ((is_pytorch && gs_conv_is_auto()) || !gs_descriptor_is_plain(&noted) ||
        !may_hold_oversized(&noted.work.operation.geometry))
        return 0;

    struct listing *listing = calloc(1, sizeof *listing);
    if (!listing)
        return 0;
    listing->noted = noted;
    listing->build.library = call->library;
    listing->borrowed = -1;
    gs_cudnn_begin_probing(call->library);
    long count = reorder(listing, configs, capacity);
    gs_build_release(&listing->build);
    gs_cudnn_end_probing(call->library);
    gs_call_forget_nested(call);
    free(listing);
    return count;
}
