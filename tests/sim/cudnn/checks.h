/* How the cuDNN self-tests describe a convolution, and put it to either API. */
#ifndef GPUSIM_CUDNN_CHECKS_H
#define GPUSIM_CUDNN_CHECKS_H

#include "client/checks.h"

#include <cudnn.h>

enum {
    X,
    W,
    Y
};
enum pass {
    FORWARD,
    DATA,
    FILTER
};

struct shape {
    enum pass pass;
    cudnnDataType_t type;
    cudnnConvolutionMode_t mode;
    int rank; /* Of the tensors. */
    int dims[3][5], strides[3][5];
    int pad[3], stride[3], dilation[3], groups;
    bool channels_last;
    double alpha, beta;
};

struct legacy {
    struct shape shape;
    cudnnTensorDescriptor_t x, y;
    cudnnFilterDescriptor_t w;
    cudnnConvolutionDescriptor_t conv;
};

static inline cudnnHandle_t the_handle(void)
{
    static cudnnHandle_t handle;
    if (!handle)
        OK(cudnnCreate(&handle));
    return handle;
}

static inline int by_release(int in_9, int before_9)
{
    return cudnnGetVersion() >= 90000 ? in_9 : before_9;
}

static inline size_t element_bytes(const struct shape *shape)
{
    return shape->type == CUDNN_DATA_HALF ? 2 : shape->type == CUDNN_DATA_FLOAT ? 4 : 8;
}

static inline size_t span_of(const struct shape *shape, int role)
{
    return (size_t)shape->dims[role][0] * (size_t)shape->strides[role][0];
}

/* Leaves `gap` elements after each row, plane and sample. */
static inline void set_strides(struct shape *shape, int role, int gap)
{
    int stride = shape->channels_last ? shape->dims[role][1] : 1;
    for (int axis = shape->rank - 1; axis >= 2; axis--) {
        shape->strides[role][axis] = stride;
        stride = stride * shape->dims[role][axis] + gap;
    }
    shape->strides[role][1] = shape->channels_last ? 1 : stride;
    shape->strides[role][0] = stride * (shape->channels_last ? 1 : shape->dims[role][1]) + gap;
}

/* A square 2-D filter, padded so that the output is as large as the input. */
static inline struct shape same_size(enum pass pass, cudnnDataType_t type, bool channels_last,
                                     const int *x, int outputs, int side)
{
    struct shape shape = {
        .pass = pass,
        .type = type,
        .mode = CUDNN_CROSS_CORRELATION,
        .rank = 4,
        .dims = {{x[0], x[1], x[2], x[3]},
                 {outputs, x[1], side, side},
                 {x[0], outputs, x[2], x[3]}},
        .pad = {side / 2, side / 2},
        .stride = {1, 1},
        .dilation = {1, 1},
        .groups = 1,
        .channels_last = channels_last,
        .alpha = 1,
    };
    for (int role = X; role <= Y; role++)
        set_strides(&shape, role, 0);
    return shape;
}

static inline cudnnDataType_t compute_type(const struct shape *shape)
{
    return shape->type == CUDNN_DATA_DOUBLE ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
}

static inline struct legacy describe(struct shape shape)
{
    struct legacy legacy = {.shape = shape};
    cudnnTensorFormat_t format = shape.channels_last ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW;
    OK(cudnnCreateTensorDescriptor(&legacy.x));
    OK(cudnnCreateTensorDescriptor(&legacy.y));
    OK(cudnnCreateFilterDescriptor(&legacy.w));
    OK(cudnnCreateConvolutionDescriptor(&legacy.conv));
    OK(cudnnSetTensorNdDescriptor(legacy.x, shape.type, shape.rank, shape.dims[X],
                                  shape.strides[X]));
    OK(cudnnSetTensorNdDescriptor(legacy.y, shape.type, shape.rank, shape.dims[Y],
                                  shape.strides[Y]));
    OK(cudnnSetFilterNdDescriptor(legacy.w, shape.type, format, shape.rank, shape.dims[W]));
    OK(cudnnSetConvolutionNdDescriptor(legacy.conv, shape.rank - 2, shape.pad, shape.stride,
                                       shape.dilation, shape.mode, compute_type(&shape)));
    OK(cudnnSetConvolutionGroupCount(legacy.conv, shape.groups));
    return legacy;
}

static inline cudnnStatus_t ask_workspace(const struct legacy *l, int algo, size_t *bytes)
{
    cudnnHandle_t handle = the_handle();
    if (l->shape.pass == FORWARD)
        return cudnnGetConvolutionForwardWorkspaceSize(handle, l->x, l->w, l->conv, l->y, algo,
                                                       bytes);
    if (l->shape.pass == DATA)
        return cudnnGetConvolutionBackwardDataWorkspaceSize(handle, l->w, l->y, l->conv, l->x, algo,
                                                            bytes);
    return cudnnGetConvolutionBackwardFilterWorkspaceSize(handle, l->x, l->y, l->conv, l->w, algo,
                                                          bytes);
}

static inline cudnnStatus_t convolve(const struct legacy *l, int algo, void *const *data,
                                     void *workspace, size_t bytes)
{
    cudnnHandle_t handle = the_handle();
    float narrow[] = {(float)l->shape.alpha, (float)l->shape.beta};
    bool wide = l->shape.type == CUDNN_DATA_DOUBLE;
    const void *alpha = wide ? (const void *)&l->shape.alpha : &narrow[0];
    const void *beta = wide ? (const void *)&l->shape.beta : &narrow[1];
    if (l->shape.pass == FORWARD)
        return cudnnConvolutionForward(handle, alpha, l->x, data[X], l->w, data[W], l->conv, algo,
                                       workspace, bytes, beta, l->y, data[Y]);
    if (l->shape.pass == DATA)
        return cudnnConvolutionBackwardData(handle, alpha, l->w, data[W], l->y, data[Y], l->conv,
                                            algo, workspace, bytes, beta, l->x, data[X]);
    return cudnnConvolutionBackwardFilter(handle, alpha, l->x, data[X], l->y, data[Y], l->conv,
                                          algo, workspace, bytes, beta, l->w, data[W]);
}

#endif
