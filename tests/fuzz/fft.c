/* FFT schedules of any size: nothing overflows, and every exec is aligned and within the data. */
#include "cufft/schedule.h"
#include "fuzz.h"

#define MOST_EXECS 64

struct walk {
    const struct gs_fft_shape *whole;
    const struct gs_fft_schedule *schedule;
    uint64_t execs;
};

static struct gs_fft_shape next_shape(struct input *input)
{
    uint8_t choices = next_byte(input);
    struct gs_fft_shape shape = {choices % 3, choices / 3 % 4, choices / 12 % 3 + 1,
                                 .advanced = choices / 36 % 2};
    shape.batch = next_number(input);
    for (int axis = 0; axis < shape.rank; axis++)
        shape.n[axis] = next_number(input);
    for (int side = GS_FFT_IN; shape.advanced && side <= GS_FFT_OUT; side++) {
        shape.layout[side].stride = next_number(input);
        shape.layout[side].dist = next_number(input);
        for (int axis = 0; axis < shape.rank; axis++)
            shape.layout[side].embed[axis] = next_number(input);
    }
    return shape;
}

static int check_exec(void *context, const struct gs_fft_exec *exec)
{
    struct walk *walk = context;
    const struct gs_fft_pass *pass = &walk->schedule->passes[exec->pass];
    struct gs_fft_shape slice = pass->shape;
    long long items = (long long)pass->slicing.items;
    slice.batch = exec->is_remainder ? slice.batch % items : items;
    HOLDS(slice.batch > 0);
    for (int side = GS_FFT_IN; side <= GS_FFT_OUT; side++) {
        uint64_t span = gs_fft_span_bytes(walk->whole, pass->buffer[side]);
        HOLDS(exec->offset[side] % gs_fft_complex_bytes(&slice) == 0);
        HOLDS(exec->offset[side] < span);
        HOLDS(gs_fft_span_bytes(&slice, side) <= span - exec->offset[side]);
    }
    return ++walk->execs == MOST_EXECS;
}

static void slice(struct gs_fft_pass *pass, struct input *input)
{
    uint64_t batch = (uint64_t)pass->shape.batch;
    uint64_t items = ((uint64_t)next_number(input) % batch + 1) * gs_fft_slice_step(&pass->shape);
    pass->slicing.items = items < batch ? items : batch;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct input input = {data, size};
    struct gs_fft_shape shape = next_shape(&input);
    if (!gs_fft_is_sane(&shape) || gs_fft_layout_obstacle(&shape))
        return 0;
    HOLDS(gs_fft_worst_workspace(&shape) >= (uint64_t)shape.batch * (uint64_t)shape.n[0]);
    struct gs_fft_schedule schedule;
    gs_fft_schedule_batch(&shape, &schedule);
    uint8_t method = next_byte(&input);
    if (method % 2 && gs_fft_schedule_axes(&shape, method / 2 % GS_FFT_PAIRINGS, &schedule))
        return 0;
    for (int i = 0; i < schedule.pass_count; i++)
        slice(&schedule.passes[i], &input);
    struct walk walk = {&shape, &schedule, 0};
    if (gs_fft_each_exec(&schedule, false, check_exec, &walk) == 0)
        HOLDS(walk.execs == gs_fft_exec_count(&schedule));
    return 0;
}
