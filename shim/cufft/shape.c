#include "cufft/shape.h"

#include "base/numbers.h"
#include "base/text.h"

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

static uint64_t axis_bytes(const struct gs_fft_shape *shape, enum gs_fft_side side, int axis)
{
    struct gs_fft_layout layout = gs_fft_actual_layout(shape, side, false);
    return (uint64_t)gs_fft_axis_stride(shape, &layout, axis) * gs_fft_element_bytes(shape, side);
}

/* A block is what is left once the item and the first `outer` axes are fixed. */
static uint64_t block_span(const struct gs_fft_shape *shape, enum gs_fft_side side, int outer)
{
    uint64_t bytes = gs_fft_element_bytes(shape, side);
    for (int axis = outer; axis < shape->rank; axis++)
        bytes += (uint64_t)(gs_fft_extent(shape, side, axis) - 1) * axis_bytes(shape, side, axis);
    return bytes;
}

uint64_t gs_fft_span_bytes(const struct gs_fft_shape *shape, enum gs_fft_side side)
{
    return (uint64_t)(shape->batch - 1) * gs_fft_item_distance_bytes(shape, side, false) +
           block_span(shape, side, 0);
}

/* Blocks of `span` bytes never meet if each step, from the shortest up, clears all before it. */
static bool blocks_are_apart(const struct gs_fft_shape *shape, enum gs_fft_side side, int outer,
                             uint64_t span)
{
    struct step {
        uint64_t count, bytes;
    } steps[1 + GS_FFT_MAX_RANK] = {
        {(uint64_t)shape->batch, gs_fft_item_distance_bytes(shape, side, false)}};
    for (int axis = 0; axis < outer; axis++) {
        struct step step = {(uint64_t)gs_fft_extent(shape, side, axis),
                            axis_bytes(shape, side, axis)};
        int at = axis + 1;
        for (; at > 0 && steps[at - 1].bytes > step.bytes; at--)
            steps[at] = steps[at - 1];
        steps[at] = step;
    }
    for (int i = 0; i <= outer; i++) {
        if (steps[i].count > 1 && steps[i].bytes < span)
            return false;
        span += (steps[i].count - 1) * steps[i].bytes;
    }
    return true;
}

bool gs_fft_is_disjoint(const struct gs_fft_shape *shape, enum gs_fft_side side)
{
    return blocks_are_apart(shape, side, shape->rank, gs_fft_element_bytes(shape, side));
}

/* Whether each block starts at the same byte on both sides, and reaches no other block. */
static bool blocks_stay_in_place(const struct gs_fft_shape *shape, int outer)
{
    if (shape->batch > 1 && gs_fft_item_distance_bytes(shape, GS_FFT_IN, false) !=
                                gs_fft_item_distance_bytes(shape, GS_FFT_OUT, false))
        return false;
    for (int axis = 0; axis < outer; axis++)
        if (shape->n[axis] > 1 &&
            axis_bytes(shape, GS_FFT_IN, axis) != axis_bytes(shape, GS_FFT_OUT, axis))
            return false;
    return blocks_are_apart(
        shape, GS_FFT_IN, outer,
        gs_max(block_span(shape, GS_FFT_IN, outer), block_span(shape, GS_FFT_OUT, outer)));
}

bool gs_fft_rows_stay_in_place(const struct gs_fft_shape *shape)
{
    return !shape->advanced || blocks_stay_in_place(shape, shape->rank - 1) ||
           (shape->kind == GS_FFT_C2C && blocks_stay_in_place(shape, shape->rank));
}

bool gs_fft_items_stay_in_place(const struct gs_fft_shape *shape)
{
    return gs_fft_rows_stay_in_place(shape) || blocks_stay_in_place(shape, 0);
}

/* NVIDIA's manual gives 8 elements a point. Bluestein padding alone can reach that, so allow 16. */
uint64_t gs_fft_worst_workspace(const struct gs_fft_shape *shape)
{
    uint64_t bytes = 16 * gs_fft_complex_bytes(shape) * (uint64_t)shape->batch;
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
    long long head[] = {(long long)salt, shape->kind, shape->precision};
    uint64_t hash = gs_hash(GS_HASH_SEED, head, sizeof head);
    return gs_hash(hash, shape->n, (size_t)shape->rank * sizeof *shape->n);
}
