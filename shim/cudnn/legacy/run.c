#include "cudnn/legacy/run.h"

int gs_conv_run_whole(const struct gs_conv_run *run)
{
    const struct gs_conv *c = &run->conv;
    const struct gs_conv_buffers *b = &run->buffers;
    const struct gs_conv_operands *d = &c->descriptors, *p = &b->data;
    const struct gs_conv_fusion *f = run->fusion;
    if (f)
        return gs_real_cudnnConvolutionBiasActivationForward(
            c->library, c->handle, run->alpha, d->x, p->x, d->w, p->w, c->convolution,
            run->algorithm, b->workspace, b->workspace_bytes, run->beta, f->z_descriptor, f->z,
            f->bias_descriptor, f->bias, f->activation, d->y, p->y);
    switch (c->pass) {
    case GS_CONV_FORWARD:
        return gs_real_cudnnConvolutionForward(c->library, c->handle, run->alpha, d->x, p->x, d->w,
                                               p->w, c->convolution, run->algorithm, b->workspace,
                                               b->workspace_bytes, run->beta, d->y, p->y);
    case GS_CONV_BACKWARD_DATA:
        return gs_real_cudnnConvolutionBackwardData(
            c->library, c->handle, run->alpha, d->w, p->w, d->y, p->y, c->convolution,
            run->algorithm, b->workspace, b->workspace_bytes, run->beta, d->x, p->x);
    default:
        return gs_real_cudnnConvolutionBackwardFilter(
            c->library, c->handle, run->alpha, d->x, p->x, d->y, p->y, c->convolution,
            run->algorithm, b->workspace, b->workspace_bytes, run->beta, d->w, p->w);
    }
}

struct whole {
    const struct gs_conv_run *run;
    const struct gs_conv_geometry *geometry;
    const struct gs_tensor *z;
};

/* The descriptors for slices of one size. */
struct slice {
    struct gs_conv conv;
    void *z_descriptor;
};

static bool describe(const struct whole *whole, uint64_t samples, struct slice *slice)
{
    const struct gs_conv_run *run = whole->run;
    slice->z_descriptor =
        run->fusion ? gs_tensor_slice(run->conv.library, whole->z, samples) : NULL;
    return gs_conv_slice(&run->conv, whole->geometry, samples, &slice->conv) &&
           (!run->fusion || slice->z_descriptor);
}

static void release(const struct slice *slice)
{
    gs_conv_release_slice(&slice->conv);
    gs_tensor_release(slice->conv.library, slice->z_descriptor);
}

static int run_from(const struct whole *whole, const struct slice *slice, uint64_t first)
{
    static const float single_one = 1;
    static const double double_one = 1;
    const struct gs_conv_geometry *geometry = whole->geometry;
    struct gs_conv_run run = *whole->run;
    run.conv = slice->conv;
    run.buffers.data.x = gs_tensor_sample(&geometry->x, run.buffers.data.x, first);
    run.buffers.data.y = gs_tensor_sample(&geometry->y, run.buffers.data.y, first);
    /* A filter's gradient is a sum over the batch, so later slices add to the first. */
    if (first > 0 && geometry->pass == GS_CONV_BACKWARD_FILTER)
        run.beta = geometry->w.type == CUDNN_DATA_DOUBLE ? (const void *)&double_one : &single_one;

    struct gs_conv_fusion fusion;
    if (run.fusion) {
        fusion = *run.fusion;
        fusion.z_descriptor = slice->z_descriptor;
        fusion.z = gs_tensor_sample(whole->z, fusion.z, first);
        run.fusion = &fusion;
    }
    return gs_conv_run_whole(&run);
}

int gs_conv_run_slices(const struct gs_conv_run *run, const struct gs_conv_geometry *geometry,
                       const struct gs_tensor *z, uint64_t samples)
{
    struct whole whole = {run, geometry, z};
    uint64_t batch = gs_conv_batch(geometry);
    struct slice full, last;
    bool described = describe(&whole, samples, &full);
    described &= describe(&whole, (batch - 1) % samples + 1, &last);
    int status = described ? CUDNN_STATUS_SUCCESS : gs_cudnn_no_host_memory(run->conv.library);
    for (uint64_t first = 0; first < batch && status == CUDNN_STATUS_SUCCESS; first += samples)
        status = run_from(&whole, first + samples < batch ? &full : &last, first);
    release(&full);
    release(&last);
    return status;
}
