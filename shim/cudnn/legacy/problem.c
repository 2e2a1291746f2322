#include "cudnn/legacy/problem.h"

#include "cudnn/last_error.h"

#include <stdlib.h>

/* The three passes as one. */

#define PASSES(a, b) GS_##a##Forward##b, GS_##a##BackwardData##b, GS_##a##BackwardFilter##b

static const int functions[][3] = {
    [GS_CONV_RUN_FUSED] = {GS_cudnnConvolutionBiasActivationForward, -1, -1},
    [GS_CONV_RUN] = {PASSES(cudnnConvolution, )},
    [GS_CONV_GET_WORKSPACE_SIZE] = {PASSES(cudnnGetConvolution, WorkspaceSize)},
    [GS_CONV_GET_ALGORITHM] = {PASSES(cudnnGetConvolution, Algorithm)},
    [GS_CONV_GET_ALGORITHM_V7] = {PASSES(cudnnGetConvolution, Algorithm_v7)},
    [GS_CONV_FIND] = {PASSES(cudnnFindConvolution, Algorithm)},
    [GS_CONV_FIND_EX] = {PASSES(cudnnFindConvolution, AlgorithmEx)},
};

static const struct gs_conv_places places[] = {
    [GS_CONV_FORWARD] = {.x = 0, .w = 1, .y = 2},
    [GS_CONV_BACKWARD_DATA] = {.w = 0, .y = 1, .x = 2},
    [GS_CONV_BACKWARD_FILTER] = {.x = 0, .y = 1, .w = 2},
};

struct gs_conv gs_conv_of(struct gs_call *call, void *handle, void *first, void *second,
                          void *convolution, void *output)
{
    struct gs_conv conv = {call, .handle = handle, convolution, {first, second, output}};
    bool is_found = false;
    for (size_t row = 0; !is_found && row < GS_COUNT(functions); row++)
        for (size_t pass = 0; pass < GS_COUNT(places); pass++)
            if (functions[row][pass] == call->function) {
                conv.function = row;
                conv.pass = pass;
                is_found = true;
            }
    conv.at = places[conv.pass];
    return conv;
}

int gs_conv_workspace(const struct gs_conv *conv, int algorithm, size_t *size)
{
    struct gs_library *library = conv->call->library;
    gs_type_cudnnGetConvolutionForwardWorkspaceSize *real =
        gs_library_function(library, functions[GS_CONV_GET_WORKSPACE_SIZE][conv->pass], false);
    void *const *d = conv->descriptors;
    return real ? real(conv->handle, d[0], d[1], conv->convolution, d[2], algorithm, size)
                : library->missing_status;
}

int gs_conv_list(const struct gs_conv *conv, enum gs_conv_function function, int capacity,
                 int *count, gs_conv_result *results)
{
    struct gs_library *library = conv->call->library;
    gs_type_cudnnFindConvolutionForwardAlgorithm *real =
        gs_library_function(library, functions[function][conv->pass], false);
    void *const *d = conv->descriptors;
    return real ? real(conv->handle, d[0], d[1], conv->convolution, d[2], capacity, count, results)
                : library->missing_status;
}

/* Reading the program's descriptors, and making our own. */

static void widen(long long *wide, const int *narrow, int count)
{
    for (int i = 0; i < count; i++)
        wide[i] = narrow[i];
}

static const int *narrowed(int *narrow, const long long *wide, long long count)
{
    for (int i = 0; i < count; i++)
        narrow[i] = (int)wide[i];
    return narrow;
}

bool gs_tensor_read(struct gs_library *library, void *descriptor, struct gs_tensor *tensor)
{
    int type = 0, rank = 0, dims[CUDNN_DIM_MAX] = {0}, strides[CUDNN_DIM_MAX] = {0};
    if (!descriptor ||
        gs_real_cudnnGetTensorNdDescriptor(library, descriptor, CUDNN_DIM_MAX, &type, &rank, dims,
                                           strides) != CUDNN_STATUS_SUCCESS ||
        rank < 3 || rank > GS_CONV_MAX_RANK)
        return false;
    *tensor = (struct gs_tensor){.type = type, .rank = rank};
    widen(tensor->dims, dims, rank);
    widen(tensor->strides, strides, rank);
    return true;
}

