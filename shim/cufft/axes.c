/*
 * A transform of rank 2 or 3 as batched 1-D passes. R2C and C2C do the rows first, from input to
 * output, and then the other axes in place on the output. C2R does the other axes in place on its
 * input, which it may destroy, and the rows last.
 */
#include "cufft/schedule.h"

#include <stddef.h>

/* An axis that a pass does not transform, or the batch. Distances are in elements. */
struct dimension {
    long long count;
    long long distance[2];
};

struct dimensions {
    struct dimension at[GS_FFT_MAX_RANK]; /* outermost first */
    int count;
};

static bool continues(const struct dimension *outer, const struct dimension *inner)
{
    return outer->distance[GS_FFT_IN] == inner->count * inner->distance[GS_FFT_IN] &&
           outer->distance[GS_FFT_OUT] == inner->count * inner->distance[GS_FFT_OUT];
}

static struct dimension joined(const struct dimension *outer, const struct dimension *inner)
{
    struct dimension both = *inner;
    both.count *= outer->count;
    return both;
}

/* Dimensions that follow on in memory become one, which saves execs. */
static void add_dimension(struct dimensions *all, struct dimension added)
{
    if (added.count == 1)
        return;
    for (int i = 0; i < all->count; i++) {
        bool inside = continues(&all->at[i], &added);
        if (inside || continues(&added, &all->at[i])) {
            all->at[i] = inside ? joined(&all->at[i], &added) : joined(&added, &all->at[i]);
            return;
        }
    }
    all->at[all->count++] = added;
}

static struct dimensions other_dimensions(const struct gs_fft_shape *whole,
                                          const struct gs_fft_pass *pass,
                                          const struct gs_fft_layout layouts[2], int axis)
{
    struct dimensions all = {.count = 0};
    for (int other = 0; other < whole->rank; other++)
        if (other != axis)
            add_dimension(&all,
                          (struct dimension){gs_fft_extent(whole, pass->buffer[0], other),
                                             {gs_fft_axis_stride(whole, &layouts[0], other),
                                              gs_fft_axis_stride(whole, &layouts[1], other)}});
    add_dimension(&all, (struct dimension){whole->batch, {layouts[0].dist, layouts[1].dist}});
    if (all.count == 0)
        all.at[all.count++] = (struct dimension){1, {1, 1}};
    return all;
}

static bool is_misaligned(const struct gs_fft_shape *shape, const struct dimension *dimension)
{
    return (gs_fft_is_real(shape, GS_FFT_IN) && dimension->distance[GS_FFT_IN] % 2) ||
           (gs_fft_is_real(shape, GS_FFT_OUT) && dimension->distance[GS_FFT_OUT] % 2);
}

/* Only a batch can step over odd distances. Otherwise neighbours in memory make the best batch. */
static int choose_batch(const struct gs_fft_shape *shape, const struct dimensions *all)
{
    int best = 0;
    for (int i = 0; i < all->count; i++) {
        if (is_misaligned(shape, &all->at[i]))
            return i;
        if (all->at[i].distance[GS_FFT_OUT] < all->at[best].distance[GS_FFT_OUT])
            best = i;
    }
    return best;
}

/* Completes a pass whose kind and buffers are set. False if a loop would be misaligned. */
static bool lay_out_pass(const struct gs_fft_shape *whole, int axis, struct gs_fft_pass *pass)
{
    struct gs_fft_shape *shape = &pass->shape;
    struct gs_fft_layout layouts[2] = {gs_fft_actual_layout(whole, pass->buffer[0], false),
                                       gs_fft_actual_layout(whole, pass->buffer[1], false)};
    struct dimensions all = other_dimensions(whole, pass, layouts, axis);
    int batch = choose_batch(shape, &all);
    shape->precision = whole->precision;
    shape->rank = 1;
    shape->n[0] = whole->n[axis];
    shape->batch = all.at[batch].count;
    /* Rows keep their NULL embeds, since spelling them out would fix their padding. */
    shape->advanced = whole->advanced || axis != whole->rank - 1;
    for (int side = GS_FFT_IN; side <= GS_FFT_OUT; side++)
        shape->layout[side] =
            (struct gs_fft_layout){{gs_fft_extent(shape, side, 0)},
                                   gs_fft_axis_stride(whole, &layouts[side], axis),
                                   all.at[batch].distance[side]};
    pass->slicing.items = (uint64_t)shape->batch;

    pass->loops[0] = pass->loops[1] = (struct gs_fft_loop){.count = 1};
    for (int i = 0, loop = 0; i < all.count; i++) {
        if (i == batch)
            continue;
        if (is_misaligned(shape, &all.at[i]))
            return false;
        pass->loops[loop].count = all.at[i].count;
        for (int side = GS_FFT_IN; side <= GS_FFT_OUT; side++)
            pass->loops[loop].bytes[side] =
                (uint64_t)all.at[i].distance[side] * gs_fft_element_bytes(shape, side);
        loop++;
    }
    return true;
}

static bool add_rows(const struct gs_fft_shape *whole, struct gs_fft_schedule *schedule)
{
    schedule->row_pass = schedule->pass_count;
    struct gs_fft_pass *pass = &schedule->passes[schedule->pass_count++];
    *pass = (struct gs_fft_pass){.shape.kind = whole->kind, .buffer = {GS_FFT_IN, GS_FFT_OUT}};
    return lay_out_pass(whole, whole->rank - 1, pass);
}

static void add_outer_axes(const struct gs_fft_shape *whole, enum gs_fft_side buffer,
                           struct gs_fft_schedule *schedule)
{
    for (int axis = whole->rank - 2; axis >= 0; axis--) {
        if (whole->n[axis] == 1)
            continue;
        struct gs_fft_pass *pass = &schedule->passes[schedule->pass_count++];
        *pass = (struct gs_fft_pass){.shape.kind = GS_FFT_C2C, .buffer = {buffer, buffer}};
        lay_out_pass(whole, axis, pass);
    }
}

const char *gs_fft_schedule_axes(const struct gs_fft_shape *shape, struct gs_fft_schedule *schedule)
{
    enum gs_fft_side complex_buffer = shape->kind == GS_FFT_C2R ? GS_FFT_IN : GS_FFT_OUT;
    if (shape->rank == 1)
        return "a single 1-D transform cannot be split";

    *schedule = (struct gs_fft_schedule){.safe_in_place = gs_fft_rows_stay_in_place(shape)};
    if (shape->kind == GS_FFT_C2R)
        add_outer_axes(shape, complex_buffer, schedule);
    if (!add_rows(shape, schedule))
        return "its rows would be misaligned if it were split by axis";
    if (shape->kind != GS_FFT_C2R)
        add_outer_axes(shape, complex_buffer, schedule);
    return NULL;
}
