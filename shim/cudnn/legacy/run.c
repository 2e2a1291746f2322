/*
 * The legacy calls that run a convolution. Nothing is kept between calls: each one gives the size
 * of its workspace, and is sliced to fit that.
 *
 * Asking cuDNN what a call needs costs about as much as the call. So an ordinary call goes straight
 * through, and `run_again` looks at it only if it fails. A call that could not safely be repeated,
 * or whose workspace may be sized for slices, is looked at first, by `run_checked`. Either way:
 *
 *   1. If its workspace is too small, it gets slices that fit, or else another algorithm.
 *   2. While cuDNN refuses it for lack of memory, the ladder repeats it, also in smaller slices.
 */
#include "cudnn/last_error.h"
#include "cudnn/legacy/lists.h"
#include "rescue/ladder.h"

#include <string.h>

/* The arguments of the program's call, or of one slice of it. */
struct run {
    struct gs_conv conv;
    const void *alpha, *beta; /* in the fused call, beta scales z */
    int algorithm;
    void *workspace;
    size_t bytes;  /* of the workspace */
    void *data[3]; /* in the order of the descriptors */
    struct fused_inputs {
        const void *z, *bias;
        void *bias_descriptor, *activation;
    } fused;
};

struct rescue {
    struct gs_call *call;
    const struct run *run;
    struct gs_conv_problem problem; /* with the algorithm that will run */
    struct gs_conv_facts facts;     /* with the program's own algorithm */
    struct gs_conv_change change;
    const char *obstacle; /* why this very call must not be sliced, or NULL */
    bool is_in_place;     /* its output overlaps one of the convolution's two inputs */
    bool overwrites_z_or_bias;
};

static int run_whole(const struct run *run)
{
    const struct gs_conv *conv = &run->conv;
    void *const *d = conv->descriptors, *const *data = run->data;
    if (run->conv.function == GS_CONV_RUN_FUSED)
        return gs_real_cudnnConvolutionBiasActivationForward(
            conv->call->library, conv->handle, run->alpha, d[0], data[0], d[1], data[1],
            conv->convolution, run->algorithm, run->workspace, run->bytes, run->beta,
            conv->z_descriptor, run->fused.z, run->fused.bias_descriptor, run->fused.bias,
            run->fused.activation, d[2], data[2]);
    gs_type_cudnnConvolutionForward *real = gs_real_function(conv->call);
    return real(conv->handle, run->alpha, d[0], data[0], d[1], data[1], conv->convolution,
                run->algorithm, run->workspace, run->bytes, run->beta, d[2], data[2]);
}

static int run_slice(const struct rescue *rescue, struct run slice, uint64_t first_sample)
{
    static const float single_one = 1;
    static const double double_one = 1;
    const struct gs_conv_geometry *geometry = &rescue->problem.geometry;
    int x = slice.conv.at.x, y = slice.conv.at.y;
    slice.data[x] = gs_tensor_sample(&geometry->x, slice.data[x], first_sample);
    slice.data[y] = gs_tensor_sample(&geometry->y, slice.data[y], first_sample);
    slice.fused.z = gs_tensor_sample(&rescue->problem.z, slice.fused.z, first_sample);
    /* A filter's gradient is a sum over the batch, so later slices add to the first. */
    if (first_sample > 0 && geometry->pass == GS_CONV_BACKWARD_FILTER)
        slice.beta =
            geometry->w.type == CUDNN_DATA_DOUBLE ? (const void *)&double_one : &single_one;
    return run_whole(&slice);
}

/* Every descriptor is made before anything runs. */
static int run_as_chosen(struct rescue *rescue)
{
    struct run full = *rescue->run;
    full.algorithm = rescue->problem.algorithm;
    uint64_t samples = rescue->change.slicing.items;
    if (!samples)
        return run_whole(&full);

    uint64_t batch = gs_conv_batch(&rescue->problem.geometry);
    struct run last = full;
    bool described = gs_problem_slice(&rescue->problem, samples, &full.conv);
    described &= gs_problem_slice(&rescue->problem, (batch - 1) % samples + 1, &last.conv);
    int status = described ? CUDNN_STATUS_SUCCESS : gs_cudnn_no_host_memory(rescue->call->library);
    for (uint64_t first = 0; first < batch && status == CUDNN_STATUS_SUCCESS; first += samples)
        status = run_slice(rescue, first + samples < batch ? full : last, first);
    gs_conv_release_slice(&full.conv);
    gs_conv_release_slice(&last.conv);
    return status;
}

