/* One legacy convolution call, and running it whole or in slices of the batch. */
#ifndef GS_CUDNN_LEGACY_RUN_H
#define GS_CUDNN_LEGACY_RUN_H

#include "cudnn/legacy/problem.h"

struct gs_conv_fusion {
    void *z_descriptor;
    const void *z;
    void *bias_descriptor;
    const void *bias;
    void *activation;
};

struct gs_conv_run {
    struct gs_conv conv;
    struct gs_conv_buffers buffers;
    int algorithm;
    const void *alpha, *beta;            /* in the fused call beta scales z */
    const struct gs_conv_fusion *fusion; /* or NULL */
};

int gs_conv_run_whole(const struct gs_conv_run *run);

/* `z` is the fused call's. Every descriptor is made before anything runs. */
int gs_conv_run_slices(const struct gs_conv_run *run, const struct gs_conv_geometry *geometry,
                       const struct gs_tensor *z, uint64_t samples);

#endif
