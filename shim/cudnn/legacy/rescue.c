#include "cudnn/legacy/rescue.h"

#include "cudnn/last_error.h"
#include "cudnn/legacy/promotions.h"
#include "cudnn/legacy/substitute.h"

struct rescue {
    struct gs_call *call;
    const struct gs_conv_run *run;
    struct gs_conv_problem problem; /* with the algorithm that will run */
    struct gs_tensor z, bias;
    const char *obstacle; /* to slicing this very call, or NULL */
    struct gs_conv_change change;
};

static uint64_t given(const struct rescue *rescue)
{
    return rescue->run->buffers.workspace_bytes;
}

static struct gs_conv_facts facts_of(const struct rescue *rescue)
{
    return (struct gs_conv_facts){&rescue->problem.geometry, rescue->run->algorithm,
                                  .workspace = given(rescue)};
}

static struct gs_placed_tensor placed_y(const struct rescue *rescue)
{
    return (struct gs_placed_tensor){&rescue->problem.geometry.y, rescue->run->buffers.data.y};
}

static struct gs_placed_tensor placed_z(const struct rescue *rescue)
{
    return (struct gs_placed_tensor){&rescue->z, rescue->run->fusion->z};
}

static bool overwrites_bias(const struct rescue *rescue)
{
    return gs_tensors_overlap(placed_y(rescue),
                              (struct gs_placed_tensor){&rescue->bias, rescue->run->fusion->bias});
}

static const char *obstacle_of(const struct rescue *rescue)
{
    const struct gs_conv_geometry *geometry = &rescue->problem.geometry;
    const struct gs_conv_run *run = rescue->run;
    if (gs_conv_obstacle(geometry))
        return gs_conv_obstacle(geometry);
    if (run->fusion &&
        (rescue->z.dims[0] != geometry->y.dims[0] || !gs_tensor_has_outer_batch(&rescue->z)))
        return "the batch of z is not laid out like that of y";
    if (gs_conv_slices_collide(geometry, &run->buffers.data) ||
        (run->fusion &&
         (gs_slices_collide(placed_y(rescue), placed_z(rescue)) || overwrites_bias(rescue))))
        return "its output overlaps an input that a later slice would read";
    return NULL;
}

static bool read_fusion(struct rescue *rescue)
{
    const struct gs_conv_fusion *fusion = rescue->run->fusion;
    if (!gs_tensor_read(rescue->call->library, fusion->z_descriptor, &rescue->z) ||
        !gs_tensor_read(rescue->call->library, fusion->bias_descriptor, &rescue->bias))
        return false;
    rescue->problem.step =
        gs_max(rescue->problem.step, gs_tensor_slice_step(&rescue->z, GS_CONV_ALIGNMENT));
    return true;
}

/* False if the call is one that the library must refuse by itself. */
static bool begin(struct rescue *rescue, struct gs_call *call, const struct gs_conv_run *run)
{
    *rescue = (struct rescue){.call = call, .run = run};
    gs_cudnn_begin_probing(call->library);
    bool is_read = run->alpha && run->beta && gs_problem_read(&rescue->problem, &run->conv) &&
                   gs_problem_set_algorithm(&rescue->problem, run->algorithm) &&
                   (!run->fusion || read_fusion(rescue));
    gs_cudnn_end_probing(call->library);
    if (!is_read)
        return false;
    rescue->obstacle = obstacle_of(rescue);
    rescue->change.whole = rescue->problem.whole;
    return true;
}

/* Nothing promises an untouched output after an error, so a repeat must not depend on it. */
static bool is_repeatable(const struct rescue *rescue)
{
    const struct gs_conv_run *run = rescue->run;
    bool is_double = rescue->problem.geometry.w.type == CUDNN_DATA_DOUBLE;
    double beta = is_double ? *(const double *)run->beta : *(const float *)run->beta;
    return beta == 0 && !gs_conv_overwrites_input(&rescue->problem.geometry, &run->buffers.data) &&
           !(run->fusion &&
             (gs_tensors_overlap(placed_y(rescue), placed_z(rescue)) || overwrites_bias(rescue)));
}

static bool find_slices(struct rescue *rescue, const struct gs_conv_problem *problem, uint64_t most)
{
    struct gs_slicing slicing =
        rescue->obstacle ? GS_UNSLICED : gs_problem_fit(problem, most, given(rescue));
    if (slicing.items)
        rescue->change.slicing = slicing;
    return slicing.items;
}

static bool fits(const struct gs_conv_problem *problem, void *context)
{
    struct rescue *rescue = context;
    if (problem->whole > given(rescue))
        return find_slices(rescue, problem, gs_conv_batch(&problem->geometry) - 1);
    rescue->change.slicing.workspace = problem->whole;
    return true;
}

