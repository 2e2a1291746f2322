/*
 * Gives one convolution to each of cuDNN's two APIs: float, NCHW, 3x3, and padded to keep its size.
 * The data are small whole numbers, which TF32 and half hold exactly, so any engine must agree with
 * the sums that are worked out here.
 */
#include "checks.h"

#include <inttypes.h>

enum {
    BATCH = 21,
    CHANNELS = 16, /* in and out */
    SIDE = 16,
    TAPS = 3,
    IMAGE_FLOATS = BATCH * CHANNELS * SIDE * SIDE,
    FILTER_FLOATS = CHANNELS * CHANNELS * TAPS * TAPS
};

struct tensors {
    void *x, *w, *y, *workspace;
    float *wanted;
};

/* Winograd and FFT methods round on the way. A misplaced value is off by 1 or more. */
#define TOLERANCE 0.4F

static void *conv_start(void)
{
    void *handle;
    worker_load(&gs_cudnn_api);
    MUST(cudnnCreate, &handle);
    return handle;
}

/* A workspace that holds no copy of the images does not shrink with the batch. */
static bool conv_is_worth_slicing(uint64_t workspace)
{
    return workspace >= IMAGE_FLOATS * sizeof(float) && workspace <= SELFTEST_MOST_WORKSPACE;
}

static float *invent(size_t count, unsigned seed)
{
    float *values = worker_host(count * sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)(rand_r(&seed) % 5 - 2);
    return values;
}

static void add_plane(float *out, const float *in, const float *taps)
{
    for (int tap = 0; tap < TAPS * TAPS; tap++)
        for (int pixel = 0; pixel < SIDE * SIDE; pixel++) {
            int row = pixel / SIDE + tap / TAPS - 1, column = pixel % SIDE + tap % TAPS - 1;
            if (row >= 0 && row < SIDE && column >= 0 && column < SIDE)
                out[pixel] += taps[tap] * in[row * SIDE + column];
        }
}

static float *direct_sums(const float *x, const float *w)
{
    const size_t plane = (size_t)SIDE * SIDE, taps = (size_t)TAPS * TAPS;
    float *y = worker_host(IMAGE_FLOATS * sizeof *y);
    for (size_t sample = 0; sample < BATCH; sample++)
        for (size_t out = 0; out < CHANNELS; out++)
            for (size_t in = 0; in < CHANNELS; in++)
                add_plane(y + (sample * CHANNELS + out) * plane,
                          x + (sample * CHANNELS + in) * plane, w + (out * CHANNELS + in) * taps);
    return y;
}

/* Call it once the trial has its `bytes`, which are the size of the workspace. */
static struct tensors conv_prepare(void)
{
    float *x = invent(IMAGE_FLOATS, 1), *w = invent(FILTER_FLOATS, 2);
    struct tensors tensors = {
        .x = worker_device(x, IMAGE_FLOATS * sizeof *x),
        .w = worker_device(w, FILTER_FLOATS * sizeof *w),
        .y = worker_device(NULL, IMAGE_FLOATS * sizeof *x),
        .workspace = worker_workspace(),
        .wanted = direct_sums(x, w),
    };
    free(x);
    free(w);
    return tensors;
}

static void conv_check(const struct tensors *tensors)
{
    worker_check_result(tensors->y, tensors->wanted, IMAGE_FLOATS, TOLERANCE);
    free(tensors->wanted);
}

/* The legacy API. */

struct descriptors {
    void *handle, *images, *filter, *convolution;
};

static struct descriptors describe(void)
{
    struct descriptors made = {.handle = conv_start()};
    MUST(cudnnCreateTensorDescriptor, &made.images);
    MUST(cudnnSetTensor4dDescriptor, made.images, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, BATCH,
         CHANNELS, SIDE, SIDE);
    MUST(cudnnCreateFilterDescriptor, &made.filter);
    MUST(cudnnSetFilter4dDescriptor, made.filter, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, CHANNELS,
         CHANNELS, TAPS, TAPS);
    MUST(cudnnCreateConvolutionDescriptor, &made.convolution);
    MUST(cudnnSetConvolution2dDescriptor, made.convolution, 1, 1, 1, 1, 1, 1,
         CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT);
    return made;
}

static int ask_size(const struct descriptors *d, int algorithm, size_t *bytes)
{
    return TRY(cudnnGetConvolutionForwardWorkspaceSize, d->handle, d->images, d->filter,
               d->convolution, d->images, algorithm, bytes);
}

