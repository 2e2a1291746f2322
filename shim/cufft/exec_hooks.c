/* Running a plan. Whether it runs in place shows only here, so offsets are computed here. */
#include "cufft/report.h"
#include "cufft/split.h"
#include "rescue/ladder.h"
#include "vendor/driver.h"

#define ANY_TYPE 0

struct exec {
    struct gs_call *call;
    int type; /* of the exec function that was called */
    cufftHandle handle;
    char *buffer[2];
    int direction;
    const struct gs_fft_plan *plan;
};

static int forward(struct gs_library *library, int type, cufftHandle handle, void *in, void *out,
                   int direction)
{
    switch (type) {
    case CUFFT_C2C:
        return gs_real_cufftExecC2C(library, handle, in, out, direction);
    case CUFFT_R2C:
        return gs_real_cufftExecR2C(library, handle, in, out);
    case CUFFT_C2R:
        return gs_real_cufftExecC2R(library, handle, in, out);
    case CUFFT_Z2Z:
        return gs_real_cufftExecZ2Z(library, handle, in, out, direction);
    case CUFFT_D2Z:
        return gs_real_cufftExecD2Z(library, handle, in, out);
    case CUFFT_Z2D:
        return gs_real_cufftExecZ2D(library, handle, in, out);
    default:
        return gs_real_cufftXtExec(library, handle, in, out, direction);
    }
}

static int run_unchanged(const struct exec *exec, cufftHandle handle)
{
    return forward(exec->call->library, exec->type, handle, exec->buffer[GS_FFT_IN],
                   exec->buffer[GS_FFT_OUT], exec->direction);
}

static int run_slice(void *context, const struct gs_fft_exec *slice)
{
    const struct exec *exec = context;
    const struct gs_fft_split *split = exec->plan->split;
    const struct gs_fft_pass *pass = &split->schedule.passes[slice->pass];
    int type = exec->type, direction = exec->direction;
    if (pass->shape.kind != exec->plan->shape.kind) {
        type = type == ANY_TYPE ? ANY_TYPE : gs_fft_type(&pass->shape);
        direction = exec->plan->shape.kind == GS_FFT_R2C ? CUFFT_FORWARD : CUFFT_INVERSE;
    }
    return forward(split->library, type,
                   split->handles[split->first_handle[slice->pass] + slice->is_remainder],
                   exec->buffer[pass->buffer[0]] + slice->offset[0],
                   exec->buffer[pass->buffer[1]] + slice->offset[1], direction);
}

static bool is_aligned(const struct exec *exec)
{
    uintptr_t both = (uintptr_t)exec->buffer[GS_FFT_IN] | (uintptr_t)exec->buffer[GS_FFT_OUT];
    return both % gs_fft_complex_bytes(&exec->plan->shape) == 0;
}

/*
 * Nothing can be undone after the first exec, so a bad call must be refused before it. The plan of
 * the rows has the caller's type, so it gives the status that the whole plan would. If it is the
 * first to see the caller's pointers, it judges their alignment too.
 */
static int check(const struct exec *exec, bool starts_with_rows)
{
    const struct gs_fft_split *split = exec->plan->split;
    if (split->workspace && (uintptr_t)split->area % gs_fft_complex_bytes(&exec->plan->shape))
        return CUFFT_INVALID_VALUE; /* which a pass that needs no work area would not notice */
    int rows = split->schedule.row_pass;
    bool valid = exec->buffer[GS_FFT_IN] && exec->buffer[GS_FFT_OUT] &&
                 (exec->type == ANY_TYPE || exec->type == gs_fft_type(&exec->plan->shape)) &&
                 (starts_with_rows || is_aligned(exec));
    if (valid && (split->area || !split->workspace))
        return CUFFT_SUCCESS;
    int status = CUFFT_SUCCESS;
    if (!valid || split->schedule.passes[rows].slicing.workspace)
        status = run_unchanged(exec, split->handles[split->first_handle[rows]]);
    return status != CUFFT_SUCCESS ? status : valid ? CUFFT_NO_WORKSPACE : CUFFT_INVALID_VALUE;
}