/* The driver calls that failed in earlier attempts stay in the record. */
static int attempt(void *context)
{
    struct rescue *rescue = context;
    rescue->call->attempt.lacked_memory = rescue->call->attempt.is_over = false;
    return gs_attempt_end(&rescue->call->attempt, run_as_chosen(rescue));
}

/* Finds what the call's own addresses rule out. `bias` is read only for a fused call. */
static void find_overlaps(struct rescue *rescue, const struct gs_tensor *bias)
{
    const struct run *run = rescue->run;
    const struct gs_conv_geometry *geometry = &rescue->problem.geometry;
    struct gs_conv_operands data = {run->data[run->conv.at.x], run->data[run->conv.at.w],
                                    run->data[run->conv.at.y]};
    bool slices_collide = gs_conv_slices_collide(geometry, &data);
    rescue->is_in_place = gs_conv_overwrites_input(geometry, &data);
    rescue->obstacle = gs_conv_obstacle(geometry);
    if (run->conv.function == GS_CONV_RUN_FUSED) {
        struct gs_placed_tensor y = {&geometry->y, data.y}, z = {&rescue->problem.z, run->fused.z};
        bool overwrites_bias =
            gs_tensors_overlap(y, (struct gs_placed_tensor){bias, run->fused.bias});
        rescue->overwrites_z_or_bias = overwrites_bias || gs_tensors_overlap(y, z);
        slices_collide |= overwrites_bias || gs_slices_collide(y, z);
        if (!rescue->obstacle &&
            (z.tensor->dims[0] != y.tensor->dims[0] || !gs_tensor_has_outer_batch(z.tensor)))
            rescue->obstacle = "the batch of z is not laid out like that of y";
    }
    if (!rescue->obstacle && slices_collide)
        rescue->obstacle = "its output overlaps an input that a later slice would read";
}

/* Reads the call. False if it is malformed or unsupported, which is for cuDNN to say. */
static bool begin(struct rescue *rescue, const struct run *run)
{
    struct gs_library *library = run->conv.call->library;
    struct gs_conv_problem *problem = &rescue->problem;
    struct gs_conv_facts facts = {&problem->geometry, run->algorithm, .workspace = run->bytes};
    *rescue = (struct rescue){run->conv.call, run, .facts = facts};
    struct gs_tensor bias;
    gs_cudnn_save_error_text(library);
    bool is_read = run->alpha && run->beta && gs_problem_read(problem, &run->conv) &&
                   gs_problem_set_algorithm(problem, run->algorithm) &&
                   (run->conv.function != GS_CONV_RUN_FUSED ||
                    (gs_tensor_read(library, run->conv.z_descriptor, &problem->z) &&
                     gs_tensor_read(library, run->fused.bias_descriptor, &bias)));
    gs_cudnn_restore_error_text(library);
    if (!is_read)
        return false;
    if (run->conv.function == GS_CONV_RUN_FUSED)
        problem->step = gs_max(problem->step, gs_tensor_slice_step(&problem->z, GS_CONV_ALIGNMENT));
    rescue->change.whole = problem->whole;
    find_overlaps(rescue, &bias);
    return true;
}

static void log_unsliced(const struct rescue *rescue, const char *why)
{
    gs_conv_log_notice(rescue->call, &rescue->facts, "not_sliced",
                       rescue->obstacle ? rescue->obstacle : why);
}

/* A failed call may have changed its output, so a repeat must not read anything that is there. */
static bool is_repeatable(const struct rescue *rescue)
{
    const struct run *run = rescue->run;
    bool is_double = rescue->problem.geometry.w.type == CUDNN_DATA_DOUBLE;
    double beta = is_double ? *(const double *)run->beta : *(const float *)run->beta;
    return beta == 0 && !rescue->is_in_place && !rescue->overwrites_z_or_bias;
}

static bool may_repeat(const struct rescue *rescue)
{
    if (!is_repeatable(rescue))
        gs_conv_log_notice(rescue->call, &rescue->facts, "not_repeated",
                           "its beta is not 0, or its output is one of its inputs");
    return is_repeatable(rescue);
}

