/* Legacy convolutions: one whose workspace is too small runs in slices of the batch. */
#include "budget/memory.h"
#include "cudnn/report.h"
#include "cudnn/sizing.h"
#include "record/log.h"
#include "settings/settings.h"

struct fused {
    void *z_descriptor;
    const void *z;
    void *bias_descriptor;
    const void *bias;
    void *activation;
};

struct run {
    struct gs_conv conv;
    struct gs_conv_operands data;
    int algorithm;
    void *workspace;
    size_t workspace_bytes;
    const void *alpha, *beta; /* in the fused call beta scales z */
    bool is_fused;
    struct fused fused;
};

static int forward(const struct run *r)
{
    const struct gs_conv *c = &r->conv;
    const struct gs_conv_operands *d = &c->descriptors, *p = &r->data;
    if (r->is_fused)
        return gs_real_cudnnConvolutionBiasActivationForward(
            c->library, c->handle, r->alpha, d->x, p->x, d->w, p->w, c->convolution, r->algorithm,
            r->workspace, r->workspace_bytes, r->beta, r->fused.z_descriptor, r->fused.z,
            r->fused.bias_descriptor, r->fused.bias, r->fused.activation, d->y, p->y);
    switch (c->pass) {
    case GS_CONV_FORWARD:
        return gs_real_cudnnConvolutionForward(c->library, c->handle, r->alpha, d->x, p->x, d->w,
                                               p->w, c->convolution, r->algorithm, r->workspace,
                                               r->workspace_bytes, r->beta, d->y, p->y);
    case GS_CONV_BACKWARD_DATA:
        return gs_real_cudnnConvolutionBackwardData(
            c->library, c->handle, r->alpha, d->w, p->w, d->y, p->y, c->convolution, r->algorithm,
            r->workspace, r->workspace_bytes, r->beta, d->x, p->x);
    default:
        return gs_real_cudnnConvolutionBackwardFilter(
            c->library, c->handle, r->alpha, d->x, p->x, d->y, p->y, c->convolution, r->algorithm,
            r->workspace, r->workspace_bytes, r->beta, d->w, p->w);
    }
}

struct slices {
    const struct run *whole;
    const struct gs_conv_geometry *geometry;
    struct gs_tensor z;
    uint64_t samples;
    struct run main, last; /* each over the first samples */
};

static bool describe_slice(const struct slices *slices, uint64_t samples, struct run *slice)
{
    *slice = *slices->whole;
    if (slice->is_fused)
        slice->fused.z_descriptor = gs_tensor_slice(slice->conv.library, &slices->z, samples);
    return gs_conv_slice(&slices->whole->conv, slices->geometry, samples, &slice->conv) &&
           (!slice->is_fused || slice->fused.z_descriptor);
}

static void release_slice(const struct run *slice)
{
    gs_conv_release_slice(&slice->conv);
    gs_tensor_release(slice->conv.library, slice->fused.z_descriptor);
}

static void *advance(const void *data, const struct gs_tensor *tensor, uint64_t samples)
{
    return data ? (char *)data + samples * gs_tensor_sample_distance(tensor) : NULL;
}

static int run_from(const struct slices *slices, struct run slice, uint64_t first)
{
    static const float single_one = 1;
    static const double double_one = 1;
    const struct gs_conv_geometry *geometry = slices->geometry;
    slice.data.x = advance(slice.data.x, &geometry->x, first);
    slice.data.y = advance(slice.data.y, &geometry->y, first);
    slice.fused.z = advance(slice.fused.z, &slices->z, first);
    /* A filter's gradient is a sum over the batch, so later slices add to the first. */
    if (first > 0 && geometry->pass == GS_CONV_BACKWARD_FILTER)
        slice.beta =
            geometry->w.type == CUDNN_DATA_DOUBLE ? (const void *)&double_one : &single_one;
    return forward(&slice);
}

/* Every descriptor is made before anything runs. False if nothing ran. */
static bool run_slices(struct slices *slices, int *status)
{
    uint64_t batch = (uint64_t)slices->geometry->x.dims[0], samples = slices->samples;
    bool described = describe_slice(slices, samples, &slices->main);
    described &= describe_slice(slices, (batch - 1) % samples + 1, &slices->last);
    *status = CUDNN_STATUS_SUCCESS;
    for (uint64_t first = 0; described && first < batch && !*status; first += samples)
        *status = run_from(slices, first + samples < batch ? slices->main : slices->last, first);
    release_slice(&slices->main);
    release_slice(&slices->last);
    return described;
}