static bool read_filter(struct gs_library *library, void *descriptor,
                        struct gs_conv_geometry *geometry)
{
    int type = 0, format = 0, rank = 0, dims[CUDNN_DIM_MAX] = {0};
    if (!descriptor ||
        gs_real_cudnnGetFilterNdDescriptor(library, descriptor, CUDNN_DIM_MAX, &type, &format,
                                           &rank, dims) ||
        rank != geometry->x.rank)
        return false;
    geometry->w = (struct gs_tensor){.type = type, .rank = rank};
    geometry->filter_format = format;
    widen(geometry->w.dims, dims, rank);
    /* A filter has no gaps, so these strides give its true span in either format. */
    gs_tensor_pack(&geometry->w);
    return true;
}

/* cuDNN refuses to give out CUDNN_DIM_MAX dimensions, so this asks for the spatial ones only. */
static bool read_convolution(const struct gs_conv *conv, struct gs_conv_geometry *geometry)
{
    int rank = 0, mode = 0, compute_type = 0, groups = 0, math_type = 0;
    int arrays[3][GS_CONV_MAX_SPATIAL] = {{0}};
    struct gs_library *library = conv->call->library;
    if (!conv->convolution ||
        gs_real_cudnnGetConvolutionNdDescriptor(library, conv->convolution, GS_CONV_MAX_SPATIAL,
                                                &rank, arrays[0], arrays[1], arrays[2], &mode,
                                                &compute_type) ||
        gs_real_cudnnGetConvolutionGroupCount(library, conv->convolution, &groups) ||
        gs_real_cudnnGetConvolutionMathType(library, conv->convolution, &math_type) ||
        rank != geometry->x.rank - 2)
        return false;
    geometry->spatial = rank;
    widen(geometry->padding, arrays[0], rank);
    widen(geometry->post_padding, arrays[0], rank);
    widen(geometry->stride, arrays[1], rank);
    widen(geometry->dilation, arrays[2], rank);
    geometry->mode = mode;
    geometry->compute_type = compute_type;
    geometry->groups = groups;
    geometry->math_type = math_type;
    return true;
}

bool gs_problem_read(struct gs_conv_problem *problem, const struct gs_conv *conv)
{
    *problem = (struct gs_conv_problem){*conv, .geometry.pass = conv->pass};
    struct gs_library *library = conv->call->library;
    struct gs_conv_geometry *geometry = &problem->geometry;
    if (!gs_tensor_read(library, conv->descriptors[conv->at.x], &geometry->x) ||
        !gs_tensor_read(library, conv->descriptors[conv->at.y], &geometry->y) ||
        geometry->y.rank != geometry->x.rank ||
        !read_filter(library, conv->descriptors[conv->at.w], geometry) ||
        !read_convolution(conv, geometry))
        return false;
    /* A size query cannot know which kernel will run, so slices suit the most demanding one. */
    problem->step = gs_conv_slice_step(geometry, GS_CONV_ALIGNMENT, GS_CONV_ALIGNMENT);
    return true;
}

int gs_conv_failed(const struct gs_conv *conv, int status, int algorithm, uint64_t workspace)
{
    struct gs_conv_problem problem;
    gs_cudnn_save_error_text(conv->call->library);
    bool is_read = gs_problem_read(&problem, conv);
    gs_cudnn_restore_error_text(conv->call->library);
    struct gs_conv_facts facts = {is_read ? &problem.geometry : NULL, algorithm,
                                  .workspace = workspace};
    gs_conv_log_failure(conv->call, status, &facts);
    return status;
}