static bool choose_slices(struct rescue *rescue, const struct gs_conv_problem *problem,
                          uint64_t most)
{
    struct gs_slicing slicing =
        rescue->obstacle ? GS_UNSLICED : gs_problem_fit(problem, most, rescue->run->bytes);
    if (slicing.items)
        rescue->change.slicing = slicing;
    return slicing.items;
}

/* Whether the problem's algorithm runs in the program's workspace, whole or in slices. */
static bool fits(const struct gs_conv_problem *problem, void *context)
{
    struct rescue *rescue = context;
    if (problem->whole > rescue->run->bytes)
        return choose_slices(rescue, problem, gs_conv_batch(&problem->geometry) - 1);
    rescue->change.slicing.workspace = problem->whole;
    return true;
}

/* With any activation but ReLU, the fused call works with one algorithm only. */
static bool takes_any_algorithm(const struct run *run)
{
    int mode = 0, nan_propagation;
    double coefficient;
    return run->conv.function != GS_CONV_RUN_FUSED ||
           (run->fused.activation &&
            !gs_real_cudnnGetActivationDescriptor(run->conv.call->library, run->fused.activation,
                                                  &mode, &nan_propagation, &coefficient) &&
            mode == CUDNN_ACTIVATION_RELU);
}

/* A call in place keeps its algorithm, since it may work with that one and not with another. */
static bool fit_workspace(struct rescue *rescue)
{
    gs_cudnn_save_error_text(rescue->call->library);
    bool found = fits(&rescue->problem, rescue) ||
                 (!rescue->is_in_place && takes_any_algorithm(rescue->run) &&
                  gs_problem_substitute(&rescue->problem, fits, rescue));
    gs_cudnn_restore_error_text(rescue->call->library);
    if (!found)
        log_unsliced(rescue,
                     "no slice, and no algorithm as exact as its own, fits in its workspace");
    return found;
}

static bool halve(struct rescue *rescue)
{
    uint64_t samples = rescue->change.slicing.items;
    if (!samples)
        samples = gs_conv_batch(&rescue->problem.geometry);
    uint64_t half = gs_max(gs_divide_up(samples, 2), rescue->problem.step);
    gs_cudnn_save_error_text(rescue->call->library);
    bool found = samples > 1 && choose_slices(rescue, &rescue->problem, gs_min(samples - 1, half));
    gs_cudnn_restore_error_text(rescue->call->library);
    if (!found)
        log_unsliced(rescue, "it was refused for memory, and has no smaller slices");
    return found;
}

static int try_smaller(void *context, int status)
{
    struct rescue *rescue = context;
    while (gs_lacked_memory(rescue->call, status) && may_repeat(rescue) && halve(rescue)) {
        rescue->change.was_refused = true;
        status = attempt(rescue);
    }
    return status;
}

/* Takes the status of an attempt, rescues a lack of memory, and logs what was changed. */
static int finish(struct rescue *rescue, int status)
{
    status = gs_climb_ladder(&(struct gs_rescue){rescue->call, rescue,
                                                 is_repeatable(rescue) ? attempt : NULL,
                                                 try_smaller, .may_wait = true},
                             status);
    if (status != CUDNN_STATUS_SUCCESS)
        return status;
    gs_lists_announce(rescue->call, &rescue->problem.geometry, rescue->run->algorithm);
    rescue->change.method = rescue->problem.algorithm;
    if (rescue->change.slicing.items || rescue->change.method != rescue->run->algorithm)
        gs_conv_log_rescue(rescue->call, &rescue->facts, &rescue->change);
    return status;
}

/* Asks cuDNN what the call needs, and then runs it in a way that fits. */
static int run_checked(const struct run *run)
{
    struct rescue rescue;
    if (!begin(&rescue, run))
        return run_whole(run);
    if (rescue.change.whole > run->bytes)
        return fit_workspace(&rescue) ? finish(&rescue, attempt(&rescue)) : run_whole(run);
    if (rescue.obstacle && rescue.change.whole > gs_workspace_setting(GS_FOR_LEGACY_CONVOLUTION))
        log_unsliced(&rescue, NULL);
    return finish(&rescue, attempt(&rescue));
}

