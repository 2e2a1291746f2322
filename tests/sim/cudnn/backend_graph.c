/*
 * From tensors to operation graphs. A graph is one convolution; a forward one may be followed by up
 * to two additions and then a ReLU, joined by virtual tensors.
 */
#include "backend.h"

#include "release.h"

#include <float.h>

#define LARGEST_SIZE ((int64_t)1 << 31)

/* An operation's attributes are numbered in this order, from its alpha. */
enum operation_slot {
    SLOT_ALPHA,
    SLOT_BETA,
    SLOT_CONVOLUTION,
    SLOT_W,
    SLOT_X,
    SLOT_Y,
};

static bool is_convolution(const struct dnn_bag *operation)
{
    return operation->type != DESCRIPTOR(OPERATION_POINTWISE);
}

static enum dnn_pass pass_of(const struct dnn_bag *operation)
{
    if (operation->type == DESCRIPTOR(OPERATION_CONVOLUTION_FORWARD))
        return DNN_FORWARD;
    return operation->type == DESCRIPTOR(OPERATION_CONVOLUTION_BACKWARD_DATA) ? DNN_BACKWARD_DATA
                                                                              : DNN_BACKWARD_FILTER;
}

static cudnnBackendAttributeName_t name_of(const struct dnn_bag *operation,
                                           enum operation_slot slot)
{
    static const cudnnBackendAttributeName_t alphas[] = {
        ATTR(OPERATION_CONVOLUTION_FORWARD_ALPHA),
        ATTR(OPERATION_CONVOLUTION_BWD_DATA_ALPHA),
        ATTR(OPERATION_CONVOLUTION_BWD_FILTER_ALPHA),
    };
    return alphas[pass_of(operation)] + slot;
}

static const struct dnn_bag *operand_of(const struct dnn_bag *operation, enum dnn_role role)
{
    static const enum operation_slot slots[] = {SLOT_X, SLOT_W, SLOT_Y};
    return dnn_bag_child(operation, name_of(operation, slots[role]));
}

/* Returns how many there are. */
static int read_list(const struct dnn_bag *bag, cudnnBackendAttributeName_t name, int64_t *to)
{
    const struct dnn_value *value = dnn_bag_find(bag, name);
    for (int64_t i = 0; i < value->count; i++)
        to[i] = dnn_value_integer(value, i);
    return (int)value->count;
}

static struct dnn_tensor tensor_of(const struct dnn_bag *bag)
{
    struct dnn_tensor tensor = {.type = dnn_bag_integer(bag, ATTR(TENSOR_DATA_TYPE), 0)};
    tensor.rank = read_list(bag, ATTR(TENSOR_DIMENSIONS), tensor.dims);
    read_list(bag, ATTR(TENSOR_STRIDES), tensor.strides);
    return tensor;
}

static bool all_are_sizes(const int64_t *values, int count)
{
    for (int i = 0; i < count; i++)
        if (values[i] < 0 || values[i] > LARGEST_SIZE)
            return false;
    return true;
}

cudnnStatus_t dnn_finalize_tensor(const struct dnn_bag *bag)
{
    struct dnn_tensor tensor = tensor_of(bag);
    int64_t alignment = dnn_bag_integer(bag, ATTR(TENSOR_BYTE_ALIGNMENT), 0);
    int64_t element = (int64_t)dnn_type_bytes(tensor.type);
    if (!element || alignment < 1 || alignment % element != 0 ||
        dnn_bag_count(bag, ATTR(TENSOR_STRIDES)) != tensor.rank ||
        !all_are_sizes(tensor.dims, tensor.rank))
        return CUDNN_STATUS_BAD_PARAM;
    return CUDNN_STATUS_SUCCESS;
}

static struct dnn_convolution convolution_of(const struct dnn_bag *bag)
{
    struct dnn_convolution conv = {
        .mode = dnn_bag_integer(bag, ATTR(CONVOLUTION_CONV_MODE), 0),
        .compute_type = dnn_bag_integer(bag, ATTR(CONVOLUTION_COMP_TYPE), 0),
        .math = CUDNN_TENSOR_OP_MATH,
    };
    conv.rank = read_list(bag, ATTR(CONVOLUTION_PRE_PADDINGS), conv.pre_pads);
    read_list(bag, ATTR(CONVOLUTION_POST_PADDINGS), conv.post_pads);
    read_list(bag, ATTR(CONVOLUTION_FILTER_STRIDES), conv.strides);
    read_list(bag, ATTR(CONVOLUTION_DILATIONS), conv.dilations);
    return conv;
}

