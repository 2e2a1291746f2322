/* What the legacy API's convolution calls share. */
#ifndef GPUSIM_CUDNN_LEGACY_H
#define GPUSIM_CUDNN_LEGACY_H

#include "descriptors.h"
#include "job.h"

/* A call's descriptors, in the forward pass's order whatever the pass. */
struct dnn_request {
    const char *call;
    enum dnn_pass pass;
    cudnnHandle_t handle;
    cudnnTensorDescriptor_t x;
    cudnnFilterDescriptor_t w;
    cudnnConvolutionDescriptor_t conv;
    cudnnTensorDescriptor_t y;
};

/* Checks the descriptors, and adds the problem to the trace. */
cudnnStatus_t dnn_request_read(const struct dnn_request *request, struct dnn_problem *problem,
                               struct client_trace *trace);

#endif
