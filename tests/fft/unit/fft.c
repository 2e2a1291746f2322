/*
 * The split arithmetic, with no CUDA. Schedules run on an exact stand-in for the FFT: a linear map
 * over integers that, like the real one, is a product of one map for each axis. It is as unkind
 * as cuFFT may be: items run one by one, and C2R destroys its input.
 */
#include "client.h"
#include "cufft/schedule.h"

#include <stdio.h>
#include <string.h>

#define LONGEST 4
#define MOST_ITEM_CELLS (2 * LONGEST * LONGEST * LONGEST)
#define BUFFER_CELLS 16384

/* A cell is one real number, so a complex element has two. */
struct cell {
    size_t address;
    long long index[GS_FFT_MAX_RANK];
    int part;
};

static uint64_t seed = 1;

static long long between(long long least, long long most)
{
    return least + (long long)(client_random(&seed) % (uint64_t)(most - least + 1));
}

static int parts_of(const struct gs_fft_shape *shape, enum gs_fft_side side)
{
    return shape->kind == (side == GS_FFT_IN ? GS_FFT_R2C : GS_FFT_C2R) ? 1 : 2;
}

static long long stored(const struct gs_fft_shape *shape, enum gs_fft_side side, int axis)
{
    bool halved = axis == shape->rank - 1 && parts_of(shape, side) > parts_of(shape, !side);
    return halved ? shape->n[axis] / 2 + 1 : shape->n[axis];
}

static struct gs_fft_layout dense(const struct gs_fft_shape *shape, enum gs_fft_side side,
                                  bool padded)
{
    struct gs_fft_layout layout = {.stride = 1, .dist = 1};
    for (int axis = 0; axis < shape->rank; axis++) {
        bool pads = padded && axis == shape->rank - 1 && parts_of(shape, side) == 1;
        layout.embed[axis] = pads ? 2 * stored(shape, !side, axis) : stored(shape, side, axis);
        layout.dist *= layout.embed[axis];
    }
    return layout;
}

/* An item's cells, by the formula of cuFFT's manual. Returns their number. */
static int list_cells(const struct gs_fft_shape *shape, enum gs_fft_side side, bool in_place,
                      long long item, struct cell *cells)
{
    struct gs_fft_layout at = shape->advanced ? shape->layout[side] : dense(shape, side, in_place);
    int parts = parts_of(shape, side), count = parts * (int)dense(shape, side, false).dist;
    for (int i = 0; i < count; i++) {
        long long rest = i / parts, element = item * at.dist, stride = at.stride;
        cells[i].part = i % parts;
        for (int axis = shape->rank - 1; axis >= 0; stride *= at.embed[axis--]) {
            cells[i].index[axis] = rest % stored(shape, side, axis);
            rest /= stored(shape, side, axis);
            element += cells[i].index[axis] * stride;
        }
        cells[i].address = (size_t)(element * parts + cells[i].part);
    }
    return count;
}

static uint64_t weight(const struct gs_fft_shape *shape, const struct cell *from,
                       const struct cell *to)
{
    uint64_t product = shape->kind != GS_FFT_C2C || from->part == to->part;
    for (int axis = 0; axis < shape->rank; axis++) {
        bool real = shape->kind != GS_FFT_C2C && axis == shape->rank - 1;
        long long key = (shape->n[axis] * LONGEST + from->index[axis]) * LONGEST + to->index[axis];
        uint64_t state = (uint64_t)(key * 8 + (real ? 4 + 2 * from->part + to->part : 0));
        product *= real || shape->n[axis] > 1 ? client_random(&state) | 1 : 1;
    }
    return product;
}

static void transform(const struct gs_fft_shape *shape, bool in_place, uint64_t *in, uint64_t *out)
{
    for (long long item = 0; item < shape->batch; item++) {
        struct cell from[MOST_ITEM_CELLS], to[MOST_ITEM_CELLS];
        uint64_t sums[MOST_ITEM_CELLS] = {0};
        int inputs = list_cells(shape, GS_FFT_IN, in_place, item, from);
        int outputs = list_cells(shape, GS_FFT_OUT, in_place, item, to);
        for (int k = 0; k < outputs; k++)
            for (int j = 0; j < inputs; j++)
                sums[k] += weight(shape, &from[j], &to[k]) * in[from[j].address];
        for (int j = 0; shape->kind == GS_FFT_C2R && j < inputs; j++)
            in[from[j].address] = 0;
        for (int k = 0; k < outputs; k++)
            out[to[k].address] = sums[k];
    }
}

