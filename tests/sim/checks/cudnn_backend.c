/* The simulated backend API. It is linked against cuDNN 8 and 9. */
#include "cudnn/checks.h"

#include <malloc.h>

#define ATTR(name) CUDNN_ATTR_##name
#define NEW(type) create(CUDNN_BACKEND_##type##_DESCRIPTOR)
#define SET(descriptor, name, type, ...)                                                           \
    OK(cudnnBackendSetAttribute(descriptor, name, CUDNN_TYPE_##type, __VA_ARGS__))
#define NOT_SUPPORTED by_release(3000, 9)

enum {
    MOST_CONFIGS = 16
};

typedef cudnnBackendDescriptor_t descriptor_t;

static descriptor_t create(cudnnBackendDescriptorType_t type)
{
    descriptor_t descriptor;
    OK(cudnnBackendCreateDescriptor(type, &descriptor));
    return descriptor;
}

static descriptor_t finalized(descriptor_t descriptor)
{
    OK(cudnnBackendFinalize(descriptor));
    return descriptor;
}

static void set_list(descriptor_t descriptor, cudnnBackendAttributeName_t name, int count,
                     const int *values)
{
    int64_t wide[5];
    for (int i = 0; i < count; i++)
        wide[i] = values[i];
    SET(descriptor, name, INT64, count, wide);
}

/* Destroys the child at once: the parent must keep what it needs. */
static void give(descriptor_t parent, cudnnBackendAttributeName_t name, descriptor_t child)
{
    SET(parent, name, BACKEND_DESCRIPTOR, 1, &child);
    OK(cudnnBackendDestroyDescriptor(child));
}

static cudnnStatus_t read_integers(descriptor_t descriptor, cudnnBackendAttributeName_t name,
                                   int64_t capacity, int64_t *values)
{
    return cudnnBackendGetAttribute(descriptor, name, CUDNN_TYPE_INT64, capacity, NULL, values);
}

static int64_t integer(descriptor_t descriptor, cudnnBackendAttributeName_t name)
{
    int64_t value;
    OK(read_integers(descriptor, name, 1, &value));
    return value;
}

static descriptor_t child_of(descriptor_t parent, cudnnBackendAttributeName_t name,
                             descriptor_t child)
{
    OK(cudnnBackendGetAttribute(parent, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, NULL, &child));
    return child;
}

static descriptor_t tensor_of(const struct shape *shape, int role, int alignment)
{
    descriptor_t tensor = NEW(TENSOR);
    SET(tensor, ATTR(TENSOR_DATA_TYPE), DATA_TYPE, 1, &shape->type);
    set_list(tensor, ATTR(TENSOR_DIMENSIONS), shape->rank, shape->dims[role]);
    set_list(tensor, ATTR(TENSOR_STRIDES), shape->rank, shape->strides[role]);
    set_list(tensor, ATTR(TENSOR_UNIQUE_ID), 1, (int[]){"xwy"[role]});
    set_list(tensor, ATTR(TENSOR_BYTE_ALIGNMENT), 1, &alignment);
    return tensor;
}

static descriptor_t convolution_of(const struct shape *shape)
{
    descriptor_t conv = NEW(CONVOLUTION);
    int rank = shape->rank - 2;
    SET(conv, ATTR(CONVOLUTION_COMP_TYPE), DATA_TYPE, 1, &(cudnnDataType_t){compute_type(shape)});
    SET(conv, ATTR(CONVOLUTION_CONV_MODE), CONVOLUTION_MODE, 1, &shape->mode);
    set_list(conv, ATTR(CONVOLUTION_SPATIAL_DIMS), 1, &rank);
    set_list(conv, ATTR(CONVOLUTION_PRE_PADDINGS), rank, shape->pad);
    set_list(conv, ATTR(CONVOLUTION_POST_PADDINGS), rank, shape->pad);
    set_list(conv, ATTR(CONVOLUTION_FILTER_STRIDES), rank, shape->stride);
    set_list(conv, ATTR(CONVOLUTION_DILATIONS), rank, shape->dilation);
    return finalized(conv);
}

static descriptor_t operation_of(const struct shape *shape, int alignment)
{
    static const cudnnBackendDescriptorType_t types[] = {
        CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
        CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
        CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
    };
    /* Each pass has the forward pass's six attributes, in the same order. */
    int shift = 6 * (int)shape->pass;
    descriptor_t operation = create(types[shape->pass]);
    SET(operation, ATTR(OPERATION_CONVOLUTION_FORWARD_ALPHA) + shift, FLOAT, 1,
        &(float){(float)shape->alpha});
    SET(operation, ATTR(OPERATION_CONVOLUTION_FORWARD_BETA) + shift, FLOAT, 1,
        &(float){(float)shape->beta});
    give(operation, ATTR(OPERATION_CONVOLUTION_FORWARD_CONV_DESC) + shift, convolution_of(shape));
    give(operation, ATTR(OPERATION_CONVOLUTION_FORWARD_X) + shift,
         finalized(tensor_of(shape, X, alignment)));
    give(operation, ATTR(OPERATION_CONVOLUTION_FORWARD_W) + shift,
         finalized(tensor_of(shape, W, alignment)));
    give(operation, ATTR(OPERATION_CONVOLUTION_FORWARD_Y) + shift,
         finalized(tensor_of(shape, Y, alignment)));
    return operation;
}

static descriptor_t graph_of(const struct shape *shape, int alignment)
{
    descriptor_t graph = NEW(OPERATIONGRAPH);
    give(graph, ATTR(OPERATIONGRAPH_OPS), finalized(operation_of(shape, alignment)));
    SET(graph, ATTR(OPERATIONGRAPH_HANDLE), HANDLE, 1, &(cudnnHandle_t){the_handle()});
    return finalized(graph);
}

static descriptor_t heuristics_of(const struct shape *shape, int alignment,
                                  cudnnBackendHeurMode_t mode)
{
    descriptor_t heuristics = NEW(ENGINEHEUR);
    give(heuristics, ATTR(ENGINEHEUR_OPERATION_GRAPH), graph_of(shape, alignment));
    SET(heuristics, ATTR(ENGINEHEUR_MODE), HEUR_MODE, 1, &mode);
    return finalized(heuristics);
}

static int64_t results(descriptor_t heuristics, int64_t capacity, descriptor_t *configs)
{
    int64_t count;
    OK(cudnnBackendGetAttribute(heuristics, ATTR(ENGINEHEUR_RESULTS), CUDNN_TYPE_BACKEND_DESCRIPTOR,
                                capacity, &count, configs));
    return count;
}

static descriptor_t first_plan(const struct shape *shape, int alignment,
                               cudnnBackendHeurMode_t mode)
{
    descriptor_t heuristics = heuristics_of(shape, alignment, mode);
    descriptor_t config = NEW(ENGINECFG), plan = NEW(EXECUTION_PLAN);
    EXPECT(results(heuristics, 1, &config), 1);
    OK(cudnnBackendDestroyDescriptor(heuristics));
    give(plan, ATTR(EXECUTION_PLAN_ENGINE_CONFIG), config);
    return finalized(plan);
}

static size_t workspace_of(descriptor_t plan)
{
    return (size_t)integer(plan, ATTR(EXECUTION_PLAN_WORKSPACE_SIZE));
}

static descriptor_t pack_of(void *const *data, void *workspace)
{
    descriptor_t pack = NEW(VARIANT_PACK);
    SET(pack, ATTR(VARIANT_PACK_UNIQUE_IDS), INT64, 3, (int64_t[]){'y', 'x', 'w'});
    SET(pack, ATTR(VARIANT_PACK_DATA_POINTERS), VOID_PTR, 3, (void *[]){data[Y], data[X], data[W]});
    SET(pack, ATTR(VARIANT_PACK_WORKSPACE), VOID_PTR, 1, &workspace);
    return finalized(pack);
}

static struct shape small(enum pass pass)
{
    return same_size(pass, CUDNN_DATA_FLOAT, false, (int[]){8, 4, 4, 4}, 4, 3);
}

/* The legacy API is held against a reference elsewhere. */
static void agrees_with_legacy(void)
{
    for (enum pass pass = FORWARD; pass <= FILTER; pass++) {
        struct shape shape = small(pass);
        float start[3][512], ours[512], theirs[512];
        void *backend[3], *old[3];
        shape.alpha = 2;
        shape.beta = -1;
        for (int role = X; role <= Y; role++) {
            for (size_t i = 0; i < COUNT(ours); i++)
                start[role][i] = (float)between(-9, 9);
            backend[role] = upload(start[role], sizeof ours);
            old[role] = upload(start[role], sizeof ours);
        }

        descriptor_t plan = first_plan(&shape, 16, CUDNN_HEUR_MODE_INSTANT);
        struct legacy legacy = describe(shape);
        OK(cudnnBackendExecute(the_handle(), plan,
                               pack_of(backend, device_memory(workspace_of(plan)))));
        OK(convolve(&legacy, 0, old, NULL, 0));
        for (int role = X; role <= Y; role++) {
            download(ours, backend[role], sizeof ours);
            download(theirs, old[role], sizeof ours);
            for (size_t i = 0; i < COUNT(ours); i++)
                CHECK(ours[i] == theirs[i]);
        }
    }
}

static descriptor_t scalar_tensor(int uid, bool is_virtual)
{
    struct shape shape = same_size(FORWARD, CUDNN_DATA_FLOAT, false, (int[]){1, 1, 1, 1}, 1, 1);
    descriptor_t tensor = tensor_of(&shape, Y, 4);
    set_list(tensor, ATTR(TENSOR_UNIQUE_ID), 1, &uid);
    SET(tensor, ATTR(TENSOR_IS_VIRTUAL), BOOLEAN, 1, &is_virtual);
    return finalized(tensor);
}

/* y = the convolution's virtual output, combined with x. */
static descriptor_t fused_graph(cudnnPointwiseMode_t mode)
{
    struct shape shape = same_size(FORWARD, CUDNN_DATA_FLOAT, false, (int[]){1, 1, 1, 1}, 1, 1);
    descriptor_t conv = operation_of(&shape, 4), pointwise = NEW(POINTWISE);
    descriptor_t after = NEW(OPERATION_POINTWISE), graph = NEW(OPERATIONGRAPH);
    give(conv, ATTR(OPERATION_CONVOLUTION_FORWARD_Y), scalar_tensor('v', true));
    SET(pointwise, ATTR(POINTWISE_MODE), POINTWISE_MODE, 1, &mode);
    SET(pointwise, ATTR(POINTWISE_MATH_PREC), DATA_TYPE, 1, &shape.type);
    give(after, ATTR(OPERATION_POINTWISE_PW_DESCRIPTOR), finalized(pointwise));
    give(after, ATTR(OPERATION_POINTWISE_XDESC), scalar_tensor('v', true));
    give(after, ATTR(OPERATION_POINTWISE_BDESC), scalar_tensor('x', false));
    give(after, ATTR(OPERATION_POINTWISE_YDESC), scalar_tensor('y', false));
    SET(after, ATTR(OPERATION_POINTWISE_ALPHA2), FLOAT, 1, &(float){100});

    descriptor_t operations[] = {finalized(conv), finalized(after)};
    SET(graph, ATTR(OPERATIONGRAPH_OPS), BACKEND_DESCRIPTOR, 2, operations);
    SET(graph, ATTR(OPERATIONGRAPH_HANDLE), HANDLE, 1, &(cudnnHandle_t){the_handle()});
    return graph;
}

static void fused(void)
{
    EXPECT(cudnnBackendFinalize(fused_graph(CUDNN_POINTWISE_MUL)), by_release(3001, 9));

    descriptor_t engine = NEW(ENGINE), config = NEW(ENGINECFG), plan = NEW(EXECUTION_PLAN);
    give(engine, ATTR(ENGINE_OPERATION_GRAPH), finalized(fused_graph(CUDNN_POINTWISE_ADD)));
    SET(engine, ATTR(ENGINE_GLOBAL_INDEX), INT64, 1, &(int64_t){0});
    give(config, ATTR(ENGINECFG_ENGINE), finalized(engine));
    give(plan, ATTR(EXECUTION_PLAN_ENGINE_CONFIG), finalized(config));

    float y;
    void *data[] = {upload(&(float){2}, 4), upload(&(float){3}, 4), device_memory(4)};
    OK(cudnnBackendExecute(the_handle(), finalized(plan), pack_of(data, NULL)));
    download(&y, data[Y], sizeof y);
    CHECK(y == 2 * 3 + 100 * 2);
}

static void reading_back(void)
{
    struct shape shape = small(FORWARD);
    int64_t values[8];
    descriptor_t tensor = tensor_of(&shape, X, 16);
    EXPECT(read_integers(tensor, ATTR(TENSOR_DIMENSIONS), 8, values), by_release(1001, 1));
    EXPECT(integer(finalized(tensor), ATTR(TENSOR_DIMENSIONS)), 8);
    EXPECT(read_integers(tensor, ATTR(TENSOR_BYTE_ALIGNMENT), 1, values), NOT_SUPPORTED);
    EXPECT(cudnnBackendFinalize(tensor), by_release(2000, 5));
    EXPECT(cudnnBackendFinalize(tensor_of(&shape, X, 6)), by_release(2000, 3));

    descriptor_t operation = finalized(operation_of(&shape, 16));
    descriptor_t altered = child_of(operation, ATTR(OPERATION_CONVOLUTION_FORWARD_X), NEW(TENSOR));
    EXPECT(integer(altered, ATTR(TENSOR_UNIQUE_ID)), -1);
    OK(read_integers(altered, ATTR(TENSOR_DIMENSIONS), 8, values));
    OK(memcmp(values, (int64_t[]){8, 1, 4, 4, 4}, sizeof(int64_t[5])));

    descriptor_t pack = pack_of((void *[3]){0}, NULL);
    EXPECT(read_integers(pack, ATTR(VARIANT_PACK_UNIQUE_IDS), 3, values), NOT_SUPPORTED);
    EXPECT(cudnnBackendGetAttribute(graph_of(&shape, 16), ATTR(OPERATIONGRAPH_OPS),
                                    CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, NULL, &operation),
           NOT_SUPPORTED);
    shape.dims[Y][0]++;
    EXPECT(cudnnBackendFinalize(operation_of(&shape, 16)), by_release(2000, 3));
}

static bool is_nondeterministic(descriptor_t engine)
{
    cudnnBackendNumericalNote_t notes[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
    int64_t count;
    OK(cudnnBackendGetAttribute(engine, ATTR(ENGINE_NUMERICAL_NOTE), CUDNN_TYPE_NUMERICAL_NOTE,
                                COUNT(notes), &count, notes));
    return count > 0 && notes[count - 1] == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC;
}

static void engine_lists(void)
{
    struct shape shape = small(FILTER);
    descriptor_t heuristics = heuristics_of(&shape, 16, CUDNN_HEUR_MODE_A), configs[MOST_CONFIGS];
    for (int i = 0; i < MOST_CONFIGS; i++)
        configs[i] = NEW(ENGINECFG);
    int64_t count = results(heuristics, MOST_CONFIGS, configs), nondeterministic = 0;
    CHECK(count > 1 && count < results(heuristics, 0, NULL));
    for (int64_t i = 0; i < count; i++)
        nondeterministic +=
            is_nondeterministic(child_of(configs[i], ATTR(ENGINECFG_ENGINE), NEW(ENGINE)));
    EXPECT(nondeterministic, 1);

    EXPECT(results(heuristics, 1, configs), 0);
    OK(cudnnBackendInitialize(configs[0]));
    EXPECT(results(heuristics, 1, configs), 1);
    EXPECT(workspace_of(first_plan(&shape, 16, CUDNN_HEUR_MODE_FALLBACK)), 0);

    size_t plain = workspace_of(first_plan(&shape, 16, CUDNN_HEUR_MODE_A));
    shape.beta = 1;
    CHECK(workspace_of(first_plan(&shape, 16, CUDNN_HEUR_MODE_A)) > plain);
}

static void alignment(void)
{
    struct shape shape = same_size(FORWARD, CUDNN_DATA_HALF, true, (int[]){2, 8, 4, 4}, 8, 3);
    descriptor_t aligned = first_plan(&shape, 16, CUDNN_HEUR_MODE_A);
    descriptor_t loose = first_plan(&shape, 8, CUDNN_HEUR_MODE_A);
    CHECK(workspace_of(loose) > workspace_of(aligned));

    void *data[] = {(char *)device_memory(MIB) + 8, device_memory(MIB), device_memory(MIB)};
    descriptor_t pack = pack_of(data, device_memory(MIB));
    EXPECT(cudnnBackendExecute(the_handle(), aligned, pack), by_release(2003, 3));
    OK(cudnnBackendExecute(the_handle(), loose, pack));
    EXPECT(cudnnBackendExecute(the_handle(), loose, pack_of(data, NULL)), by_release(2002, 3));

    descriptor_t config = child_of(aligned, ATTR(EXECUTION_PLAN_ENGINE_CONFIG), NEW(ENGINECFG));
    int64_t index =
        integer(child_of(config, ATTR(ENGINECFG_ENGINE), NEW(ENGINE)), ATTR(ENGINE_GLOBAL_INDEX));
    for (int declared = 8; declared <= 16; declared += 8) {
        descriptor_t engine = NEW(ENGINE);
        give(engine, ATTR(ENGINE_OPERATION_GRAPH), graph_of(&shape, declared));
        SET(engine, ATTR(ENGINE_GLOBAL_INDEX), INT64, 1, &index);
        EXPECT(cudnnBackendFinalize(engine), declared == 16 ? 0 : NOT_SUPPORTED);
    }
}

static void memory_stays_flat(void)
{
    struct shape shape = small(FORWARD);
    size_t before = 0;
    for (int round = 0; round < 2000; round++) {
        if (round == 100)
            before = mallinfo2().uordblks;
        OK(cudnnBackendDestroyDescriptor(first_plan(&shape, 16, CUDNN_HEUR_MODE_A)));
    }
    CHECK(mallinfo2().uordblks < before + 4096);
}

/* Ends in a violation. */
static void short_workspace(void)
{
    struct shape shape = small(FORWARD);
    descriptor_t plan = first_plan(&shape, 16, CUDNN_HEUR_MODE_A);
    void *data[] = {device_memory(MIB), device_memory(MIB), device_memory(MIB)};
    OK(cudnnBackendExecute(the_handle(), plan,
                           pack_of(data, device_memory(workspace_of(plan) - 1))));
}

int main(int argc, char **argv)
{
    static const struct check_case cases[] = {
        CASE(agrees_with_legacy), CASE(fused),     CASE(reading_back),
        CASE(engine_lists),       CASE(alignment), CASE(memory_stays_flat),
        CASE(short_workspace),
    };
    return run_case(argc, argv, cases, COUNT(cases));
}
