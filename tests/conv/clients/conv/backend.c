#include "backend.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    UNUSED_UID = 7,
    VIRTUAL_UID = 'v'
};
static const int64_t uids[] = {[X] = 'x', [W] = 'w', [Y] = 'y'};

/*
 * NVIDIA promises neither that a child may go before its parent has run, nor that a pack may name
 * a tensor that is not in the graph. On a real card CONV_BY_THE_BOOK avoids both.
 */
static bool is_by_the_book;

__attribute__((constructor)) static void read_environment(void)
{
    is_by_the_book = getenv("CONV_BY_THE_BOOK");
}

void *backend_create(cudnnBackendDescriptorType_t type)
{
    void *descriptor;
    MUST(cudnnBackendCreateDescriptor, type, &descriptor);
    return descriptor;
}

void backend_set(void *descriptor, cudnnBackendAttributeName_t name,
                 cudnnBackendAttributeType_t type, int64_t count, const void *values)
{
    MUST(cudnnBackendSetAttribute, descriptor, name, type, count, values);
}

void *backend_finalize(void *descriptor)
{
    MUST(cudnnBackendFinalize, descriptor);
    return descriptor;
}

void backend_destroy(void *descriptor)
{
    if (!is_by_the_book)
        MUST(cudnnBackendDestroyDescriptor, descriptor);
}

int64_t backend_integer(void *descriptor, cudnnBackendAttributeName_t name)
{
    int64_t value = -1;
    MUST(cudnnBackendGetAttribute, descriptor, name, CUDNN_TYPE_INT64, 1, NULL, &value);
    return value;
}

void backend_arm(long call)
{
    char text[24];
    snprintf(text, sizeof text, "%ld", call);
    setenv("GPUSIM_DNN_FAILING_CALL", text, 1);
}

static void set_child(void *descriptor, cudnnBackendAttributeName_t name, void *child)
{
    if (child)
        backend_set(descriptor, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &child);
}

static void set_handle(void *descriptor, cudnnBackendAttributeName_t name, cudnnHandle_t handle)
{
    if (handle)
        backend_set(descriptor, name, CUDNN_TYPE_HANDLE, 1, &handle);
}

static void *describe_tensor(const struct backend *backend, enum role role, bool is_virtual)
{
    const struct problem *problem = backend->problem;
    struct tensor tensor = problem->tensors[role];
    void *made = backend_create(DESCRIPTOR(TENSOR));
    backend_set(made, ATTR(TENSOR_DATA_TYPE), CUDNN_TYPE_DATA_TYPE, 1, &problem->type);
    backend_set(made, ATTR(TENSOR_DIMENSIONS), CUDNN_TYPE_INT64, problem->rank, tensor.dims);
    backend_set(made, ATTR(TENSOR_STRIDES), CUDNN_TYPE_INT64, problem->rank, tensor.strides);
    backend_set(made, ATTR(TENSOR_UNIQUE_ID), CUDNN_TYPE_INT64, 1,
                &(int64_t){is_virtual ? VIRTUAL_UID : uids[role]});
    backend_set(made, ATTR(TENSOR_BYTE_ALIGNMENT), CUDNN_TYPE_INT64, 1, &problem->alignment);
    if (role == Y)
        backend_set(made, ATTR(TENSOR_IS_VIRTUAL), CUDNN_TYPE_BOOLEAN, 1, &is_virtual);
    return backend_finalize(made);
}

static void *describe_convolution(const struct problem *problem)
{
    int64_t rank = problem->rank - 2;
    cudnnDataType_t type = problem_compute_type(problem);
    cudnnConvolutionMode_t mode = problem->flips ? CUDNN_CONVOLUTION : CUDNN_CROSS_CORRELATION;
    void *made = backend_create(DESCRIPTOR(CONVOLUTION));
    backend_set(made, ATTR(CONVOLUTION_COMP_TYPE), CUDNN_TYPE_DATA_TYPE, 1, &type);
    backend_set(made, ATTR(CONVOLUTION_CONV_MODE), CUDNN_TYPE_CONVOLUTION_MODE, 1, &mode);
    backend_set(made, ATTR(CONVOLUTION_SPATIAL_DIMS), CUDNN_TYPE_INT64, 1, &rank);
    backend_set(made, ATTR(CONVOLUTION_PRE_PADDINGS), CUDNN_TYPE_INT64, rank, problem->before);
    backend_set(made, ATTR(CONVOLUTION_POST_PADDINGS), CUDNN_TYPE_INT64, rank, problem->after);
    backend_set(made, ATTR(CONVOLUTION_DILATIONS), CUDNN_TYPE_INT64, rank, problem->dilation);
    backend_set(made, ATTR(CONVOLUTION_FILTER_STRIDES), CUDNN_TYPE_INT64, rank, problem->stride);
    return backend_finalize(made);
}

static void set_scale(const struct problem *problem, void *operation,
                      cudnnBackendAttributeName_t name, double value)
{
    if (problem->type == CUDNN_DATA_DOUBLE)
        backend_set(operation, name, CUDNN_TYPE_DOUBLE, 1, &value);
    else
        backend_set(operation, name, CUDNN_TYPE_FLOAT, 1, &(float){(float)value});
}