static struct gs_fft_layout random_layout(const struct gs_fft_shape *shape, enum gs_fft_side side)
{
    struct gs_fft_layout layout = dense(shape, side, between(0, 1));
    layout.stride = between(0, 2) ? 1 : between(1, shape->batch);
    layout.dist = layout.stride;
    for (int axis = 0; axis < shape->rank; axis++) {
        layout.embed[axis] += between(0, 2) ? 0 : between(1, 2);
        layout.dist *= layout.embed[axis];
    }
    layout.dist = between(0, 1) ? layout.dist : between(0, between(0, 1) ? 2 : layout.dist + 2);
    return layout;
}

static struct gs_fft_shape random_shape(void)
{
    struct gs_fft_shape shape = {.kind = between(GS_FFT_C2C, GS_FFT_C2R)};
    shape.precision = between(GS_FFT_SINGLE, GS_FFT_BFLOAT16);
    shape.rank = (int)between(1, GS_FFT_MAX_RANK);
    for (int axis = 0; axis < shape.rank; axis++)
        shape.n[axis] = between(1, LONGEST);
    shape.batch = between(1, 5);
    shape.advanced = between(0, 4);
    shape.layout[GS_FFT_IN] = random_layout(&shape, GS_FFT_IN);
    shape.layout[GS_FFT_OUT] = random_layout(&shape, GS_FFT_OUT);
    if (shape.kind == GS_FFT_C2C && between(0, 1))
        shape.layout[GS_FFT_OUT] = shape.layout[GS_FFT_IN];
    return shape;
}

static uint64_t cell_bytes(const struct gs_fft_shape *shape)
{
    return shape->precision == GS_FFT_DOUBLE ? 8 : shape->precision == GS_FFT_SINGLE ? 4 : 2;
}

struct run {
    const struct gs_fft_schedule *schedule;
    uint64_t *buffer[2];
    uint64_t execs;
};

static int run_exec(void *context, const struct gs_fft_exec *exec)
{
    struct run *run = context;
    const struct gs_fft_pass *pass = &run->schedule->passes[exec->pass];
    struct gs_fft_shape slice = pass->shape;
    long long items = (long long)pass->slicing.items;
    slice.batch = exec->is_remainder ? slice.batch % items : items;
    uint64_t *start[2];
    for (int side = GS_FFT_IN; side <= GS_FFT_OUT; side++) {
        EXPECT_EQUAL(exec->offset[side] % (2 * cell_bytes(&slice)), 0);
        start[side] = run->buffer[pass->buffer[side]] + exec->offset[side] / cell_bytes(&slice);
    }
    transform(&slice, start[0] == start[1], start[0], start[1]);
    run->execs++;
    return 0;
}

static void slice_at_random(struct gs_fft_schedule *schedule)
{
    for (int i = 0; i < schedule->pass_count; i++) {
        struct gs_fft_pass *pass = &schedule->passes[i];
        long long step = (long long)gs_fft_slice_step(&pass->shape);
        long long items = step * between(1, pass->shape.batch);
        pass->slicing.items = (uint64_t)(items < pass->shape.batch ? items : pass->shape.batch);
    }
}

/* The cells up to the last that a side touches. */
static size_t cells_spanned(const struct gs_fft_shape *shape, enum gs_fft_side side, bool in_place)
{
    struct cell cells[MOST_ITEM_CELLS];
    int count = list_cells(shape, side, in_place, shape->batch - 1, cells);
    EXPECT(count > 0 && cells[count - 1].address < BUFFER_CELLS);
    return cells[count - 1].address + 1;
}

/* What a library gives that reads all of its input before it writes. */
static void transform_whole(const struct gs_fft_shape *shape, bool in_place, uint64_t *in,
                            uint64_t *out, size_t bytes)
{
    static uint64_t copy[BUFFER_CELLS], ignored[BUFFER_CELLS];
    memcpy(copy, in, bytes);
    if (shape->kind == GS_FFT_C2R)
        transform(shape, in_place, in, ignored);
    transform(shape, in_place, copy, out);
}

static void expect_same_as_whole(const struct gs_fft_shape *shape,
                                 const struct gs_fft_schedule *schedule, bool in_place)
{
    static uint64_t split[2][BUFFER_CELLS], whole[2][BUFFER_CELLS];
    size_t cells =
        cells_spanned(shape, GS_FFT_IN, in_place) + cells_spanned(shape, GS_FFT_OUT, in_place);
    EXPECT(cells <= BUFFER_CELLS);
    for (int side = GS_FFT_IN; side <= GS_FFT_OUT; side++)
        for (size_t i = 0; i < cells; i++)
            split[side][i] = whole[side][i] = client_random(&seed);

    size_t bytes = cells * sizeof(uint64_t);
    transform_whole(shape, in_place, whole[0], whole[!in_place], bytes);
    struct run run = {schedule, {split[0], split[!in_place]}, 0};
    EXPECT_EQUAL(gs_fft_each_exec(schedule, in_place, run_exec, &run), 0);
    EXPECT_EQUAL(run.execs, gs_fft_exec_count(schedule));
    EXPECT(memcmp(split[0], whole[0], bytes) == 0 && memcmp(split[1], whole[1], bytes) == 0);
}

