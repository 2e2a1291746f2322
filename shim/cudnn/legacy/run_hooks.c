/* The legacy convolution calls. One that looks ordinary costs no question to the library. */
#include "cudnn/legacy/promotions.h"
#include "cudnn/legacy/rescue.h"
#include "cudnn/legacy/sizing.h"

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
static bool must_check(const void *beta, size_t workspace_bytes)
{
    float value = 0;
    if (beta)
        memcpy(&value, beta, sizeof value);
    return (value != 0 || has_seen_doubles || gs_has_promotions ||
            gs_conv_may_have_told(workspace_bytes)) &&
           gs_conv_may_rescue();
}

static int report(struct gs_call *call, const struct gs_conv_run *run, int status)
{
    if (status != CUDNN_STATUS_SUCCESS)
        gs_conv_failed(call, status, &run->conv, run->algorithm, run->buffers.workspace_bytes);
    return status;
}

static int check(struct gs_call *call, const struct gs_conv_run *run)
{
    return report(call, run, gs_conv_run_checked(call, run));
}

static int recover(struct gs_call *call, const struct gs_conv_run *run, int status)
{
    return report(call, run, gs_conv_may_rescue() ? gs_conv_run_again(call, run, status) : status);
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
        if (must_check(beta, bytes))                                                               \
            return check(call, RUN(pass, NULL));                                                   \
        int status = gs_real_##name(call->library, handle, alpha, first##_descriptor, first,       \
                                    second##_descriptor, second, convolution, algorithm,           \
                                    workspace, bytes, beta, result##_descriptor, result);          \
        return status == CUDNN_STATUS_SUCCESS ? status : recover(call, RUN(pass, NULL), status);   \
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
    const struct gs_conv_run *run = RUN(GS_CONV_FORWARD, &fusion);
    if (must_check(beta, bytes) || (z == y && gs_conv_may_rescue()))
        return check(call, run);
    int status = gs_conv_run_whole(run);
    return status == CUDNN_STATUS_SUCCESS ? status : recover(call, run, status);
}