#define KIND(type, prefix, x, w, y)                                                                \
    {                                                                                              \
        DESCRIPTOR(OPERATION_CONVOLUTION_##type), ATTR(prefix##_ALPHA), ATTR(prefix##_BETA),       \
        {                                                                                          \
            ATTR(prefix##_##x), ATTR(prefix##_##w), ATTR(prefix##_##y), ATTR(prefix##_CONV_DESC)   \
        }                                                                                          \
    }

static const struct kind {
    cudnnBackendDescriptorType_t type;
    cudnnBackendAttributeName_t alpha, beta, children[4];
} kinds[] = {
    [FORWARD] = KIND(FORWARD, OPERATION_CONVOLUTION_FORWARD, X, W, Y),
    [DATA] = KIND(BACKWARD_DATA, OPERATION_CONVOLUTION_BWD_DATA, DX, W, DY),
    [FILTER] = KIND(BACKWARD_FILTER, OPERATION_CONVOLUTION_BWD_FILTER, X, DW, DY),
};

static void *describe_operation(const struct backend *backend)
{
    const struct problem *problem = backend->problem;
    EXPECT(problem->pass < COUNT(kinds));
    const struct kind *kind = &kinds[problem->pass];
    struct configs children = {
        4,
        {describe_tensor(backend, X, false), describe_tensor(backend, W, false),
         describe_tensor(backend, Y, backend->problem->rectifies), describe_convolution(problem)}};
    void *made = backend_create(kind->type);
    for (int i = 0; i < children.count; i++)
        set_child(made, kind->children[i], children.at[i]);
    set_scale(problem, made, kind->alpha, problem->alpha);
    set_scale(problem, made, kind->beta, problem->beta);
    backend_finalize(made);
    backend_destroy_all(&children);
    return made;
}

static void *describe_relu(const struct backend *backend)
{
    struct configs children = {3,
                               {backend_create(DESCRIPTOR(POINTWISE)),
                                describe_tensor(backend, Y, true),
                                describe_tensor(backend, Y, false)}};
    backend_set(children.at[0], ATTR(POINTWISE_MODE), CUDNN_TYPE_POINTWISE_MODE, 1,
                &(cudnnPointwiseMode_t){CUDNN_POINTWISE_RELU_FWD});
    backend_set(children.at[0], ATTR(POINTWISE_MATH_PREC), CUDNN_TYPE_DATA_TYPE, 1,
                &(cudnnDataType_t){CUDNN_DATA_FLOAT});
    void *made = backend_create(DESCRIPTOR(OPERATION_POINTWISE));
    set_child(made, ATTR(OPERATION_POINTWISE_PW_DESCRIPTOR), backend_finalize(children.at[0]));
    set_child(made, ATTR(OPERATION_POINTWISE_XDESC), children.at[1]);
    set_child(made, ATTR(OPERATION_POINTWISE_YDESC), children.at[2]);
    backend_finalize(made);
    backend_destroy_all(&children);
    return made;
}

void *backend_graph(const struct backend *backend)
{
    struct configs operations = {1, {describe_operation(backend)}};
    if (backend->problem->rectifies)
        operations.at[operations.count++] = describe_relu(backend);
    void *made = backend_create(DESCRIPTOR(OPERATIONGRAPH));
    int64_t step = backend->sets_operations_singly ? 1 : operations.count;
    for (int64_t i = 0; i < operations.count; i += step)
        backend_set(made, ATTR(OPERATIONGRAPH_OPS), CUDNN_TYPE_BACKEND_DESCRIPTOR, step,
                    operations.at + i);
    set_handle(made, ATTR(OPERATIONGRAPH_HANDLE), backend->handle);
    if (backend->is_dynamic)
        backend_set(made, ATTR(OPERATIONGRAPH_IS_DYNAMIC_SHAPE_ENABLED), CUDNN_TYPE_BOOLEAN, 1,
                    &(bool){true});
    backend_finalize(made);
    backend_destroy_all(&operations);
    return made;
}

static struct configs fetch(void *parent, cudnnBackendAttributeName_t name,
                            cudnnBackendDescriptorType_t type, int64_t wanted)
{
    struct configs children = {0};
    for (int64_t i = 0; i < wanted; i++)
        children.at[i] = backend_create(type);
    MUST(cudnnBackendGetAttribute, parent, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, wanted,
         &children.count, children.at);
    EXPECT(children.count <= wanted);
    for (int64_t i = children.count; i < wanted; i++)
        backend_destroy(children.at[i]);
    return children;
}

struct configs backend_list(const struct backend *backend, cudnnBackendHeurMode_t mode,
                            int64_t wanted)
{
    void *graph = backend_graph(backend), *heuristics = backend_create(DESCRIPTOR(ENGINEHEUR));
    set_child(heuristics, ATTR(ENGINEHEUR_OPERATION_GRAPH), graph);
    backend_set(heuristics, ATTR(ENGINEHEUR_MODE), CUDNN_TYPE_HEUR_MODE, 1, &mode);
    set_child(heuristics, ATTR(ENGINEHEUR_DEVICEPROP), backend->device);
    int64_t bound = 0;
    MUST(cudnnBackendGetAttribute, backend_finalize(heuristics), ATTR(ENGINEHEUR_RESULTS),
         CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, &bound, NULL);
    wanted = bound < wanted ? bound : wanted;
    if (backend->fault)
        backend_arm(wanted + backend->fault);
    struct configs configs =
        fetch(heuristics, ATTR(ENGINEHEUR_RESULTS), DESCRIPTOR(ENGINECFG), wanted);
    if (backend->fault)
        backend_arm(0);
    backend_destroy(heuristics);
    backend_destroy(graph);
    return configs;
}

struct configs backend_knobs(void *config)
{
    return fetch(config, ATTR(ENGINECFG_KNOB_CHOICES), DESCRIPTOR(KNOB_CHOICE), MOST_KNOBS);
}

void backend_destroy_all(const struct configs *configs)
{
    for (int64_t i = 0; i < configs->count; i++)
        backend_destroy(configs->at[i]);
}

void *backend_config(const struct backend *backend, int64_t index, const struct configs *knobs)
{
    void *graph = backend_graph(backend), *engine = backend_create(DESCRIPTOR(ENGINE));
    set_child(engine, ATTR(ENGINE_OPERATION_GRAPH), graph);
    backend_set(engine, ATTR(ENGINE_GLOBAL_INDEX), CUDNN_TYPE_INT64, 1, &index);
    set_child(engine, ATTR(ENGINE_DEVICEPROP), backend->device);
    void *made = backend_create(DESCRIPTOR(ENGINECFG));
    set_child(made, ATTR(ENGINECFG_ENGINE), backend_finalize(engine));
    if (knobs && knobs->count)
        backend_set(made, ATTR(ENGINECFG_KNOB_CHOICES), CUDNN_TYPE_BACKEND_DESCRIPTOR, knobs->count,
                    knobs->at);
    backend_finalize(made);
    backend_destroy(engine);
    backend_destroy(graph);
    return made;
}

struct engine backend_engine(void *config)
{
    struct configs fetched = fetch(config, ATTR(ENGINECFG_ENGINE), DESCRIPTOR(ENGINE), 1);
    struct engine engine = {.index = backend_integer(fetched.at[0], ATTR(ENGINE_GLOBAL_INDEX))};
    cudnnBackendNumericalNote_t notes[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
    int64_t count = 0;
    MUST(cudnnBackendGetAttribute, fetched.at[0], ATTR(ENGINE_NUMERICAL_NOTE),
         CUDNN_TYPE_NUMERICAL_NOTE, COUNT(notes), &count, notes);
    for (int64_t i = 0; i < count; i++)
        engine.notes |= 1U << notes[i];
    backend_destroy_all(&fetched);
    return engine;
}

void *backend_prepare_plan(const struct backend *backend, void *config)
{
    void *made = backend_create(DESCRIPTOR(EXECUTION_PLAN));
    set_child(made, ATTR(EXECUTION_PLAN_ENGINE_CONFIG), config);
    set_handle(made, ATTR(EXECUTION_PLAN_HANDLE), backend->handle);
    set_child(made, ATTR(EXECUTION_PLAN_DEVICEPROP), backend->device);
    set_child(made, ATTR(EXECUTION_PLAN_KERNEL_CACHE), backend->kernel_cache);
    return made;
}

void *backend_plan(const struct backend *backend, void *config)
{
    return backend_finalize(backend_prepare_plan(backend, config));
}

size_t backend_workspace(void *plan)
{
    return (size_t)backend_integer(plan, ATTR(EXECUTION_PLAN_WORKSPACE_SIZE));
}

void backend_fill_pack(void *pack, const struct data *data)
{
    int64_t listed[] = {UNUSED_UID, uids[Y], uids[X], uids[W]};
    void *pointers[] = {data->device[W], data->device[Y], data->device[X], data->device[W]};
    int first = is_by_the_book, count = (int)COUNT(listed) - first;
    backend_set(pack, ATTR(VARIANT_PACK_DATA_POINTERS), CUDNN_TYPE_VOID_PTR, count,
                pointers + first);
    backend_set(pack, ATTR(VARIANT_PACK_UNIQUE_IDS), CUDNN_TYPE_INT64, count, listed + first);
    backend_set(pack, ATTR(VARIANT_PACK_WORKSPACE), CUDNN_TYPE_VOID_PTR, 1, &data->workspace);
    backend_finalize(pack);
}

int backend_execute(const struct backend *backend, void *plan, const struct data *data)
{
    void *pack = backend_create(DESCRIPTOR(VARIANT_PACK));
    backend_fill_pack(pack, data);
    int status = (int)CUDA(cudnnBackendExecute)(backend->handle, plan, pack);
    backend_destroy(pack);
    return status;
}
