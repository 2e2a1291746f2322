#include "cudnn/geometry.h"

#include "budget/slices.h"

uint64_t gs_tensor_element_bytes(const struct gs_tensor *tensor)
{
    switch (tensor->type) {
    case CUDNN_DATA_DOUBLE:
        return 8;
    case CUDNN_DATA_FLOAT:
        return 4;
    case CUDNN_DATA_HALF:
    case CUDNN_DATA_BFLOAT16:
        return 2;
    default:
        return 0;
    }
}

uint64_t gs_tensor_sample_distance(const struct gs_tensor *tensor)
{
    return (uint64_t)tensor->strides[0] * gs_tensor_element_bytes(tensor);
}

bool gs_tensor_has_outer_batch(const struct gs_tensor *tensor)
{
    long long span = 1;
    for (int axis = 1; axis < tensor->rank; axis++) {
        if (tensor->dims[axis] < 1 || tensor->strides[axis] < 0)
            return false;
        span += (tensor->dims[axis] - 1) * tensor->strides[axis];
    }
    return tensor->strides[0] >= span;
}

uint64_t gs_tensor_slice_step(const struct gs_tensor *tensor, uint64_t alignment)
{
    return gs_aligned_step(gs_tensor_sample_distance(tensor), alignment);
}

const char *gs_conv_obstacle(const struct gs_conv_geometry *geometry)
{
    const struct gs_tensor *x = &geometry->x, *y = &geometry->y;
    if (!gs_tensor_element_bytes(x) || !gs_tensor_element_bytes(y))
        return "only float, double, half and bfloat16 tensors are sliced";
    if (x->dims[0] != y->dims[0] || x->dims[0] < 2)
        return "it has a batch of one";
    if (!gs_tensor_has_outer_batch(x) || !gs_tensor_has_outer_batch(y))
        return "its batch is not the outermost dimension";
    if (geometry->pass == GS_CONV_BACKWARD_FILTER && gs_tensor_element_bytes(&geometry->w) < 4)
        return "summing a 16-bit filter gradient over slices would lose precision";
    return NULL;
}