static bool buffers_are_apart(const struct exec *exec)
{
    const struct gs_fft_shape *shape = &exec->plan->shape;
    uintptr_t in = (uintptr_t)exec->buffer[GS_FFT_IN], out = (uintptr_t)exec->buffer[GS_FFT_OUT];
    return in + gs_fft_span_bytes(shape, GS_FFT_IN) <= out ||
           out + gs_fft_span_bytes(shape, GS_FFT_OUT) <= in;
}

static bool slices_are_safe(const struct exec *exec)
{
    return exec->buffer[GS_FFT_IN] == exec->buffer[GS_FFT_OUT]
               ? exec->plan->split->schedule.safe_in_place
               : buffers_are_apart(exec);
}

static int run_whole(const struct exec *exec, void *scratch)
{
    const struct gs_fft_split *split = exec->plan->split;
    gs_fft_report_notice(exec->call, exec->plan, "ran_whole",
                         "its slices would overwrite each other, so it runs whole in a work area "
                         "of gpushim's own");
    /* After the minimal policy, programs give old releases an address although none is used. */
    void *area = split->whole_workspace ? scratch : split->area;
    int status =
        area ? gs_real_cufftSetWorkArea(split->library, split->whole, area) : CUFFT_SUCCESS;
    return status == CUFFT_SUCCESS ? run_unchanged(exec, split->whole) : status;
}

/* Out-of-place offsets are right: in place, only plans with explicit embeds come here. */
static int run_from_copy(struct exec *exec, void *scratch, uint64_t bytes)
{
    const struct gs_fft_split *split = exec->plan->split;
    gs_fft_report_notice(exec->call, exec->plan, "copied_input",
                         "its slices would overwrite each other, so they read a copy of the input");
    if (gs_real_cuMemcpyDtoDAsync_v2(GS_DRIVER, (uintptr_t)scratch,
                                     (uintptr_t)exec->buffer[GS_FFT_IN], bytes,
                                     exec->plan->options.stream) != CUDA_SUCCESS)
        return CUFFT_EXEC_FAILED;
    exec->buffer[GS_FFT_IN] = scratch;
    return gs_fft_each_exec(&split->schedule, false, run_slice, exec);
}

/*
 * The scratch is the whole plan's work area. Without the whole plan it is a copy of the input,
 * because planning here could crash a graph capture. It is given back as soon as the stream has
 * used it, or else every plan that shares one work area would hold a hidden one too.
 */
static int run_with_scratch(struct exec *exec)
{
    struct gs_fft_split *split = exec->plan->split;
    void *stream = exec->plan->options.stream;
    uint64_t bytes = split->has_whole ? split->whole_workspace
                                      : gs_fft_span_bytes(&exec->plan->shape, GS_FFT_IN);
    struct gs_block passing = {0};
    struct gs_block *scratch = gs_stream_is_capturing(stream) ? &split->captured_scratch : &passing;
    if (bytes && !scratch->serial &&
        gs_fft_allocate(exec->call, gs_current_context(), bytes, scratch) != CUFFT_SUCCESS) {
        gs_fft_report_notice(exec->call, exec->plan, "no_room_for_whole",
                             "its slices would overwrite each other, and the memory to avoid that "
                             "cannot be allocated now");
        return CUFFT_ALLOC_FAILED;
    }
    int status = split->has_whole ? run_whole(exec, (void *)scratch->handle)
                                  : run_from_copy(exec, (void *)scratch->handle, bytes);
    if (passing.serial && gs_real_cuStreamSynchronize(GS_DRIVER, stream) != CUDA_SUCCESS &&
        status == CUFFT_SUCCESS)
        status = CUFFT_EXEC_FAILED;
    gs_own_free(&passing);
    return status;
}