/* `*descriptor` is a new one or NULL, also after a failure. */
static bool slice_tensor(struct gs_library *library, const struct gs_tensor *tensor,
                         uint64_t samples, void **descriptor)
{
    if (gs_real_cudnnCreateTensorDescriptor(library, descriptor) != CUDNN_STATUS_SUCCESS) {
        *descriptor = NULL;
        return false;
    }
    int dims[CUDNN_DIM_MAX], strides[CUDNN_DIM_MAX];
    narrowed(dims, tensor->dims, tensor->rank);
    narrowed(strides, tensor->strides, tensor->rank);
    dims[0] = (int)samples;
    return !gs_real_cudnnSetTensorNdDescriptor(library, *descriptor, (int)tensor->type,
                                               (int)tensor->rank, dims, strides);
}

bool gs_problem_slice(const struct gs_conv_problem *problem, uint64_t samples,
                      struct gs_conv *slice)
{
    struct gs_library *library = problem->conv.call->library;
    *slice = problem->conv;
    slice->descriptors[slice->at.y] = slice->z_descriptor = NULL;
    return slice_tensor(library, &problem->geometry.x, samples, &slice->descriptors[slice->at.x]) &&
           slice_tensor(library, &problem->geometry.y, samples, &slice->descriptors[slice->at.y]) &&
           (!problem->z.rank || slice_tensor(library, &problem->z, samples, &slice->z_descriptor));
}

void gs_conv_release_slice(const struct gs_conv *slice)
{
    void *made[] = {slice->descriptors[slice->at.x], slice->descriptors[slice->at.y],
                    slice->z_descriptor};
    for (size_t i = 0; i < GS_COUNT(made); i++)
        if (made[i])
            gs_real_cudnnDestroyTensorDescriptor(slice->call->library, made[i]);
}

/* Makes a new convolution descriptor say what `geometry` does. */
static bool describe_convolution(struct gs_library *library, void *descriptor,
                                 const struct gs_conv_geometry *geometry)
{
    int rank = (int)geometry->spatial, arrays[3][GS_CONV_MAX_SPATIAL];
    return !gs_real_cudnnSetConvolutionNdDescriptor(
               library, descriptor, rank, narrowed(arrays[0], geometry->padding, rank),
               narrowed(arrays[1], geometry->stride, rank),
               narrowed(arrays[2], geometry->dilation, rank), (int)geometry->mode,
               (int)geometry->compute_type) &&
           !gs_real_cudnnSetConvolutionGroupCount(library, descriptor, (int)geometry->groups) &&
           !gs_real_cudnnSetConvolutionMathType(library, descriptor, (int)geometry->math_type);
}

/* Workspace sizes. */

bool gs_problem_set_algorithm(struct gs_conv_problem *problem, int algorithm)
{
    problem->algorithm = algorithm;
    problem->whole = 0;
    return gs_conv_workspace(&problem->conv, algorithm, &problem->whole) == CUDNN_STATUS_SUCCESS;
}

static uint64_t slice_workspace(void *context, uint64_t samples)
{
    const struct gs_conv_problem *problem = context;
    struct gs_conv slice;
    size_t size = 0;
    bool supported = gs_problem_slice(problem, samples, &slice) &&
                     gs_conv_workspace(&slice, problem->algorithm, &size) == CUDNN_STATUS_SUCCESS;
    gs_conv_release_slice(&slice);
    return supported ? size : GS_UNLIMITED;
}

static struct gs_conv_sizing sizing_of(const struct gs_conv_problem *problem)
{
    struct gs_conv_sizing sizing = {
        &problem->geometry,
        gs_conv_workspace_of(GS_FOR_LEGACY_CONVOLUTION, problem->conv.call->library->major,
                             &problem->geometry),
        .search = {gs_conv_batch(&problem->geometry), problem->step, .query = slice_workspace,
                   .context = (void *)problem}};
    sizing.workspace.method = (uint64_t)problem->algorithm;
    return sizing;
}