cudnnStatus_t dnn_finalize_convolution(const struct dnn_bag *bag)
{
    struct dnn_convolution conv = convolution_of(bag);
    int64_t rank = dnn_bag_integer(bag, ATTR(CONVOLUTION_SPATIAL_DIMS), 0);
    for (cudnnBackendAttributeName_t list = ATTR(CONVOLUTION_DILATIONS);
         list <= ATTR(CONVOLUTION_PRE_PADDINGS); list++)
        if (dnn_bag_count(bag, list) != rank)
            return CUDNN_STATUS_BAD_PARAM;
    return dnn_convolution_is_valid(&conv) ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_BAD_PARAM;
}

static struct dnn_problem problem_of(const struct dnn_bag *operation)
{
    struct dnn_problem problem = {
        .pass = pass_of(operation),
        .conv = convolution_of(dnn_bag_child(operation, name_of(operation, SLOT_CONVOLUTION))),
        .accumulates = dnn_bag_real(operation, name_of(operation, SLOT_BETA), 0) != 0,
    };
    for (enum dnn_role role = DNN_X; role < DNN_ROLES; role++)
        problem.tensors[role] = tensor_of(operand_of(operation, role));

    const struct dnn_tensor *w = &problem.tensors[DNN_W];
    problem.conv.groups = w->dims[1] > 0 ? problem.tensors[DNN_X].dims[1] / w->dims[1] : 0;
    problem.filter_is_channels_last = !dnn_samples_are_packed(w, false);
    return problem;
}

cudnnStatus_t dnn_finalize_operation(const struct dnn_bag *bag)
{
    struct dnn_problem problem = problem_of(bag);
    return dnn_problem_check_shapes(&problem);
}

struct dnn_bag *dnn_operation_tensor(const struct dnn_bag *operation,
                                     cudnnBackendAttributeName_t name)
{
    struct dnn_tensor plain = tensor_of(dnn_bag_child(operation, name));
    int64_t groups = problem_of(operation).conv.groups;
    int split = name == name_of(operation, SLOT_W) ? 0 : 1;

    /* The channels, or the filter's outputs, are split into groups and their members. */
    int64_t dims[CUDNN_DIM_MAX + 1], strides[CUDNN_DIM_MAX + 1];
    for (int axis = 0; axis <= plain.rank; axis++) {
        dims[axis] = plain.dims[axis - (axis > split)];
        strides[axis] = plain.strides[axis - (axis > split)];
    }
    int64_t members = groups > 1 ? plain.dims[split] / groups : plain.dims[split];
    dims[split] = groups;
    dims[split + 1] = members;
    strides[split] = plain.strides[split] * members;

    struct dnn_bag *bag = dnn_bag_new(DESCRIPTOR(TENSOR));
    int64_t count = plain.rank < CUDNN_DIM_MAX ? plain.rank + 1 : CUDNN_DIM_MAX;
    int64_t uid = -1, alignment = (int64_t)dnn_type_bytes(plain.type);
    dnn_bag_set(bag, ATTR(TENSOR_DATA_TYPE), CUDNN_TYPE_DATA_TYPE, 1, &plain.type);
    dnn_bag_set(bag, ATTR(TENSOR_DIMENSIONS), CUDNN_TYPE_INT64, count, dims);
    dnn_bag_set(bag, ATTR(TENSOR_STRIDES), CUDNN_TYPE_INT64, count, strides);
    dnn_bag_set(bag, ATTR(TENSOR_UNIQUE_ID), CUDNN_TYPE_INT64, 1, &uid);
    dnn_bag_set(bag, ATTR(TENSOR_BYTE_ALIGNMENT), CUDNN_TYPE_INT64, 1, &alignment);
    bag->finalized = true;
    return bag;
}

static int64_t uid_of(const struct dnn_bag *tensor)
{
    return dnn_bag_integer(tensor, ATTR(TENSOR_UNIQUE_ID), 0);
}

static bool is_virtual(const struct dnn_bag *tensor)
{
    return dnn_bag_integer(tensor, ATTR(TENSOR_IS_VIRTUAL), false);
}

static bool is_plain_memory(const struct dnn_bag *tensor)
{
    return !is_virtual(tensor) && !dnn_bag_integer(tensor, ATTR(TENSOR_IS_BY_VALUE), false) &&
           dnn_bag_integer(tensor, ATTR(TENSOR_VECTOR_COUNT), 1) == 1 &&
           !dnn_bag_integer(tensor, ATTR(TENSOR_REORDERING_MODE), 0) &&
           !dnn_bag_child(tensor, ATTR(TENSOR_RAGGED_OFFSET_DESC));
}

static void bind(struct dnn_graph *graph, int operand, const struct dnn_bag *tensor)
{
    int64_t alignment = dnn_bag_integer(tensor, ATTR(TENSOR_BYTE_ALIGNMENT), 0);
    graph->bindings[operand] = (struct dnn_binding){uid_of(tensor), alignment};
    graph->has_engines = graph->has_engines && is_plain_memory(tensor);

    /* The lowest bit that is set in any of them is the alignment that all of them have. */
    alignment |= graph->problem.declared_alignment;
    graph->problem.declared_alignment = alignment & -alignment;
}

