#include "cufft/shape.h"

#include "process/text.h"

#define MOST_ELEMENTS 0x1p52

static bool layout_is_sane(const struct gs_fft_shape *shape, const struct gs_fft_layout *layout)
{
    double elements = (double)layout->stride * (double)shape->n[0];
    for (int axis = 1; axis < shape->rank; axis++) {
        if (layout->embed[axis] < 1)
            return false;
        elements *= (double)layout->embed[axis] + (double)shape->n[axis];
    }
    return layout->stride > 0 && layout->dist >= 0 &&
           elements + (double)layout->dist * (double)shape->batch < MOST_ELEMENTS;
}

bool gs_fft_is_sane(const struct gs_fft_shape *shape)
{
    if (shape->rank < 1 || shape->rank > GS_FFT_MAX_RANK || shape->batch < 1)
        return false;
    double elements = (double)shape->batch;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->n[axis] < 1)
            return false;
        elements *= (double)shape->n[axis];
    }
    return elements < MOST_ELEMENTS &&
           (!shape->advanced || (layout_is_sane(shape, &shape->layout[GS_FFT_IN]) &&
                                 layout_is_sane(shape, &shape->layout[GS_FFT_OUT])));
}

bool gs_fft_is_real(const struct gs_fft_shape *shape, enum gs_fft_side side)
{
    return shape->kind == (side == GS_FFT_IN ? GS_FFT_R2C : GS_FFT_C2R);
}

uint64_t gs_fft_complex_bytes(const struct gs_fft_shape *shape)
{
    return shape->precision == GS_FFT_DOUBLE ? 16 : shape->precision == GS_FFT_SINGLE ? 8 : 4;
}

uint64_t gs_fft_element_bytes(const struct gs_fft_shape *shape, enum gs_fft_side side)
{
    return gs_fft_complex_bytes(shape) / (gs_fft_is_real(shape, side) ? 2 : 1);
}

long long gs_fft_extent(const struct gs_fft_shape *shape, enum gs_fft_side side, int axis)
{
    bool halved =
        axis == shape->rank - 1 && shape->kind != GS_FFT_C2C && !gs_fft_is_real(shape, side);
    return halved ? shape->n[axis] / 2 + 1 : shape->n[axis];
}

struct gs_fft_layout gs_fft_actual_layout(const struct gs_fft_shape *shape, enum gs_fft_side side,
                                          bool in_place)
{
    if (shape->advanced)
        return shape->layout[side];
    struct gs_fft_layout layout = {.stride = 1, .dist = 1};
    for (int axis = 0; axis < shape->rank; axis++) {
        bool padded = in_place && axis == shape->rank - 1 && gs_fft_is_real(shape, side);
        layout.embed[axis] =
            padded ? 2 * (shape->n[axis] / 2 + 1) : gs_fft_extent(shape, side, axis);
        layout.dist *= layout.embed[axis];
    }
    return layout;
}

long long gs_fft_axis_stride(const struct gs_fft_shape *shape, const struct gs_fft_layout *layout,
                             int axis)
{
    long long stride = layout->stride;
    for (int inner = axis + 1; inner < shape->rank; inner++)
        stride *= layout->embed[inner];
    return stride;
}

uint64_t gs_fft_item_distance_bytes(const struct gs_fft_shape *shape, enum gs_fft_side side,
                                    bool in_place)
{
    return (uint64_t)gs_fft_actual_layout(shape, side, in_place).dist *
           gs_fft_element_bytes(shape, side);
}

static uint64_t item_span_bytes(const struct gs_fft_shape *shape, enum gs_fft_side side,
                                bool in_place)
{
    struct gs_fft_layout layout = gs_fft_actual_layout(shape, side, in_place);
    long long elements = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        elements +=
            (gs_fft_extent(shape, side, axis) - 1) * gs_fft_axis_stride(shape, &layout, axis);
    return (uint64_t)elements * gs_fft_element_bytes(shape, side);
}

