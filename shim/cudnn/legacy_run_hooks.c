/* The legacy convolution calls. One that looks ordinary costs no question to the library. */
#include "cudnn/legacy_rescue.h"
#include "cudnn/legacy_sizing.h"

#include <string.h>

/* Until then every beta is a float. */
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

/*
 * Asking what a call needs is about as dear as the call. So it goes unasked where its workspace is
 * not one of ours, and it could be repeated if the library found that workspace short.
 */
static bool can_go_unchecked(const struct gs_conv_run *run)
{
    float beta = 0;
    if (run->beta)
        memcpy(&beta, run->beta, sizeof beta);
    return beta == 0 && !has_seen_doubles && !gs_conv_may_have_told(run->buffers.workspace_bytes) &&
           !(run->fusion && run->fusion->z == run->buffers.data.y);
}

static int run_with_rescue(struct gs_call *call, const struct gs_conv_run *run)
{
    if (!can_go_unchecked(run))
        return gs_conv_run_checked(call, run);
    int status = gs_conv_run_whole(run);
    return status == CUDNN_STATUS_SUCCESS ? status : gs_conv_run_again(call, run, status);
}

static int serve(struct gs_call *call, const struct gs_conv_run *run)
{
    int status = gs_conv_may_rescue() ? run_with_rescue(call, run) : gs_conv_run_whole(run);
    if (status != CUDNN_STATUS_SUCCESS)
        gs_conv_failed(call, status, &run->conv, run->algorithm, run->buffers.workspace_bytes);
    return status;
}

#define RUN(pass, fusion)                                                                          \
    (&(struct gs_conv_run){                                                                        \
        {call->library, pass, handle, convolution, {x_descriptor, w_descriptor, y_descriptor}},    \
        {{(void *)x, (void *)w, (void *)y}, workspace, bytes},                                     \
        algorithm,                                                                                 \
        alpha,                                                                                     \
        beta,                                                                                      \
        fusion})

#define PLAIN_HOOK(name, pass, first, second, result)                                              \
    int gs_hook_##name(struct gs_call *call, void *handle, const void *alpha,                      \
                       void *first##_descriptor, const void *(first), void *second##_descriptor,   \
                       const void *(second), void *convolution, int algorithm, void *workspace,    \
                       size_t bytes, const void *beta, void *result##_descriptor, void *(result))  \
    {                                                                                              \
        return serve(call, RUN(pass, NULL));                                                       \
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
    struct gs_conv_fusion fusion = {z_descriptor, z, bias_descriptor, bias, activation};
    return serve(call, RUN(GS_CONV_FORWARD, &fusion));
}
