#include "problem.h"

#include "release.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

size_t dnn_type_bytes(cudnnDataType_t type)
{
    static const size_t bytes[] = {
        [CUDNN_DATA_FLOAT] = 4,    [CUDNN_DATA_DOUBLE] = 8,  [CUDNN_DATA_HALF] = 2,
        [CUDNN_DATA_INT8] = 1,     [CUDNN_DATA_INT32] = 4,   [CUDNN_DATA_INT8x4] = 4,
        [CUDNN_DATA_UINT8] = 1,    [CUDNN_DATA_UINT8x4] = 4, [CUDNN_DATA_INT8x32] = 32,
        [CUDNN_DATA_BFLOAT16] = 2, [CUDNN_DATA_INT64] = 8,   [CUDNN_DATA_BOOLEAN] = 1,
    };
    unsigned last = dnn_release.major >= 8 ? CUDNN_DATA_BOOLEAN : CUDNN_DATA_INT8x32;
    return (unsigned)type <= last ? bytes[type] : 0;
}

enum client_format dnn_format_of(cudnnDataType_t type)
{
    switch (type) {
    case CUDNN_DATA_DOUBLE:
        return CLIENT_DOUBLE;
    case CUDNN_DATA_HALF:
        return CLIENT_HALF;
    case CUDNN_DATA_BFLOAT16:
        return CLIENT_BFLOAT16;
    default:
        return CLIENT_FLOAT;
    }
}

/* Far above any real size, and far enough below INT64_MAX that a few can be added. */
#define SATURATED ((int64_t)1 << 56)

static int64_t saturating_product(int64_t a, int64_t b)
{
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) || product > SATURATED ? SATURATED : product;
}

int64_t dnn_tensor_elements(const struct dnn_tensor *tensor, int first_axis)
{
    int64_t elements = 1;
    for (int axis = first_axis; axis < tensor->rank; axis++)
        elements = saturating_product(elements, tensor->dims[axis]);
    return elements;
}

int64_t dnn_tensor_span(const struct dnn_tensor *tensor)
{
    int64_t span = tensor->rank > 0;
    for (int axis = 0; axis < tensor->rank; axis++)
        span += saturating_product(tensor->dims[axis] - 1, llabs(tensor->strides[axis]));
    return span;
}

void dnn_tensor_pack(struct dnn_tensor *tensor, bool channels_last)
{
    int64_t stride = channels_last ? tensor->dims[1] : 1;
    for (int axis = tensor->rank - 1; axis >= 2; axis--) {
        tensor->strides[axis] = stride;
        stride = saturating_product(stride, tensor->dims[axis]);
    }
    tensor->strides[1] = channels_last ? 1 : stride;
    tensor->strides[0] = dnn_tensor_elements(tensor, 1);
}

bool dnn_samples_are_packed(const struct dnn_tensor *tensor, bool channels_last)
{
    struct dnn_tensor packed = *tensor;
    dnn_tensor_pack(&packed, channels_last);
    for (int axis = 1; axis < tensor->rank; axis++)
        if (tensor->dims[axis] > 1 && tensor->strides[axis] != packed.strides[axis])
            return false;
    return true;
}

bool dnn_same_dims(const struct dnn_tensor *a, const struct dnn_tensor *b)
{
    return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims) == 0;
}

bool dnn_convolution_is_valid(const struct dnn_convolution *conv)
{
    for (int axis = 0; axis < conv->rank; axis++)
        if (conv->pre_pads[axis] < 0 || conv->post_pads[axis] < 0 || conv->strides[axis] < 1 ||
            conv->dilations[axis] < 1)
            return false;
    return (unsigned)conv->mode <= CUDNN_CROSS_CORRELATION && dnn_type_bytes(conv->compute_type);
}

cudnnStatus_t dnn_output_dims(const struct dnn_convolution *conv, const struct dnn_tensor *x,
                              const struct dnn_tensor *w, struct dnn_tensor *y)
{
    if (conv->rank < 1 || x->rank != conv->rank + 2 || w->rank != x->rank || conv->groups < 1 ||
        x->dims[1] != w->dims[1] * conv->groups || w->dims[0] % conv->groups != 0)
        return CUDNN_STATUS_BAD_PARAM;

    y->rank = x->rank;
    y->dims[0] = x->dims[0];
    y->dims[1] = w->dims[0];
    for (int axis = 0; axis < conv->rank; axis++) {
        int64_t padded = x->dims[axis + 2] + conv->pre_pads[axis] + conv->post_pads[axis];
        int64_t reach = (w->dims[axis + 2] - 1) * conv->dilations[axis] + 1;
        if (reach > padded)
            return CUDNN_STATUS_BAD_PARAM;
        y->dims[axis + 2] = (padded - reach) / conv->strides[axis] + 1;
    }
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t dnn_problem_check_shapes(const struct dnn_problem *problem)
{
    const struct dnn_tensor *tensors = problem->tensors;
    struct dnn_tensor expected;
    DNN_TRY(dnn_output_dims(&problem->conv, &tensors[DNN_X], &tensors[DNN_W], &expected));
    return dnn_same_dims(&expected, &tensors[DNN_Y]) ? CUDNN_STATUS_SUCCESS
                                                     : CUDNN_STATUS_BAD_PARAM;
}

static bool types_are_computable(cudnnDataType_t data, cudnnDataType_t compute)
{
    if (data == CUDNN_DATA_DOUBLE || compute != CUDNN_DATA_FLOAT)
        return data == compute && (data == CUDNN_DATA_DOUBLE || data == CUDNN_DATA_HALF);
    return data == CUDNN_DATA_FLOAT || data == CUDNN_DATA_HALF || data == CUDNN_DATA_BFLOAT16;
}

static bool runs_forwards(const struct dnn_tensor *tensor)
{
    for (int axis = 0; axis < tensor->rank; axis++)
        if (tensor->dims[axis] < 1 || (tensor->dims[axis] > 1 && tensor->strides[axis] < 1))
            return false;
    return true;
}

bool dnn_problem_is_computable(const struct dnn_problem *problem)
{
    cudnnDataType_t type = problem->tensors[DNN_X].type;
    for (enum dnn_role role = DNN_X; role < DNN_ROLES; role++)
        if (problem->tensors[role].type != type || !runs_forwards(&problem->tensors[role]))
            return false;
    return problem->conv.rank <= DNN_MAX_COMPUTED_RANK &&
           types_are_computable(type, problem->conv.compute_type);
}

enum dnn_role dnn_output_role(enum dnn_pass pass)
{
    static const enum dnn_role roles[] = {DNN_Y, DNN_X, DNN_W};
    return roles[pass];
}

void dnn_problem_trace(struct client_trace *trace, const struct dnn_problem *problem)
{
    static const char *const passes[] = {"forward", "data", "filter"};
    static const char *const roles[] = {"x", "w", "y"};
    const struct dnn_convolution *conv = &problem->conv;
    client_trace_add(trace, "pass=%s batch=%" PRId64 " type=%d", passes[problem->pass],
                     problem->tensors[DNN_X].dims[0], (int)problem->tensors[DNN_X].type);
    for (enum dnn_role role = DNN_X; role < DNN_ROLES; role++)
        client_trace_list(trace, roles[role], problem->tensors[role].dims,
                          problem->tensors[role].rank);
    client_trace_list(trace, "pad", conv->pre_pads, conv->rank);
    client_trace_list(trace, "stride", conv->strides, conv->rank);
    client_trace_list(trace, "dilation", conv->dilations, conv->rank);
    client_trace_add(trace, "groups=%" PRId64 " math=%d", conv->groups, (int)conv->math);
}
