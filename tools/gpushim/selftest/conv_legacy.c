#include "conv.h"

#include <stdio.h>

struct descriptors {
    void *handle, *images, *filter, *convolution;
};

static struct descriptors describe(void)
{
    struct descriptors made = {.handle = conv_start()};
    MUST(cudnnCreateTensorDescriptor, &made.images);
    MUST(cudnnSetTensor4dDescriptor, made.images, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, BATCH,
         CHANNELS, SIDE, SIDE);
    MUST(cudnnCreateFilterDescriptor, &made.filter);
    MUST(cudnnSetFilter4dDescriptor, made.filter, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, CHANNELS,
         CHANNELS, TAPS, TAPS);
    MUST(cudnnCreateConvolutionDescriptor, &made.convolution);
    MUST(cudnnSetConvolution2dDescriptor, made.convolution, 1, 1, 1, 1, 1, 1,
         CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT);
    return made;
}

static int ask_size(const struct descriptors *d, int algorithm, size_t *bytes)
{
    return TRY(cudnnGetConvolutionForwardWorkspaceSize, d->handle, d->images, d->filter,
               d->convolution, d->images, algorithm, bytes);
}

/* GEMM is first because its workspace is by definition the unfolded batch. */
static int choose_algorithm(const struct descriptors *descriptors)
{
    static const int candidates[] = {CUDNN_CONVOLUTION_FWD_ALGO_GEMM,
                                     CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM,
                                     CUDNN_CONVOLUTION_FWD_ALGO_FFT};
    size_t bytes;
    for (size_t i = 0; i < GS_COUNT(candidates); i++)
        if (ask_size(descriptors, candidates[i], &bytes) == 0 && conv_is_worth_slicing(bytes))
            return candidates[i];
    worker_end(ENDED_UNABLE, "no algorithm that was tried has a workspace worth slicing");
}

void selftest_conv_legacy(struct trial *trial)
{
    struct descriptors d = describe();
    if (trial->is_control)
        trial->variant = choose_algorithm(&d);
    int algorithm = (int)trial->variant;
    snprintf(trial->subject, sizeof trial->subject, "algorithm %d", algorithm);
    size_t bytes = 0;
    worker_require("cudnnGetConvolutionForwardWorkspaceSize", ask_size(&d, algorithm, &bytes));
    trial->bytes = bytes;

    struct tensors t = conv_prepare();
    MUST(cudnnConvolutionForward, d.handle, &(float){1}, d.images, t.x, d.filter, t.w,
         d.convolution, algorithm, t.workspace, bytes, &(float){0}, d.images, t.y);
    conv_check(&t);
    MUST(cudnnDestroy, d.handle);
}