/* For a call that ran unchecked and gave `status`. It is repeated if that is safe and may help. */
static int run_again(const struct run *run, int status)
{
    /* cuDNN may answer a short workspace, or code that it could not load, with any of these. */
    bool is_refusal =
        gs_cudnn_is_bad_parameter(status) || gs_cudnn_is_unsupported_problem(status) ||
        gs_cudnn_is_execution_failure(status) || gs_lacked_memory(run->conv.call, status);
    struct rescue rescue;
    if (!is_refusal || !gs_conv_may_rescue() || !begin(&rescue, run))
        return status;
    if (rescue.change.whole <= run->bytes)
        return finish(&rescue, status);
    return may_repeat(&rescue) && fit_workspace(&rescue) ? finish(&rescue, attempt(&rescue))
                                                         : status;
}

/* Beta is a double if the filter is. Until the program has described one, every beta is a float. */
static atomic_bool has_seen_doubles;

int gs_hook_cudnnSetFilter4dDescriptor(struct gs_call *call, void *filter, int type, int format,
                                       int outputs, int inputs, int height, int width)
{
    if (type == CUDNN_DATA_DOUBLE)
        has_seen_doubles = true;
    return gs_real_cudnnSetFilter4dDescriptor(call->library, filter, type, format, outputs, inputs,
                                              height, width);
}

int gs_hook_cudnnSetFilterNdDescriptor(struct gs_call *call, void *filter, int type, int format,
                                       int rank, const int *dims)
{
    if (type == CUDNN_DATA_DOUBLE)
        has_seen_doubles = true;
    return gs_real_cudnnSetFilterNdDescriptor(call->library, filter, type, format, rank, dims);
}

static bool must_check(const void *beta, size_t workspace_bytes)
{
    float value = 0;
    if (beta)
        memcpy(&value, beta, sizeof value);
    return (value != 0 || has_seen_doubles || gs_lists_have_substitutions() ||
            gs_conv_may_be_sized_for_slices(workspace_bytes)) &&
           gs_conv_may_rescue();
}

int gs_hook_cudnnConvolutionForward(struct gs_call *call, void *handle, const void *alpha,
                                    void *first_descriptor, const void *first,
                                    void *second_descriptor, const void *second, void *convolution,
                                    int algorithm, void *workspace, size_t bytes, const void *beta,
                                    void *output_descriptor, void *output)
{
    bool is_checked = must_check(beta, bytes);
    int status = CUDNN_STATUS_SUCCESS;
    if (!is_checked) {
        gs_type_cudnnConvolutionForward *real = gs_real_function(call);
        status = real(handle, alpha, first_descriptor, first, second_descriptor, second,
                      convolution, algorithm, workspace, bytes, beta, output_descriptor, output);
        if (status == CUDNN_STATUS_SUCCESS)
            return status;
    }
    struct gs_conv conv = gs_conv_of(call, handle, first_descriptor, second_descriptor, convolution,
                                     output_descriptor);
    struct run run = {conv,
                      alpha,
                      beta,
                      algorithm,
                      workspace,
                      bytes,
                      .data = {(void *)first, (void *)second, output}};
    status = is_checked ? run_checked(&run) : run_again(&run, status);
    return status ? gs_conv_failed(&conv, status, algorithm, bytes) : status;
}

GS_SAME_HOOK_BACKWARD(cudnnConvolution, );

int gs_hook_cudnnConvolutionBiasActivationForward(
    struct gs_call *call, void *handle, const void *alpha, void *x_descriptor, const void *x,
    void *w_descriptor, const void *w, void *convolution, int algorithm, void *workspace,
    size_t bytes, const void *beta, void *z_descriptor, const void *z, void *bias_descriptor,
    const void *bias, void *activation, void *y_descriptor, void *y)
{
    struct gs_conv conv =
        gs_conv_of(call, handle, x_descriptor, w_descriptor, convolution, y_descriptor);
    conv.z_descriptor = z_descriptor;
    struct run run = {
        conv, alpha, beta, algorithm, workspace, bytes, .data = {(void *)x, (void *)w, y}};
    run.fused = (struct fused_inputs){z, bias, bias_descriptor, activation};
    int status = must_check(beta, bytes) || (z == y && gs_conv_may_rescue())
                     ? run_checked(&run)
                     : run_again(&run, run_whole(&run));
    return status ? gs_conv_failed(&conv, status, algorithm, bytes) : status;
}