/*
 * The convolutions that were too large have all their workspaces, sliced and whole, between these
 * two. A call that runs a convolution gives its workspace's size, but its shape takes several cuDNN
 * calls to read. So it cannot look itself up in slicing/told, and compares with this range instead.
 */
static _Atomic uint64_t least_reported = GS_UNLIMITED, largest_whole;

static void widen_range(uint64_t reported, uint64_t whole)
{
    uint64_t least = least_reported, largest = largest_whole;
    while (reported < least && !atomic_compare_exchange_weak(&least_reported, &least, reported))
        continue;
    while (whole > largest && !atomic_compare_exchange_weak(&largest_whole, &largest, whole))
        continue;
}

bool gs_conv_may_be_sized_for_slices(uint64_t workspace)
{
    return workspace >= least_reported && workspace <= largest_whole;
}

struct gs_reported_size gs_problem_report_size(const struct gs_conv_problem *problem)
{
    struct gs_conv_sizing sizing = sizing_of(problem);
    struct gs_allowance allowance = gs_allowance_for(&sizing.workspace, problem->whole);
    struct gs_slicing slicing = gs_conv_choose(&sizing, problem->whole, allowance);
    gs_conv_remember_size(&sizing.workspace, slicing);
    if (problem->whole > allowance.most)
        widen_range(slicing.workspace, problem->whole);
    return (struct gs_reported_size){slicing.items, slicing.workspace,
                                     gs_conv_is_oversized(slicing.workspace, allowance)};
}

/* The program's convolution descriptor must not be altered, so the math type goes in a new one. */
struct gs_reported_size gs_problem_report_entry(const struct gs_conv_problem *problem,
                                                const gs_conv_result *entry)
{
    struct gs_library *library = problem->conv.call->library;
    struct gs_reported_size unchanged = {0, entry->memory, false}, size = unchanged;
    struct gs_conv_problem variant = *problem;
    variant.geometry.math_type = entry->mathType;
    if (entry->status != CUDNN_STATUS_SUCCESS ||
        !gs_workspace_may_be_cut(GS_FOR_LEGACY_CONVOLUTION, entry->memory) ||
        gs_real_cudnnCreateConvolutionDescriptor(library, &variant.conv.convolution))
        return unchanged;
    if (describe_convolution(library, variant.conv.convolution, &variant.geometry) &&
        gs_problem_set_algorithm(&variant, entry->algo))
        size = gs_problem_report_size(&variant);
    gs_real_cudnnDestroyConvolutionDescriptor(library, variant.conv.convolution);
    /* A caller may keep its own math type, and that may rule slices out. */
    return size.items && !gs_conv_obstacle(&problem->geometry) ? size : unchanged;
}

enum gs_candidate_fit gs_problem_entry_fit(const struct gs_conv_problem *problem,
                                           const gs_conv_result *entry)
{
    if (entry->status != CUDNN_STATUS_SUCCESS)
        return GS_UNUSABLE;
    if (!gs_workspace_may_be_cut(GS_FOR_LEGACY_CONVOLUTION, entry->memory))
        return GS_FITS;
    struct gs_conv_problem variant = *problem;
    variant.geometry.math_type = entry->mathType;
    variant.algorithm = entry->algo;
    struct gs_conv_sizing sizing = sizing_of(&variant);
    struct gs_allowance allowance = gs_allowance_for(&sizing.workspace, entry->memory);
    return gs_conv_is_oversized(entry->memory, allowance) ? GS_OVERSIZED : GS_FITS;
}

void gs_conv_remember_unread(uint64_t bytes)
{
    if (bytes <= GS_PAGE_BYTES || !gs_conv_is_auto())
        return;
    struct gs_workspace workspace = gs_workspace_here(GS_FOR_LEGACY_CONVOLUTION);
    gs_note_whole_size(&workspace, bytes);
}