uint64_t gs_fft_span_bytes(const struct gs_fft_shape *shape, enum gs_fft_side side, bool in_place)
{
    return (uint64_t)(shape->batch - 1) * gs_fft_item_distance_bytes(shape, side, in_place) +
           item_span_bytes(shape, side, in_place);
}

static bool items_are_consecutive(const struct gs_fft_shape *shape, enum gs_fft_side side)
{
    return shape->batch == 1 ||
           gs_fft_item_distance_bytes(shape, side, false) >= item_span_bytes(shape, side, false);
}

bool gs_fft_is_disjoint(const struct gs_fft_shape *shape, enum gs_fft_side side)
{
    struct gs_fft_layout layout = gs_fft_actual_layout(shape, side, false);
    for (int axis = 1; axis < shape->rank; axis++)
        if (layout.embed[axis] < gs_fft_extent(shape, side, axis))
            return false;
    bool interleaved = layout.dist > 0 && (shape->batch - 1) * layout.dist < layout.stride;
    return interleaved || items_are_consecutive(shape, side);
}

static bool distances_match(const struct gs_fft_shape *shape)
{
    return shape->batch == 1 || gs_fft_item_distance_bytes(shape, GS_FFT_IN, true) ==
                                    gs_fft_item_distance_bytes(shape, GS_FFT_OUT, true);
}

/* Whether the first `axes` axes have the same strides in bytes on both sides. */
static bool strides_match(const struct gs_fft_shape *shape, int axes)
{
    for (int axis = 0; axis < axes; axis++)
        if ((uint64_t)gs_fft_axis_stride(shape, &shape->layout[GS_FFT_IN], axis) *
                gs_fft_element_bytes(shape, GS_FFT_IN) !=
            (uint64_t)gs_fft_axis_stride(shape, &shape->layout[GS_FFT_OUT], axis) *
                gs_fft_element_bytes(shape, GS_FFT_OUT))
            return false;
    return true;
}

static bool elements_stay_in_place(const struct gs_fft_shape *shape)
{
    return shape->kind == GS_FFT_C2C && distances_match(shape) &&
           strides_match(shape, shape->rank) && gs_fft_is_disjoint(shape, GS_FFT_IN);
}

bool gs_fft_items_stay_in_place(const struct gs_fft_shape *shape)
{
    return !shape->advanced || elements_stay_in_place(shape) ||
           (distances_match(shape) && items_are_consecutive(shape, GS_FFT_IN) &&
            items_are_consecutive(shape, GS_FFT_OUT));
}

bool gs_fft_rows_stay_in_place(const struct gs_fft_shape *shape)
{
    return !shape->advanced || elements_stay_in_place(shape) ||
           (gs_fft_items_stay_in_place(shape) && strides_match(shape, shape->rank - 1) &&
            gs_fft_is_disjoint(shape, GS_FFT_IN) && gs_fft_is_disjoint(shape, GS_FFT_OUT));
}

uint64_t gs_fft_worst_workspace(const struct gs_fft_shape *shape)
{
    uint64_t bytes = 8 * gs_fft_complex_bytes(shape) * (uint64_t)shape->batch;
    for (int axis = 0; axis < shape->rank; axis++)
        bytes *= (uint64_t)shape->n[axis];
    return bytes;
}

bool gs_fft_needs_bluestein(const struct gs_fft_shape *shape)
{
    for (int axis = 0; axis < shape->rank; axis++) {
        long long rest = shape->n[axis];
        for (long long factor = 2; factor <= 127; factor++)
            while (rest % factor == 0)
                rest /= factor;
        if (rest > 1)
            return true;
    }
    return false;
}

uint64_t gs_fft_hash(const struct gs_fft_shape *shape, uint64_t salt)
{
    long long head[] = {(long long)salt, shape->kind, shape->precision, shape->batch,
                        shape->advanced};
    uint64_t hash = gs_hash(GS_HASH_SEED, head, sizeof head);
    hash = gs_hash(hash, shape->n, (size_t)shape->rank * sizeof *shape->n);
    return shape->advanced ? gs_hash(hash, shape->layout, sizeof shape->layout) : hash;
}