/* A visit also allows an allocation during a capture. */
static int run_overlapping(struct exec *exec)
{
    struct gs_context_visit visit;
    void *context = exec->plan->split->context; /* NULL if the driver would not say */
    if (gs_context_enter(&visit, context ? context : gs_current_context()) != CUDA_SUCCESS)
        return CUFFT_EXEC_FAILED;
    int status = run_with_scratch(exec);
    gs_context_leave(&visit);
    return status;
}

static int run_split(struct exec *exec)
{
    struct gs_fft_split *split = exec->plan->split;
    split->has_run = true;
    if (gs_fft_is_whole(exec->plan, &split->schedule))
        return run_unchanged(exec, split->handles[0]);
    bool safe = slices_are_safe(exec);
    int status = check(exec, safe && split->schedule.row_pass == 0);
    if (status != CUFFT_SUCCESS)
        return status;
    if (!safe)
        return run_overlapping(exec);
    bool in_place = exec->buffer[GS_FFT_IN] == exec->buffer[GS_FFT_OUT];
    return gs_fft_each_exec(&split->schedule, in_place, run_slice, exec);
}

static int run_if_split(struct exec exec)
{
    exec.plan = gs_fft_plan_find(exec.call->library, exec.handle);
    if (gs_fft_is_sub_plan(exec.plan))
        return CUFFT_INVALID_PLAN;
    return exec.plan && exec.plan->split ? run_split(&exec) : run_unchanged(&exec, exec.handle);
}

static int run_again(void *context)
{
    const struct exec *exec = context;
    return GS_ATTEMPT(exec->call, run_if_split(*exec));
}

/* One that has failed may have done part of its work, so its input must still be there. */
static bool is_repeatable(const struct exec *exec)
{
    return exec->plan && exec->plan->planned && exec->plan->has_shape &&
           !exec->plan->options.obstacle && exec->plan->shape.kind != GS_FFT_C2R &&
           buffers_are_apart(exec);
}

static __attribute__((noinline)) int rescue(struct exec *exec, int status)
{
    exec->plan = gs_fft_plan_find(exec->call->library, exec->handle);
    if (is_repeatable(exec))
        status =
            gs_climb_ladder(&(struct gs_rescue){exec->call, exec, .repeat = run_again}, status);
    if (status != CUFFT_SUCCESS)
        gs_fft_report_failure(exec->call, status, exec->plan);
    return status;
}

static int run(struct gs_call *call, int type, cufftHandle handle, void *in, void *out,
               int direction)
{
    struct exec exec = {call, type, handle, {in, out}, direction, NULL};
    int status = gs_fft_has_ever_split() ? run_if_split(exec) : run_unchanged(&exec, handle);
    return status == CUFFT_SUCCESS ? status : rescue(&exec, status);
}

int gs_hook_cufftExecC2C(struct gs_call *call, cufftHandle handle, void *in, void *out,
                         int direction)
{
    return run(call, CUFFT_C2C, handle, in, out, direction);
}

int gs_hook_cufftExecZ2Z(struct gs_call *call, cufftHandle handle, void *in, void *out,
                         int direction)
{
    return run(call, CUFFT_Z2Z, handle, in, out, direction);
}

int gs_hook_cufftExecR2C(struct gs_call *call, cufftHandle handle, float *in, void *out)
{
    return run(call, CUFFT_R2C, handle, in, out, CUFFT_FORWARD);
}

int gs_hook_cufftExecD2Z(struct gs_call *call, cufftHandle handle, double *in, void *out)
{
    return run(call, CUFFT_D2Z, handle, in, out, CUFFT_FORWARD);
}

int gs_hook_cufftExecC2R(struct gs_call *call, cufftHandle handle, void *in, float *out)
{
    return run(call, CUFFT_C2R, handle, in, out, CUFFT_INVERSE);
}

int gs_hook_cufftExecZ2D(struct gs_call *call, cufftHandle handle, void *in, double *out)
{
    return run(call, CUFFT_Z2D, handle, in, out, CUFFT_INVERSE);
}

int gs_hook_cufftXtExec(struct gs_call *call, cufftHandle handle, void *in, void *out,
                        int direction)
{
    return run(call, ANY_TYPE, handle, in, out, direction);
}