static bool runs_in(const struct gs_conv_problem *problem, uint64_t samples, uint64_t given)
{
    uint64_t remainder = gs_conv_batch(&problem->geometry) % samples;
    return samples % problem->step == 0 && slice_workspace((void *)problem, samples) <= given &&
           (!remainder || slice_workspace((void *)problem, remainder) <= given);
}

/*
 * The slices behind the reported size are tried first. The results then do not depend on how much
 * more the program gives. And a search in `given` could miss them, since a workspace need not grow
 * with the batch.
 */
struct gs_slicing gs_problem_fit(const struct gs_conv_problem *problem, uint64_t most,
                                 uint64_t given)
{
    if (gs_conv_obstacle(&problem->geometry))
        return GS_UNSLICED;
    struct gs_conv_sizing sizing = sizing_of(problem), as_reported = sizing;
    /* The size query knew nothing of a fused call's z, which may have lengthened the step. */
    as_reported.search.step =
        gs_conv_slice_step(&problem->geometry, GS_CONV_ALIGNMENT, GS_CONV_ALIGNMENT);
    uint64_t reported = gs_conv_is_auto() ? gs_told_slices(&sizing.workspace).bytes
                                          : gs_workspace_setting(GS_FOR_LEGACY_CONVOLUTION);
    struct gs_slicing slicing = GS_UNSLICED;
    if (problem->whole > reported)
        slicing = gs_conv_search(&as_reported, gs_conv_batch(&problem->geometry) - 1, reported);
    if (slicing.items && slicing.items <= most && runs_in(problem, slicing.items, given))
        return slicing;
    slicing = gs_conv_search(&sizing, most, given);
    return slicing.workspace <= given ? slicing : GS_UNSLICED;
}

/* Another algorithm, for a caller that never sees a list's labels and so cannot judge one. */

unsigned gs_conv_entry_notes(const struct gs_conv_geometry *geometry, const gs_conv_result *entry)
{
    return gs_conv_algorithm_notes(geometry, entry->algo, entry->mathType) |
           (entry->determinism == CUDNN_DETERMINISTIC ? 0 : GS_NOTE(NONDETERMINISTIC));
}

/* The program's descriptor must not be altered, so a substitute runs with the math type in it. */
static enum gs_exactness exactness_of(const struct gs_conv_geometry *geometry, int algorithm,
                                      gs_conv_result entry)
{
    entry.mathType = (int)geometry->math_type;
    unsigned original = gs_conv_algorithm_notes(geometry, algorithm, entry.mathType);
    return gs_conv_exactness(geometry, original, gs_conv_entry_notes(geometry, &entry));
}

static bool take_substitute(struct gs_conv_problem *problem, const gs_conv_result *entries,
                            int count, gs_problem_test *suits, void *context)
{
    int algorithm = problem->algorithm;
    uint64_t whole = problem->whole;
    for (enum gs_exactness exactness = GS_AS_EXACT; exactness < GS_LESS_EXACT; exactness++)
        for (const gs_conv_result *entry = entries; entry < entries + count; entry++)
            if (entry->algo != algorithm && entry->status == CUDNN_STATUS_SUCCESS &&
                exactness_of(&problem->geometry, algorithm, *entry) == exactness &&
                gs_problem_set_algorithm(problem, entry->algo) && suits(problem, context))
                return true;
    problem->algorithm = algorithm;
    problem->whole = whole;
    return false;
}

bool gs_problem_substitute(struct gs_conv_problem *problem, gs_problem_test *suits, void *context)
{
    gs_conv_result *entries = malloc(sizeof(gs_conv_result[GS_CONV_MOST_RESULTS]));
    int count = 0;
    bool is_found = entries &&
                    gs_conv_list(&problem->conv, GS_CONV_GET_ALGORITHM_V7, GS_CONV_MOST_RESULTS,
                                 &count, entries) == CUDNN_STATUS_SUCCESS &&
                    take_substitute(problem, entries, count, suits, context);
    free(entries);
    return is_found;
}
