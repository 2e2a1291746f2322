#include "cudnn/legacy/sizing.h"

/* The range of the workspaces, sliced and whole, of the convolutions that were too large. */
static _Atomic uint64_t least_told = GS_UNLIMITED, largest_whole;

static void widen_range(uint64_t told, uint64_t whole)
{
    uint64_t least = least_told, largest = largest_whole;
    while (told < least && !atomic_compare_exchange_weak(&least_told, &least, told))
        continue;
    while (whole > largest && !atomic_compare_exchange_weak(&largest_whole, &largest, whole))
        continue;
}

bool gs_conv_may_have_told(uint64_t workspace)
{
    return workspace >= least_told && workspace <= largest_whole;
}

/* A size query cannot know which kernel will run, so slices suit the most demanding. */
static uint64_t step_of(const struct gs_conv_geometry *geometry)
{
    return gs_max(gs_tensor_slice_step(&geometry->x, GS_CONV_ALIGNMENT),
                  gs_tensor_slice_step(&geometry->y, GS_CONV_ALIGNMENT));
}

bool gs_problem_read(struct gs_conv_problem *problem, const struct gs_conv *conv)
{
    problem->conv = *conv;
    if (!gs_conv_read(conv, &problem->geometry))
        return false;
    problem->step = step_of(&problem->geometry);
    return true;
}

bool gs_problem_set_algorithm(struct gs_conv_problem *problem, int algorithm)
{
    size_t whole = 0;
    int status = gs_conv_workspace(&problem->conv, algorithm, &whole);
    problem->algorithm = algorithm;
    problem->whole = whole;
    return status == CUDNN_STATUS_SUCCESS;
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

static struct gs_conv_sizing sizing_of(const struct gs_conv_problem *problem)
{
    struct gs_conv_sizing sizing = {
        &problem->geometry,
        gs_conv_workspace_of(GS_FOR_LEGACY_CONVOLUTION, problem->conv.library->major,
                             &problem->geometry),
        problem->step, .query = workspace_of, .context = (void *)problem};
    sizing.workspace.method = (uint64_t)problem->algorithm;
    return sizing;
}

struct gs_told_size gs_problem_tell(const struct gs_conv_problem *problem)
{
    struct gs_conv_sizing sizing = sizing_of(problem);
    struct gs_allowance allowance = gs_allowance_for(&sizing.workspace, problem->whole);
    struct gs_slicing slicing = gs_conv_choose(&sizing, problem->whole, allowance);
    gs_conv_note_told(&sizing.workspace, slicing);
    if (problem->whole > allowance.most)
        widen_range(slicing.workspace, problem->whole);
    return (struct gs_told_size){slicing.items, slicing.workspace,
                                 gs_conv_is_oversized(slicing.workspace, allowance)};
}

struct gs_told_size gs_problem_tell_entry(const struct gs_conv_problem *problem,
                                          const gs_conv_result *entry)
{
    struct gs_told_size unchanged = {0, entry->memory, false}, told = unchanged;
    if (entry->status != CUDNN_STATUS_SUCCESS ||
        !gs_workspace_may_be_cut(GS_FOR_LEGACY_CONVOLUTION, entry->memory))
        return unchanged;
    struct gs_conv_problem variant = *problem;
    variant.geometry.math_type = entry->mathType;
    variant.conv.convolution = gs_conv_describe(problem->conv.library, &variant.geometry);
    if (!variant.conv.convolution)
        return unchanged;
    if (gs_problem_set_algorithm(&variant, entry->algo))
        told = gs_problem_tell(&variant);
    gs_real_cudnnDestroyConvolutionDescriptor(problem->conv.library, variant.conv.convolution);
    /* A caller may keep its own math type, and that may rule slices out. */
    return told.items && !gs_conv_obstacle(&problem->geometry) ? told : unchanged;
}

bool gs_problem_is_oversized(const struct gs_conv_problem *problem, const gs_conv_result *entry)
{
    if (!gs_workspace_may_be_cut(GS_FOR_LEGACY_CONVOLUTION, entry->memory))
        return false;
    struct gs_conv_problem variant = *problem;
    variant.geometry.math_type = entry->mathType;
    variant.algorithm = entry->algo;
    struct gs_conv_sizing sizing = sizing_of(&variant);
    return gs_conv_is_oversized(entry->memory, gs_allowance_for(&sizing.workspace, entry->memory));
}

void gs_conv_note_unread(uint64_t bytes)
{
    if (bytes <= GS_PAGE_BYTES || !gs_conv_is_auto())
        return;
    struct gs_workspace workspace = gs_workspace_here(GS_FOR_LEGACY_CONVOLUTION);
    gs_note_whole_size(&workspace, bytes);
}

static bool runs_in(const struct gs_conv_problem *problem, uint64_t samples, uint64_t given)
{
    uint64_t remainder = gs_conv_batch(&problem->geometry) % samples;
    return samples % problem->step == 0 && workspace_of((void *)problem, samples) <= given &&
           (!remainder || workspace_of((void *)problem, remainder) <= given);
}

/*
 * The slices behind a size that was told, so that the bits do not depend on how much more is given.
 * A size query knows nothing of a fused call's z, which may need a longer step.
 */
static struct gs_slicing told_slices(const struct gs_conv_problem *problem)
{
    struct gs_conv_sizing sizing = sizing_of(problem);
    sizing.step = step_of(&problem->geometry);
    uint64_t told = gs_conv_is_auto() ? gs_told_slices(&sizing.workspace).bytes
                                      : gs_workspace_setting(GS_FOR_LEGACY_CONVOLUTION);
    return problem->whole > told
               ? gs_conv_search(&sizing, gs_conv_batch(&problem->geometry) - 1, told)
               : GS_UNSLICED;
}

/* The search may miss the slices that were told, since sizes need not grow with the batch. */
struct gs_slicing gs_problem_fit(const struct gs_conv_problem *problem, uint64_t most,
                                 uint64_t given)
{
    if (gs_conv_obstacle(&problem->geometry))
        return GS_UNSLICED;
    struct gs_slicing slicing = told_slices(problem);
    if (slicing.items && slicing.items <= most && runs_in(problem, slicing.items, given))
        return slicing;
    struct gs_conv_sizing sizing = sizing_of(problem);
    slicing = gs_conv_search(&sizing, most, given);
    return slicing.workspace <= given ? slicing : GS_UNSLICED;
}