static bool is_plain_relu(const struct dnn_bag *pointwise)
{
    return dnn_bag_integer(pointwise, ATTR(POINTWISE_MODE), 0) == CUDNN_POINTWISE_RELU_FWD &&
           dnn_bag_real(pointwise, ATTR(POINTWISE_RELU_LOWER_CLIP), 0) == 0 &&
           dnn_bag_real(pointwise, ATTR(POINTWISE_RELU_LOWER_CLIP_SLOPE), 0) == 0 &&
           dnn_bag_real(pointwise, ATTR(POINTWISE_RELU_UPPER_CLIP), FLT_MAX) >= FLT_MAX;
}

static bool append_pointwise(struct dnn_graph *graph, const struct dnn_bag *operation)
{
    struct dnn_blend *blend = &graph->blend;
    const struct dnn_bag *pointwise =
        dnn_bag_child(operation, ATTR(OPERATION_POINTWISE_PW_DESCRIPTOR));
    const struct dnn_bag *addend = dnn_bag_child(operation, ATTR(OPERATION_POINTWISE_BDESC));
    if (blend->relu)
        return false;

    double scale = dnn_bag_real(operation, ATTR(OPERATION_POINTWISE_ALPHA1), 1);
    blend->alpha *= scale;
    for (int i = 0; i < blend->addend_count; i++)
        blend->addends[i].scale *= scale;
    blend->relu = is_plain_relu(pointwise);
    if (blend->relu)
        return true;

    if (dnn_bag_integer(pointwise, ATTR(POINTWISE_MODE), 0) != CUDNN_POINTWISE_ADD || !addend ||
        blend->addend_count == DNN_MAX_ADDENDS)
        return false;
    bind(graph, DNN_ROLES + blend->addend_count, addend);
    blend->addends[blend->addend_count++] = (struct dnn_addend){
        tensor_of(addend), dnn_bag_real(operation, ATTR(OPERATION_POINTWISE_ALPHA2), 1)};
    return true;
}

/* Follows the operations after the convolution. Returns their last output, or NULL. */
static const struct dnn_bag *follow_chain(struct dnn_graph *graph,
                                          const struct dnn_value *operations,
                                          const struct dnn_bag *output)
{
    for (int64_t i = 1; i < operations->count; i++) {
        const struct dnn_bag *operation = dnn_value_pointer(operations, i);
        if (graph->problem.pass != DNN_FORWARD || graph->problem.accumulates ||
            is_convolution(operation) || !is_virtual(output) ||
            uid_of(dnn_bag_child(operation, ATTR(OPERATION_POINTWISE_XDESC))) != uid_of(output) ||
            !append_pointwise(graph, operation))
            return NULL;
        output = dnn_bag_child(operation, ATTR(OPERATION_POINTWISE_YDESC));
    }
    return output;
}

static cudnnStatus_t read_graph(struct dnn_graph *graph, const struct dnn_value *operations)
{
    const struct dnn_bag *first = dnn_value_pointer(operations, 0);
    if (!is_convolution(first))
        return CUDNN_STATUS_NOT_SUPPORTED_GRAPH_PATTERN;
    graph->problem = problem_of(first);
    graph->blend.alpha = dnn_bag_real(first, name_of(first, SLOT_ALPHA), 1);
    graph->blend.beta = dnn_bag_real(first, name_of(first, SLOT_BETA), 0);

    const struct dnn_bag *y = follow_chain(graph, operations, operand_of(first, DNN_Y));
    if (!y)
        return CUDNN_STATUS_NOT_SUPPORTED_GRAPH_PATTERN;
    graph->problem.tensors[DNN_Y] = tensor_of(y);
    bind(graph, DNN_X, operand_of(first, DNN_X));
    bind(graph, DNN_W, operand_of(first, DNN_W));
    bind(graph, DNN_Y, y);

    for (int i = 0; i < graph->blend.addend_count; i++)
        if (!dnn_addend_fits(&graph->blend.addends[i].tensor, &graph->problem.tensors[DNN_Y]))
            return CUDNN_STATUS_BAD_PARAM;
    return dnn_problem_check_shapes(&graph->problem);
}

cudnnStatus_t dnn_finalize_graph(struct dnn_bag *bag)
{
    if (dnn_release.major < 9 && !dnn_bag_integer(bag, ATTR(OPERATIONGRAPH_HANDLE), 0))
        return CUDNN_STATUS_BAD_PARAM;
    struct dnn_graph graph = {.has_engines = true};
    DNN_TRY(read_graph(&graph, dnn_bag_find(bag, ATTR(OPERATIONGRAPH_OPS))));
    bag->graph = client_scratch(sizeof graph);
    *bag->graph = graph;
    return CUDNN_STATUS_SUCCESS;
}