/* GEMM is first because its workspace is by definition the unfolded batch. */
static int choose_algorithm(const struct descriptors *descriptors)
{
    static const int candidates[] = {CUDNN_CONVOLUTION_FWD_ALGO_GEMM,
                                     CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM,
                                     CUDNN_CONVOLUTION_FWD_ALGO_FFT};
    size_t bytes;
    for (size_t i = 0; i < GS_COUNT(candidates); i++)
        if (ask_size(descriptors, candidates[i], &bytes) == 0 && conv_is_worth_slicing(bytes))
            return candidates[i];
    worker_end(ENDED_UNABLE, "no algorithm that was tried has a workspace worth slicing");
}

void selftest_conv_legacy(struct trial *trial)
{
    struct descriptors d = describe();
    if (trial->is_control)
        trial->variant = choose_algorithm(&d);
    int algorithm = (int)trial->variant;
    snprintf(trial->subject, sizeof trial->subject, "algorithm %d", algorithm);
    size_t bytes = 0;
    worker_require("cudnnGetConvolutionForwardWorkspaceSize", ask_size(&d, algorithm, &bytes));
    trial->bytes = bytes;

    struct tensors t = conv_prepare();
    MUST(cudnnConvolutionForward, d.handle, &(float){1}, d.images, t.x, d.filter, t.w,
         d.convolution, algorithm, t.workspace, bytes, &(float){0}, d.images, t.y);
    conv_check(&t);
    MUST(cudnnDestroy, d.handle);
}

/* The backend API. Descriptors live until the worker ends, so none goes before its user. */

#define MOST_CONFIGS 64

