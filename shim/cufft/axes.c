/*
 * A transform of rank 2 or 3 as batched passes, each over one axis or two neighbouring ones. R2C
 * and C2C do the pass that has the rows first, from input to output, and then the other axes in
 * place on the output. C2R does the other axes in place on its input, which it may destroy, and the
 * pass that has the rows last.
 *
 * A cuFFT plan has one batch dimension. The axes that a pass does not transform, and the caller's
 * batch, are joined into one where they follow on in memory. Any that is left over is a loop of
 * execs. So the middle axis of a volume, taken alone, costs an exec for each plane, and in a pair
 * with a neighbour it costs none.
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
                                          const struct gs_fft_layout layouts[2], int first)
{
    struct dimensions all = {.count = 0};
    for (int other = 0; other < whole->rank; other++)
        if (other < first || other >= first + pass->shape.rank)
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

/*
 * Only a batch can step over odd distances. Otherwise the longest dimension leaves the fewest
 * loops. But a pass without the rows has long strides, and needs a batch of neighbours in memory.
 */
static int choose_batch(const struct gs_fft_shape *shape, const struct dimensions *all,
                        bool has_rows)
{
    int best = 0;
    for (int i = 0; i < all->count; i++) {
        if (is_misaligned(shape, &all->at[i]))
            return i;
        if (has_rows ? all->at[i].count > all->at[best].count
                     : all->at[i].distance[GS_FFT_OUT] < all->at[best].distance[GS_FFT_OUT])
            best = i;
    }
    return best;
}

/* Completes a pass whose kind, rank and buffers are set. False if a loop would be misaligned. */
static bool lay_out_pass(const struct gs_fft_shape *whole, int first, struct gs_fft_pass *pass)
{
    struct gs_fft_shape *shape = &pass->shape;
    struct gs_fft_layout layouts[2] = {gs_fft_actual_layout(whole, pass->buffer[0], false),
                                       gs_fft_actual_layout(whole, pass->buffer[1], false)};
    struct dimensions all = other_dimensions(whole, pass, layouts, first);
    int last = first + shape->rank - 1;
    bool has_rows = last == whole->rank - 1;
    int batch = choose_batch(shape, &all, has_rows);
    shape->precision = whole->precision;
    for (int axis = first; axis <= last; axis++)
        shape->n[axis - first] = whole->n[axis];
    shape->batch = all.at[batch].count;
    /* Rows keep their NULL embeds, since spelling them out would fix their padding. */
    shape->advanced = whole->advanced || !has_rows;
    for (int side = GS_FFT_IN; side <= GS_FFT_OUT; side++)
        shape->layout[side] =
            (struct gs_fft_layout){{gs_fft_extent(shape, side, 0), layouts[side].embed[last]},
                                   gs_fft_axis_stride(whole, &layouts[side], last),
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

/* The pass over the last `rank` axes, which has the caller's type. */
static bool add_rows(const struct gs_fft_shape *whole, int rank, struct gs_fft_schedule *schedule)
{
    schedule->row_pass = schedule->pass_count;
    struct gs_fft_pass *pass = &schedule->passes[schedule->pass_count++];
    *pass = (struct gs_fft_pass){{whole->kind, .rank = rank}, .buffer = {GS_FFT_IN, GS_FFT_OUT}};
    return lay_out_pass(whole, whole->rank - rank, pass);
}

/* The passes over the first `count` axes, `rank` at a time. A length of 1 needs no transform. */
static void add_outer_axes(const struct gs_fft_shape *whole, int count, int rank,
                           struct gs_fft_schedule *schedule)
{
    enum gs_fft_side buffer = whole->kind == GS_FFT_C2R ? GS_FFT_IN : GS_FFT_OUT;
    for (int first = count - rank; first >= 0; first -= rank) {
        if (whole->n[first] == 1 && whole->n[first + rank - 1] == 1)
            continue;
        struct gs_fft_pass *pass = &schedule->passes[schedule->pass_count++];
        *pass = (struct gs_fft_pass){{GS_FFT_C2C, .rank = rank}, .buffer = {buffer, buffer}};
        lay_out_pass(whole, first, pass);
    }
}

const char *gs_fft_schedule_axes(const struct gs_fft_shape *shape, enum gs_fft_pairing pairing,
                                 struct gs_fft_schedule *schedule)
{
    if (shape->rank == 1)
        return "a single 1-D transform cannot be split";
    if (shape->rank == 2 && pairing != GS_FFT_NO_PAIR)
        return "only a volume has axes to pair";

    int inner_rank = pairing == GS_FFT_INNER_PAIR ? 2 : 1;
    int outer_rank = pairing == GS_FFT_OUTER_PAIR ? 2 : 1;
    *schedule = (struct gs_fft_schedule){.safe_in_place = gs_fft_rows_stay_in_place(shape)};
    if (shape->kind == GS_FFT_C2R)
        add_outer_axes(shape, shape->rank - inner_rank, outer_rank, schedule);
    if (!add_rows(shape, inner_rank, schedule))
        return "its rows would be misaligned if it were split by axis";
    if (shape->kind != GS_FFT_C2R)
        add_outer_axes(shape, shape->rank - inner_rank, outer_rank, schedule);
    return NULL;
}
