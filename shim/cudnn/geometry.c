#include "cudnn/geometry.h"

#include "base/numbers.h"
#include "slicing/search.h"

/* cuDNN's FFT method takes no larger image. */
#define LARGEST_FFT_SIDE 256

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

void gs_tensor_pack(struct gs_tensor *tensor)
{
    uint64_t stride = 1;
    for (long long axis = tensor->rank - 1; axis >= 0; axis--) {
        tensor->strides[axis] = (long long)stride;
        stride *= (uint64_t)tensor->dims[axis];
    }
}

/* The bytes from the first element to the end of the last, over the axes from `first`; or 0. */
static long long span_from(const struct gs_tensor *tensor, int first)
{
    long long span = 1, reach;
    for (int axis = first; axis < tensor->rank; axis++)
        if (tensor->dims[axis] < 1 || tensor->strides[axis] < 0 ||
            __builtin_mul_overflow(tensor->dims[axis] - 1, tensor->strides[axis], &reach) ||
            __builtin_add_overflow(span, reach, &span))
            return 0;
    return __builtin_mul_overflow(span, gs_tensor_element_bytes(tensor), &span) ? 0 : span;
}

uint64_t gs_tensor_span_bytes(const struct gs_tensor *tensor)
{
    return (uint64_t)span_from(tensor, 0);
}

static uint64_t sample_distance(const struct gs_tensor *tensor)
{
    return (uint64_t)tensor->strides[0] * gs_tensor_element_bytes(tensor);
}

bool gs_tensor_has_outer_batch(const struct gs_tensor *tensor)
{
    return span_from(tensor, 0) && sample_distance(tensor) >= (uint64_t)span_from(tensor, 1);
}

uint64_t gs_tensor_slice_step(const struct gs_tensor *tensor, uint64_t alignment)
{
    return gs_aligned_step(sample_distance(tensor), alignment);
}

uint64_t gs_conv_slice_step(const struct gs_conv_geometry *geometry, uint64_t x_alignment,
                            uint64_t y_alignment)
{
    return gs_max(gs_tensor_slice_step(&geometry->x, x_alignment),
                  gs_tensor_slice_step(&geometry->y, y_alignment));
}

void *gs_tensor_sample(const struct gs_tensor *tensor, const void *data, uint64_t sample)
{
    return data ? (char *)data + sample * sample_distance(tensor) : NULL;
}

bool gs_tensors_overlap(struct gs_placed_tensor a, struct gs_placed_tensor b)
{
    uintptr_t a_start = (uintptr_t)a.data, a_span = (uintptr_t)span_from(a.tensor, 0);
    uintptr_t b_start = (uintptr_t)b.data, b_span = (uintptr_t)span_from(b.tensor, 0);
    return !a_span || !b_span || a_start - b_start < b_span || b_start - a_start < a_span;
}

/* Two tensors may share each sample's block, as the channels of a concatenation do. */
bool gs_slices_collide(struct gs_placed_tensor output, struct gs_placed_tensor input)
{
    if (!gs_tensors_overlap(output, input))
        return false;
    uint64_t distance = sample_distance(output.tensor);
    uintptr_t end = (uintptr_t)output.data + (uintptr_t)span_from(output.tensor, 1);
    return distance != sample_distance(input.tensor) || !span_from(input.tensor, 0) ||
           end > (uintptr_t)input.data + distance;
}

/* A kernel that converts floats to half makes a half gradient too, which is then widened. */
static bool has_16_bit_filter(const struct gs_conv_geometry *geometry)
{
    return gs_tensor_element_bytes(&geometry->w) < 4 ||
           (geometry->w.type == CUDNN_DATA_FLOAT &&
            geometry->math_type == CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION);
}

const char *gs_conv_obstacle(const struct gs_conv_geometry *geometry)
{
    const struct gs_tensor *x = &geometry->x, *y = &geometry->y;
    if (!gs_tensor_element_bytes(x) || !gs_tensor_element_bytes(y) ||
        !gs_tensor_element_bytes(&geometry->w))
        return "only float, double, half and bfloat16 tensors are sliced";
    if (x->dims[0] != y->dims[0] || x->dims[0] < 2)
        return "it has a batch of one";
    if (!gs_tensor_has_outer_batch(x) || !gs_tensor_has_outer_batch(y))
        return "its batch is not the outermost dimension";
    if (geometry->pass == GS_CONV_BACKWARD_FILTER && has_16_bit_filter(geometry))
        return "summing a 16-bit filter gradient over slices would lose precision";
    return NULL;
}

/* Unfolding takes a copy of the input for each tap, and an FFT a padded plane for each pair. */
uint64_t gs_conv_plausible_workspace(const struct gs_conv_geometry *geometry)
{
    const struct gs_tensor *x = &geometry->x, *w = &geometry->w, *y = &geometry->y;
    double taps = 1, points = 1;
    for (int axis = 2; axis < x->rank; axis++) {
        taps *= (double)w->dims[axis];
        points *=
            x->dims[axis] <= LARGEST_FFT_SIDE ? 2 * (double)(x->dims[axis] + w->dims[axis]) : 0;
    }
    double planes = (double)x->dims[0] * ((double)x->dims[1] + (double)y->dims[1]) +
                    (double)w->dims[0] * (double)w->dims[1];
    double tensors = (double)span_from(x, 0) + (double)span_from(y, 0) + (double)span_from(w, 0);
    double bytes = (taps + 8) * tensors + 16 * points * planes;
    return bytes >= 0 && bytes < 0x1p63 ? (uint64_t)bytes : UINT64_MAX;
}

/* `batched` is the input that has a batch; `other` is the remaining one. */
struct roles {
    struct gs_placed_tensor output, batched, other;
};

static struct roles roles_of(const struct gs_conv_geometry *geometry,
                             const struct gs_conv_operands *data)
{
    struct gs_placed_tensor x = {&geometry->x, data->x}, w = {&geometry->w, data->w},
                            y = {&geometry->y, data->y};
    if (geometry->pass == GS_CONV_BACKWARD_FILTER)
        return (struct roles){w, x, y};
    return geometry->pass == GS_CONV_FORWARD ? (struct roles){y, x, w} : (struct roles){x, y, w};
}

bool gs_conv_overwrites_input(const struct gs_conv_geometry *geometry,
                              const struct gs_conv_operands *data)
{
    struct roles roles = roles_of(geometry, data);
    return gs_tensors_overlap(roles.output, roles.batched) ||
           gs_tensors_overlap(roles.output, roles.other);
}

bool gs_conv_slices_collide(const struct gs_conv_geometry *geometry,
                            const struct gs_conv_operands *data)
{
    if (geometry->pass == GS_CONV_BACKWARD_FILTER)
        return gs_conv_overwrites_input(geometry, data);
    struct roles roles = roles_of(geometry, data);
    return gs_slices_collide(roles.output, roles.batched) ||
           gs_tensors_overlap(roles.output, roles.other);
}