static bool read_z(struct slices *slices)
{
    const struct run *whole = slices->whole;
    return !whole->is_fused ||
           (gs_tensor_read(whole->conv.library, whole->fused.z_descriptor, &slices->z) &&
            slices->z.dims[0] == slices->geometry->y.dims[0] &&
            gs_tensor_element_bytes(&slices->z) && gs_tensor_has_outer_batch(&slices->z) &&
            slices->samples % gs_tensor_slice_step(&slices->z, GS_CONV_ALIGNMENT) == 0);
}

static void note_unsliced(struct gs_call *call, const struct gs_conv_problem *problem,
                          const struct gs_conv_facts *facts)
{
    const char *obstacle = gs_conv_obstacle(&problem->geometry);
    if (problem->whole > facts->workspace)
        gs_conv_report_unsliced(call, facts,
                                obstacle ? obstacle : "no slice fits in its workspace");
    else if (obstacle && gs_log_is_new(gs_conv_hash(problem)) &&
             problem->whole > gs_threshold(gs_settings()->conv_workspace, 0))
        gs_conv_report_unsliced(call, facts, obstacle);
}

/* The size is asked first: nothing promises that a short workspace is refused before launch. */
static bool try_slices(struct gs_call *call, const struct run *whole, int *status)
{
    size_t needed = 0;
    if (!gs_may_intervene() || gs_settings()->conv_workspace == GS_UNLIMITED ||
        gs_conv_workspace(&whole->conv, whole->algorithm, &needed) != CUDNN_STATUS_SUCCESS ||
        (needed <= whole->workspace_bytes && !gs_conv_may_be_oversized(needed)))
        return false;
    struct gs_conv_problem problem = {whole->conv, .algorithm = whole->algorithm, .whole = needed};
    if (!gs_conv_read(&whole->conv, &problem.geometry))
        return false;

    struct gs_conv_facts facts = {&problem.geometry, whole->algorithm, whole->workspace_bytes};
    struct gs_slicing slicing = {0};
    if (needed > whole->workspace_bytes)
        slicing = gs_conv_slicing_to_run(&problem, whole->workspace_bytes);
    struct slices slices = {whole, &problem.geometry, .samples = slicing.items};
    gs_call_forget_nested(call);
    if (!slicing.items || !read_z(&slices) || !run_slices(&slices, status)) {
        note_unsliced(call, &problem, &facts);
        return false;
    }
    if (*status == CUDNN_STATUS_SUCCESS)
        gs_conv_report_slices(call, &facts, needed, slicing);
    return true;
}

static int serve(struct gs_call *call, const struct run *whole)
{
    int status;
    if (!try_slices(call, whole, &status)) {
        gs_call_forget_nested(call);
        status = forward(whole);
    }
    if (status != CUDNN_STATUS_SUCCESS) {
        struct gs_conv_geometry geometry;
        struct gs_conv_facts facts = {gs_conv_read(&whole->conv, &geometry) ? &geometry : NULL,
                                      whole->algorithm, whole->workspace_bytes};
        gs_conv_report_failure(call, status, &facts);
    }
    return status;
}

#define RUN(pass)                                                                                  \
    .conv = {call->library,                                                                        \
             pass,                                                                                 \
             handle,                                                                               \
             convolution,                                                                          \
             {x_descriptor, w_descriptor, y_descriptor}},                                          \
    .data = {(void *)x, (void *)w, (void *)y}, .algorithm = algorithm, .workspace = workspace,     \
    .workspace_bytes = bytes, .alpha = alpha, .beta = beta

#define PLAIN_HOOK(name, pass, first, second, result)                                              \
    int gs_hook_##name(struct gs_call *call, void *handle, const void *alpha,                      \
                       void *first##_descriptor, const void *(first), void *second##_descriptor,   \
                       const void *(second), void *convolution, int algorithm, void *workspace,    \
                       size_t bytes, const void *beta, void *result##_descriptor, void *(result))  \
    {                                                                                              \
        return serve(call, &(struct run){RUN(pass)});                                              \
    }

PLAIN_HOOK(cudnnConvolutionForward, GS_CONV_FORWARD, x, w, y)
PLAIN_HOOK(cudnnConvolutionBackwardData, GS_CONV_BACKWARD_DATA, w, y, x)
PLAIN_HOOK(cudnnConvolutionBackwardFilter, GS_CONV_BACKWARD_FILTER, x, y, w)

int gs_hook_cudnnConvolutionBiasActivationForward(
    struct gs_call *call, void *handle, const void *alpha, void *x_descriptor, const void *x,
    void *w_descriptor, const void *w, void *convolution, int algorithm, void *workspace,
    size_t bytes, const void *beta, void *z_descriptor, const void *z, void *bias_descriptor,
    const void *bias, void *activation, void *y_descriptor, void *y)
{
    return serve(call,
                 &(struct run){RUN(GS_CONV_FORWARD), .is_fused = true,
                               .fused = {z_descriptor, z, bias_descriptor, bias, activation}});
}
