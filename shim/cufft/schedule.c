#include "cufft/schedule.h"

#include "base/numbers.h"

const char *gs_fft_layout_obstacle(const struct gs_fft_shape *shape)
{
    if (shape->kind == GS_FFT_C2R && !gs_fft_is_disjoint(shape, GS_FFT_IN))
        return "its input items may overlap, and C2R overwrites its input";
    return gs_fft_is_disjoint(shape, GS_FFT_OUT) ? NULL : "its output items may overlap";
}

void gs_fft_schedule_batch(const struct gs_fft_shape *shape, struct gs_fft_schedule *schedule)
{
    *schedule = (struct gs_fft_schedule){.pass_count = 1};
    schedule->safe_in_place = gs_fft_items_stay_in_place(shape);
    schedule->passes[0] = (struct gs_fft_pass){
        .shape = *shape,
        .buffer = {GS_FFT_IN, GS_FFT_OUT},
        .loops = {{.count = 1}, {.count = 1}},
        .slicing.items = (uint64_t)shape->batch,
    };
}

/* Out of place is assumed: padding only ever makes the distance even. */
uint64_t gs_fft_slice_step(const struct gs_fft_shape *shape)
{
    enum gs_fft_side real = shape->kind == GS_FFT_R2C ? GS_FFT_IN : GS_FFT_OUT;
    return gs_aligned_step(gs_fft_item_distance_bytes(shape, real, false),
                           gs_fft_complex_bytes(shape));
}

uint64_t gs_fft_schedule_workspace(const struct gs_fft_schedule *schedule)
{
    uint64_t workspace = 0;
    for (int i = 0; i < schedule->pass_count; i++)
        workspace = gs_max(workspace, schedule->passes[i].slicing.workspace);
    return workspace;
}

uint64_t gs_fft_exec_count(const struct gs_fft_schedule *schedule)
{
    uint64_t count = 0;
    for (int i = 0; i < schedule->pass_count; i++) {
        const struct gs_fft_pass *pass = &schedule->passes[i];
        count += gs_divide_up((uint64_t)pass->shape.batch, pass->slicing.items) *
                 (uint64_t)(pass->loops[0].count * pass->loops[1].count);
    }
    return count;
}

struct walk {
    const struct gs_fft_pass *pass;
    int index;
    bool in_place;
    int (*run)(void *, const struct gs_fft_exec *);
    void *context;
};

static int each_slice(const struct walk *walk, uint64_t outer, uint64_t inner)
{
    const struct gs_fft_pass *pass = walk->pass;
    uint64_t batch = (uint64_t)pass->shape.batch, items = pass->slicing.items;
    int status = 0;
    for (uint64_t first = 0; first < batch && status == 0; first += items) {
        struct gs_fft_exec exec = {walk->index, .is_remainder = batch - first < items};
        for (int side = GS_FFT_IN; side <= GS_FFT_OUT; side++)
            exec.offset[side] =
                outer * pass->loops[0].bytes[side] + inner * pass->loops[1].bytes[side] +
                first * gs_fft_item_distance_bytes(&pass->shape, side, walk->in_place);
        status = walk->run(walk->context, &exec);
    }
    return status;
}

int gs_fft_each_exec(const struct gs_fft_schedule *schedule, bool in_place,
                     int (*run)(void *context, const struct gs_fft_exec *exec), void *context)
{
    int status = 0;
    for (int i = 0; i < schedule->pass_count; i++) {
        const struct gs_fft_pass *pass = &schedule->passes[i];
        struct walk walk = {pass, i, in_place, run, context};
        for (long long outer = 0; outer < pass->loops[0].count && status == 0; outer++)
            for (long long inner = 0; inner < pass->loops[1].count && status == 0; inner++)
                status = each_slice(&walk, (uint64_t)outer, (uint64_t)inner);
    }
    return status;
}