#define CREATE(kind) create(CUDNN_BACKEND_##kind##_DESCRIPTOR)
#define SET(descriptor, name, type, count, values)                                                 \
    MUST(cudnnBackendSetAttribute, descriptor, CUDNN_ATTR_##name, CUDNN_TYPE_##type, count, values)
#define SET_CHILD(descriptor, name, child)                                                         \
    SET(descriptor, name, BACKEND_DESCRIPTOR, 1, &(void *){child})

enum {
    X,
    W,
    Y,
    ROLES
};
static const int64_t uids[ROLES] = {'x', 'w', 'y'};

static void *create(int kind)
{
    void *descriptor;
    MUST(cudnnBackendCreateDescriptor, kind, &descriptor);
    return descriptor;
}

static void *finalize(void *descriptor)
{
    MUST(cudnnBackendFinalize, descriptor);
    return descriptor;
}

static int64_t integer_of(void *descriptor, int attribute)
{
    int64_t value = 0, count = 0;
    MUST(cudnnBackendGetAttribute, descriptor, attribute, CUDNN_TYPE_INT64, 1, &count, &value);
    return value;
}

static void *describe_tensor(int role)
{
    int64_t side = role == W ? TAPS : SIDE;
    int64_t dims[] = {role == W ? CHANNELS : BATCH, CHANNELS, side, side};
    int64_t strides[] = {CHANNELS * side * side, side * side, side, 1};
    void *made = CREATE(TENSOR);
    SET(made, TENSOR_DATA_TYPE, DATA_TYPE, 1, &(int){CUDNN_DATA_FLOAT});
    SET(made, TENSOR_DIMENSIONS, INT64, 4, dims);
    SET(made, TENSOR_STRIDES, INT64, 4, strides);
    SET(made, TENSOR_UNIQUE_ID, INT64, 1, &uids[role]);
    SET(made, TENSOR_BYTE_ALIGNMENT, INT64, 1, &(int64_t){16});
    return finalize(made);
}

static void *describe_convolution(void)
{
    static const int64_t ones[] = {1, 1};
    void *made = CREATE(CONVOLUTION);
    SET(made, CONVOLUTION_COMP_TYPE, DATA_TYPE, 1, &(int){CUDNN_DATA_FLOAT});
    SET(made, CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, 1, &(int){CUDNN_CROSS_CORRELATION});
    SET(made, CONVOLUTION_SPATIAL_DIMS, INT64, 1, &(int64_t){2});
    SET(made, CONVOLUTION_PRE_PADDINGS, INT64, 2, ones);
    SET(made, CONVOLUTION_POST_PADDINGS, INT64, 2, ones);
    SET(made, CONVOLUTION_DILATIONS, INT64, 2, ones);
    SET(made, CONVOLUTION_FILTER_STRIDES, INT64, 2, ones);
    return finalize(made);
}

static void *describe_graph(void *handle)
{
    void *operation = CREATE(OPERATION_CONVOLUTION_FORWARD), *graph = CREATE(OPERATIONGRAPH);
    SET_CHILD(operation, OPERATION_CONVOLUTION_FORWARD_X, describe_tensor(X));
    SET_CHILD(operation, OPERATION_CONVOLUTION_FORWARD_W, describe_tensor(W));
    SET_CHILD(operation, OPERATION_CONVOLUTION_FORWARD_Y, describe_tensor(Y));
    SET_CHILD(operation, OPERATION_CONVOLUTION_FORWARD_CONV_DESC, describe_convolution());
    SET(operation, OPERATION_CONVOLUTION_FORWARD_ALPHA, FLOAT, 1, &(float){1});
    SET(operation, OPERATION_CONVOLUTION_FORWARD_BETA, FLOAT, 1, &(float){0});
    SET_CHILD(graph, OPERATIONGRAPH_OPS, finalize(operation));
    SET(graph, OPERATIONGRAPH_HANDLE, HANDLE, 1, &handle);
    return finalize(graph);
}

static int64_t list_configs(void *handle, void **configs)
{
    void *heuristics = CREATE(ENGINEHEUR);
    SET_CHILD(heuristics, ENGINEHEUR_OPERATION_GRAPH, describe_graph(handle));
    SET(heuristics, ENGINEHEUR_MODE, HEUR_MODE, 1, &(int){CUDNN_HEUR_MODE_INSTANT});
    int64_t wanted = 0, count = 0;
    MUST(cudnnBackendGetAttribute, finalize(heuristics), CUDNN_ATTR_ENGINEHEUR_RESULTS,
         CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, &wanted, NULL);
    wanted = wanted < MOST_CONFIGS ? wanted : MOST_CONFIGS;
    for (int64_t i = 0; i < wanted; i++)
        configs[i] = CREATE(ENGINECFG);
    MUST(cudnnBackendGetAttribute, heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS,
         CUDNN_TYPE_BACKEND_DESCRIPTOR, wanted, &count, configs);
    return count < wanted ? count : wanted;
}

static int64_t engine_of(void *config)
{
    void *engine = CREATE(ENGINE);
    int64_t count = 0;
    MUST(cudnnBackendGetAttribute, config, CUDNN_ATTR_ENGINECFG_ENGINE,
         CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count, &engine);
    return integer_of(engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX);
}

/* NULL if cuDNN declines, as it may for a configuration that it has listed. */
static void *try_plan(void *handle, void *config)
{
    void *plan = CREATE(EXECUTION_PLAN);
    SET(plan, EXECUTION_PLAN_HANDLE, HANDLE, 1, &handle);
    SET_CHILD(plan, EXECUTION_PLAN_ENGINE_CONFIG, config);
    return TRY(cudnnBackendFinalize, plan) == 0 ? plan : NULL;
}

static bool is_first_of_its_engine(void **configs, int64_t place)
{
    for (int64_t i = 0; i < place; i++)
        if (engine_of(configs[i]) == engine_of(configs[place]))
            return false;
    return true;
}

/*
 * The shim may reorder the list, so its run looks for the control's engine. cuDNN lists one engine
 * with several knobs and sizes, so both runs take its first entry: a leaner one would pass
 * unsliced.
 */
static void *choose_plan(struct trial *trial, void *handle)
{
    void *configs[MOST_CONFIGS];
    for (int64_t i = 0, count = list_configs(handle, configs); i < count; i++) {
        int64_t engine = engine_of(configs[i]);
        bool is_wanted =
            trial->is_control ? is_first_of_its_engine(configs, i) : engine == trial->variant;
        void *plan = is_wanted ? try_plan(handle, configs[i]) : NULL;
        if (!plan)
            continue;
        trial->bytes = (uint64_t)integer_of(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE);
        if (!trial->is_control || conv_is_worth_slicing(trial->bytes)) {
            trial->variant = engine;
            return plan;
        }
    }
    if (trial->is_control)
        worker_end(ENDED_UNABLE, "no engine that cuDNN lists has a workspace worth slicing");
    worker_end(ENDED_UNABLE, "engine %" PRId64 " can no longer be planned", trial->variant);
}

void selftest_conv_backend(struct trial *trial)
{
    void *handle = conv_start(), *plan = choose_plan(trial, handle);
    snprintf(trial->subject, sizeof trial->subject, "engine %" PRId64, trial->variant);
    struct tensors tensors = conv_prepare();
    void *pack = CREATE(VARIANT_PACK), *pointers[ROLES] = {tensors.x, tensors.w, tensors.y};
    SET(pack, VARIANT_PACK_UNIQUE_IDS, INT64, ROLES, uids);
    SET(pack, VARIANT_PACK_DATA_POINTERS, VOID_PTR, ROLES, pointers);
    SET(pack, VARIANT_PACK_WORKSPACE, VOID_PTR, 1, &tensors.workspace);
    MUST(cudnnBackendExecute, handle, plan, finalize(pack));
    conv_check(&tensors);
}