static void schedules(char **arguments)
{
    int ran[GS_FFT_PAIRINGS + 1][2] = {{0}};
    for (size_t round = client_size(arguments[0]); round > 0; round--) {
        struct gs_fft_shape shape = random_shape();
        EXPECT(gs_fft_is_sane(&shape));
        for (int side = GS_FFT_IN; side <= GS_FFT_OUT; side++)
            EXPECT_EQUAL(gs_fft_span_bytes(&shape, side),
                         cells_spanned(&shape, side, false) * cell_bytes(&shape));
        /* The method is a pairing, or GS_FFT_PAIRINGS for a split by batch. */
        long long method = between(shape.rank == 3 ? 0 : GS_FFT_NO_PAIR, GS_FFT_PAIRINGS);
        struct gs_fft_schedule schedule;
        gs_fft_schedule_batch(&shape, &schedule);
        if (gs_fft_layout_obstacle(&shape) ||
            (method < GS_FFT_PAIRINGS && gs_fft_schedule_axes(&shape, method, &schedule))) {
            EXPECT(shape.advanced || shape.rank == 1);
            continue;
        }
        EXPECT(shape.advanced || schedule.safe_in_place);
        slice_at_random(&schedule);
        for (int in_place = 0; in_place <= schedule.safe_in_place; in_place++) {
            expect_same_as_whole(&shape, &schedule, in_place);
            ran[method][in_place] += shape.advanced;
        }
    }
    for (size_t method = 0; method < COUNT(ran); method++)
        printf("apart=%d in_place=%d\n", ran[method][0], ran[method][1]);
}

static int note_exec(void *last, const struct gs_fft_exec *exec)
{
    *(struct gs_fft_exec *)last = *exec;
    return 0;
}

static void large_offsets(char **arguments)
{
    (void)arguments;
    struct gs_fft_shape shape = {GS_FFT_R2C, GS_FFT_DOUBLE, 1, {1000001}, .batch = 3000001};
    struct gs_fft_schedule schedule;
    gs_fft_schedule_batch(&shape, &schedule);
    schedule.passes[0].slicing.items = 1000000;
    struct gs_fft_exec last;
    gs_fft_each_exec(&schedule, false, note_exec, &last);
    EXPECT(last.is_remainder);
    EXPECT_EQUAL(last.offset[GS_FFT_IN], 24000024000000);
    EXPECT_EQUAL(last.offset[GS_FFT_OUT], 24000048000000);
    gs_fft_each_exec(&schedule, true, note_exec, &last);
    EXPECT_EQUAL(last.offset[GS_FFT_IN], 24000048000000);

    shape.batch = INT64_MAX;
    EXPECT(!gs_fft_is_sane(&shape));
    shape.batch = 2;
    shape.advanced = true;
    shape.layout[GS_FFT_IN] = shape.layout[GS_FFT_OUT] = (struct gs_fft_layout){{1}, 1, INT64_MAX};
    EXPECT(!gs_fft_is_sane(&shape));
}

static int fail_second(void *count, const struct gs_fft_exec *exec)
{
    (void)exec;
    return ++*(int *)count == 2 ? 6 : 0;
}

static void stops_at_failure(char **arguments)
{
    (void)arguments;
    struct gs_fft_shape shape = {GS_FFT_C2C, GS_FFT_SINGLE, 3, {4, 4, 4}, .batch = 1};
    struct gs_fft_schedule schedule;
    EXPECT(!gs_fft_schedule_axes(&shape, GS_FFT_NO_PAIR, &schedule));
    int count = 0;
    EXPECT_EQUAL(gs_fft_each_exec(&schedule, false, fail_second, &count), 6);
    EXPECT_EQUAL(count, 2);
}

static bool is_bluestein(long long rows, long long columns)
{
    return gs_fft_needs_bluestein(&(struct gs_fft_shape){.rank = 2, .n = {rows, columns}});
}

static void bluestein(char **arguments)
{
    (void)arguments;
    EXPECT(!is_bluestein(1, 127L * 127 * 64) && !is_bluestein(100000000, 35));
    EXPECT(is_bluestein(131, 2) && is_bluestein(2, 262) && is_bluestein(1, 100000007));
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct client_case cases[] = {{"schedules", schedules},
                                               {"large-offsets", large_offsets},
                                               {"stops-at-failure", stops_at_failure},
                                               {"bluestein", bluestein}};
    return client_main(argv, cases, COUNT(cases));
}
