/*
 * A configuration can be filled only once, and cannot be copied. So the list is first read into
 * descriptors of our own and judged, and then read again with the caller's in the chosen places.
 */
#include "cudnn/backend_lists.h"

#include "cudnn/backend_plans.h"
#include "cudnn/backend_table.h"
#include "cudnn/last_error.h"
#include "cudnn/ranking.h"
#include "cudnn/sizing.h"

#include <stdlib.h>

/* A longer list keeps the library's order. */
#define LONGEST_LIST 512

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
    struct gs_conv_room room;
    struct source listed, fallback;
    int borrowed; /* its place in the fallback list, or -1 */
    int count;
    int first; /* the first choice: the first for which a plan can be made */
    struct gs_candidate candidates[LONGEST_LIST + 1];
    uint64_t sizes[LONGEST_LIST + 1]; /* as they would be told */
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

static uint64_t sliced_size(const struct listing *listing, void *config, uint64_t whole)
{
    struct gs_recipe recipe;
    gs_recipe_begin(&recipe, listing->build.library, &listing->noted.work);
    recipe.target = listing->target;
    uint64_t size = gs_recipe_read(&recipe, config, false)
                        ? gs_recipe_choose(&recipe, whole, GS_TO_COMPARE).workspace
                        : whole;
    gs_build_release(&recipe.fetched);
    return gs_min(size, whole);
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
    if (!gs_conv_is_oversized(*size, &listing->room))
        return GS_FITS;
    *size = sliced_size(listing, config, *size);
    return gs_conv_is_oversized(*size, &listing->room) ? GS_OVERSIZED : GS_FITS;
}

static bool read_engine(const struct listing *listing, void *config, struct gs_engine *engine)
{
    struct gs_build build = {.library = listing->build.library};
    gs_build_read_engine(&build,
                         gs_build_fetch(&build, config, CUDNN_ATTR_ENGINECFG_ENGINE,
                                        CUDNN_BACKEND_ENGINE_DESCRIPTOR),
                         engine);
    bool is_read = !build.status;
    gs_build_release(&build);
    return is_read;
}

static enum gs_fidelity fidelity_of(const struct listing *listing, void *config)
{
    struct gs_engine first, other;
    if (!read_engine(listing, listing->listed.configs[listing->first], &first) ||
        !read_engine(listing, config, &other))
        return GS_UNFAITHFUL;
    return gs_conv_fidelity(&listing->noted.work.operation.geometry, (unsigned)first.notes,
                            (unsigned)other.notes);
}

/* Makes it the next candidate. True if it could take the first one's place with no loss. */
static bool judge(struct listing *listing, void *config)
{
    struct gs_candidate *candidate = &listing->candidates[listing->count];
    candidate->fit = fit_of(listing, config, &listing->sizes[listing->count]);
    candidate->fidelity = must_displace(listing) && candidate->fit == GS_FITS
                              ? fidelity_of(listing, config)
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
    bool cannot_run = must_displace(listing) &&
                      gs_conv_exceeds_room(listing->sizes[listing->first], &listing->room);
    gs_conv_rank(&(struct gs_ranking){listing->candidates, listing->count, wanted, cannot_run,
                                      listing->first},
                 listing->order);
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

static void report_displacement(struct gs_call *call, const struct listing *listing,
                                void *new_first)
{
    struct gs_engine was = {.index = GS_NO_METHOD}, is = was;
    read_engine(listing, listing->listed.configs[listing->first], &was);
    read_engine(listing, new_first, &is);
    struct gs_conv_facts facts =
        gs_backend_facts(&listing->noted.work.operation.geometry, (int)was.index);
    int chosen = listing->order[listing->first];
    struct gs_conv_change change = {
        listing->sizes[listing->first], (int)is.index, .slicing.workspace = listing->sizes[chosen],
        .is_less_exact = listing->candidates[chosen].fidelity == GS_UNFAITHFUL};
    gs_call_forget_nested(call);
    gs_conv_report_rescue(call, &facts, &change);
}

static long reorder(struct gs_call *call, struct listing *listing, void **configs, long capacity)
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
    if (listing->order[listing->first] != listing->first)
        report_displacement(call, listing, configs[listing->first]);
    return wanted;
}

long gs_backend_list(struct gs_call *call, void *heuristics, void **configs, long capacity)
{
    struct listing *listing = calloc(1, sizeof *listing);
    long count = 0;
    if (listing && gs_table_read(heuristics, &listing->noted) &&
        listing->noted.type == CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR &&
        gs_descriptor_is_plain(&listing->noted)) {
        listing->build.library = call->library;
        listing->borrowed = -1;
        gs_cudnn_begin_probing(call->library);
        count = reorder(call, listing, configs, capacity);
        gs_build_release(&listing->build);
        gs_cudnn_end_probing(call->library);
        gs_call_forget_nested(call);
    }
    free(listing);
    return count;
}
