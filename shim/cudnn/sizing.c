#include "cudnn/sizing.h"

#include "base/lock.h"
#include "memory/memory.h"

/*
 * A search costs dozens of cuDNN calls, and a legacy convolution is sliced anew each time that it
 * runs, so the latest results are cached. The cache only saves time: an entry may be overwritten at
 * any moment, and nothing relies on it. The sizes that a program may rely on are in slicing/told.
 */
#define CACHE_SLOTS 4093 /* a prime, so that every bit of the hash counts */

static struct cached {
    uint64_t key;
    struct gs_slicing slicing;
} cache[CACHE_SLOTS];

struct gs_workspace gs_conv_workspace_of(enum gs_workspace_use use, int major,
                                         const struct gs_conv_geometry *geometry)
{
    struct gs_conv_geometry sample = *geometry;
    sample.x.dims[0] = sample.y.dims[0] = 0;
    if (use == GS_FOR_BACKEND_CONVOLUTION)
        sample.math_type = 0; /* it follows from the engine */
    struct gs_workspace workspace = gs_workspace_here(use);
    workspace.shape = gs_hash(GS_HASH_SEED + (uint64_t)major, &sample, sizeof sample);
    workspace.batch = gs_conv_batch(geometry);
    bool reads_y = geometry->pass == GS_CONV_BACKWARD_DATA;
    workspace.input = gs_tensor_span_bytes(reads_y ? &geometry->y : &geometry->x);
    workspace.output = gs_tensor_span_bytes(reads_y ? &geometry->x : &geometry->y);
    return workspace;
}

/* Slices keep the tensors' own alignment, unless less alignment lets them need less workspace. */
static struct gs_slicing search(const struct gs_conv_sizing *sizing, uint64_t most, uint64_t bytes)
{
    struct gs_slice_search search = sizing->search;
    search.most = most;
    search.threshold = bytes;
    struct gs_slicing aligned = gs_find_slicing(&search);
    if (aligned.workspace <= bytes || !sizing->lesser_step || sizing->lesser_step == search.step)
        return aligned;
    search.step = sizing->lesser_step;
    struct gs_slicing finer = gs_find_slicing(&search);
    return finer.workspace < aligned.workspace ? finer : aligned;
}

struct gs_slicing gs_conv_search(const struct gs_conv_sizing *sizing, uint64_t most, uint64_t bytes)
{
    if (gs_conv_obstacle(sizing->geometry))
        return GS_UNSLICED;
    const struct gs_workspace *w = &sizing->workspace;
    uint64_t question[] = {w->use,   (uint64_t)w->device, w->shape, w->method,
                           w->batch, sizing->search.step, most,     bytes};
    uint64_t key = gs_hash(GS_HASH_SEED, question, sizeof question);
    gs_lock(GS_LOCK_TOLD);
    struct cached cached = cache[key % CACHE_SLOTS];
    gs_unlock(GS_LOCK_TOLD);
    if (cached.key == key && cached.slicing.items)
        return cached.slicing;

    struct gs_slicing found = search(sizing, most, bytes);
    gs_lock(GS_LOCK_TOLD);
    cache[key % CACHE_SLOTS] = (struct cached){key, found};
    gs_unlock(GS_LOCK_TOLD);
    return found;
}

struct gs_slicing gs_conv_choose(const struct gs_conv_sizing *sizing, uint64_t whole,
                                 struct gs_allowance allowance)
{
    struct gs_slicing unsliced = {0, whole};
    if (whole <= allowance.most || whole <= allowance.aim)
        return unsliced;
    struct gs_slicing found =
        gs_conv_search(sizing, gs_conv_batch(sizing->geometry) - 1, allowance.aim);
    if (found.workspace >= whole ||
        (!allowance.is_threshold && gs_conv_is_oversized(found.workspace, allowance)))
        return unsliced;
    found.workspace = gs_size_of_slices(sizing->workspace.use, allowance, found.workspace);
    return found;
}

/* Under a set size, every batch above it is given that size, so there is nothing to remember. */
void gs_conv_remember_size(const struct gs_workspace *workspace, struct gs_slicing reported)
{
    if (!reported.items)
        gs_note_whole_size(workspace, reported.workspace);
    else if (gs_conv_is_auto() && gs_caller_may_keep_sizes(workspace->use))
        gs_remember_sliced_size(workspace, reported.workspace, true);
}

/* Under `auto` an oversized method cannot run. One that is only above a set size may well run. */
void gs_conv_order_list(struct gs_ranking *ranking, int *order)
{
    const struct gs_candidate *first = &ranking->candidates[ranking->first];
    struct gs_memory memory;
    ranking->first_cannot_run =
        first->fit == GS_OVERSIZED &&
        (gs_conv_is_auto() || (gs_memory_now(&memory) && first->workspace > gs_room(&memory)));
    ranking->prefers_tensor_cores = gs_conv_is_auto();
    gs_conv_rank(ranking, order);
}

const char *gs_conv_why_unsliced(const struct gs_conv_geometry *geometry)
{
    const char *obstacle = gs_conv_obstacle(geometry);
    return obstacle ? obstacle : "the library offers no aligned slices that need less workspace";
}
