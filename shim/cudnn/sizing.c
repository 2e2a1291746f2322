#include "cudnn/sizing.h"

#include "budget/memory.h"
#include "budget/told.h"
#include "settings/settings.h"
#include "vendor/driver.h"

static const struct gs_slicing unsliced = {0, GS_UNLIMITED};

bool gs_conv_may_be_oversized(uint64_t workspace)
{
    return gs_may_intervene() && workspace > gs_lowest_threshold(gs_settings()->conv_workspace);
}

uint64_t gs_conv_hash(const struct gs_conv_problem *problem)
{
    int device = 0;
    gs_current_device(&device);
    int rest[] = {problem->algorithm, problem->conv.library->major, device};
    return gs_hash(gs_hash(GS_HASH_SEED, &problem->geometry, sizeof problem->geometry), rest,
                   sizeof rest);
}

static uint64_t workspace_of(void *context, uint64_t samples)
{
    const struct gs_conv_problem *problem = context;
    struct gs_conv slice;
    size_t size = 0;
    bool supported = gs_conv_slice(&problem->conv, &problem->geometry, samples, &slice) &&
                     gs_conv_workspace(&slice, problem->algorithm, &size) == CUDNN_STATUS_SUCCESS;
    gs_conv_release_slice(&slice);
    return supported ? size : GS_UNLIMITED;
}

static struct gs_slicing search(const struct gs_conv_problem *problem, uint64_t threshold)
{
    const struct gs_conv_geometry *geometry = &problem->geometry;
    if (gs_conv_obstacle(geometry))
        return unsliced;
    return gs_find_slicing(&(struct gs_slice_search){
        .batch = (uint64_t)geometry->x.dims[0],
        .step = gs_max(gs_tensor_slice_step(&geometry->x, GS_CONV_ALIGNMENT),
                       gs_tensor_slice_step(&geometry->y, GS_CONV_ALIGNMENT)),
        .most = (uint64_t)geometry->x.dims[0] - 1,
        .threshold = threshold,
        .query = workspace_of,
        .context = (void *)problem,
    });
}

struct gs_slicing gs_conv_slicing_to_tell(const struct gs_conv_problem *problem)
{
    uint64_t threshold = gs_threshold(gs_settings()->conv_workspace, problem->whole);
    uint64_t shape = gs_conv_hash(problem);
    struct gs_slicing told = unsliced;
    gs_told_before(shape, &told);
    if (problem->whole <= threshold || told.workspace <= threshold)
        return told;

    struct gs_slicing found = search(problem, threshold);
    if (found.workspace >= problem->whole)
        return told;
    gs_tell(shape, &found);
    return found;
}

static bool runs_in(const struct gs_conv_problem *problem, uint64_t samples, uint64_t given)
{
    uint64_t remainder = (uint64_t)problem->geometry.x.dims[0] % samples;
    return workspace_of((void *)problem, samples) <= given &&
           (!remainder || workspace_of((void *)problem, remainder) <= given);
}

struct gs_slicing gs_conv_slicing_to_run(const struct gs_conv_problem *problem, uint64_t given)
{
    struct gs_slicing slicing;
    if (gs_told_before(gs_conv_hash(problem), &slicing) && runs_in(problem, slicing.items, given))
        return slicing;
    slicing = search(problem, given);
    return slicing.workspace <= given ? slicing : unsliced;
}