/* With any other activation, the fused call works with one algorithm only. */
static bool takes_any_algorithm(const struct gs_conv_run *run)
{
    int mode = 0, nan_propagation;
    double coefficient;
    return !run->fusion ||
           (run->fusion->activation &&
            !gs_real_cudnnGetActivationDescriptor(run->conv.library, run->fusion->activation, &mode,
                                                  &nan_propagation, &coefficient) &&
            mode == CUDNN_ACTIVATION_RELU);
}

/* Working in place may succeed with the caller's algorithm and not with another. */
static bool may_substitute(const struct rescue *rescue)
{
    const struct gs_conv_geometry *geometry = &rescue->problem.geometry;
    return !gs_conv_overwrites_input(geometry, &rescue->run->buffers.data) &&
           takes_any_algorithm(rescue->run);
}

static void note(const struct rescue *rescue, const char *why)
{
    struct gs_conv_facts facts = facts_of(rescue);
    gs_conv_report_unsliced(rescue->call, &facts, rescue->obstacle ? rescue->obstacle : why);
}

static bool fit_workspace(struct rescue *rescue)
{
    gs_cudnn_begin_probing(rescue->call->library);
    bool found = fits(&rescue->problem, rescue) ||
                 (may_substitute(rescue) && gs_problem_substitute(&rescue->problem, fits, rescue));
    gs_cudnn_end_probing(rescue->call->library);
    if (!found)
        note(rescue, "no slice, and no algorithm as exact as its own, fits in its workspace");
    return found;
}

static bool halve(struct rescue *rescue)
{
    uint64_t samples = rescue->change.slicing.items;
    if (!samples)
        samples = gs_conv_batch(&rescue->problem.geometry);
    gs_cudnn_begin_probing(rescue->call->library);
    bool found =
        samples > 1 &&
        find_slices(rescue, &rescue->problem,
                    gs_min(samples - 1, gs_max(gs_divide_up(samples, 2), rescue->problem.step)));
    gs_cudnn_end_probing(rescue->call->library);
    if (!found)
        note(rescue, "it was refused for memory, and has no smaller slices");
    return found;
}

static bool may_repeat(const struct rescue *rescue)
{
    if (is_repeatable(rescue))
        return true;
    struct gs_conv_facts facts = facts_of(rescue);
    gs_conv_report_unrepeated(rescue->call, &facts);
    return false;
}

/* The driver calls that failed in earlier attempts stay in the record. */
static int attempt(struct rescue *rescue)
{
    struct gs_conv_run run = *rescue->run;
    uint64_t samples = rescue->change.slicing.items;
    run.algorithm = rescue->problem.algorithm;
    rescue->call->starved = false;
    return samples ? gs_conv_run_slices(&run, &rescue->problem.geometry, &rescue->z, samples)
                   : gs_conv_run_whole(&run);
}

static int finish(struct rescue *rescue, int status)
{
    while (gs_cudnn_is_lack_of_memory(status, rescue->call->starved) && may_repeat(rescue) &&
           halve(rescue)) {
        rescue->change.was_refused = true;
        status = attempt(rescue);
    }
    rescue->change.method = rescue->problem.algorithm;
    struct gs_conv_facts facts = facts_of(rescue);
    if (status == CUDNN_STATUS_SUCCESS)
        gs_promotion_announce(rescue->call, facts.geometry, facts.method);
    if (status == CUDNN_STATUS_SUCCESS &&
        (rescue->change.slicing.items || rescue->change.method != facts.method))
        gs_conv_report_rescue(rescue->call, &facts, &rescue->change);
    return status;
}

static bool is_short(const struct rescue *rescue)
{
    return rescue->change.whole > given(rescue);
}

int gs_conv_run_checked(struct gs_call *call, const struct gs_conv_run *run)
{
    struct rescue rescue;
    if (!begin(&rescue, call, run) || (is_short(&rescue) && !fit_workspace(&rescue)))
        return gs_conv_run_whole(run);
    if (!is_short(&rescue) && rescue.obstacle &&
        rescue.change.whole > gs_workspace_setting(GS_FOR_LEGACY_CONVOLUTION))
        note(&rescue, NULL);
    return finish(&rescue, attempt(&rescue));
}

/* A short workspace may be given any of these statuses. */
static bool is_refusal(const struct gs_call *call, int status)
{
    return gs_cudnn_is_bad_parameter(status) || gs_cudnn_is_unsupported_problem(status) ||
           gs_cudnn_is_lack_of_memory(status, call->starved);
}

int gs_conv_run_again(struct gs_call *call, const struct gs_conv_run *run, int status)
{
    struct rescue rescue;
    if (!is_refusal(call, status) || !begin(&rescue, call, run))
        return status;
    if (!is_short(&rescue))
        return finish(&rescue, status);
    return may_repeat(&rescue) && fit_workspace(&rescue) ? finish(&rescue, attempt(&rescue))
                                                         : status;
}
