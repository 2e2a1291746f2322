/* The legacy API's convolution and activation descriptors. */
#include "descriptors.h"
#include "release.h"

DNN_LIFE_CYCLE(Convolution, DNN_CONVOLUTION, .conv.groups = 1)
DNN_LIFE_CYCLE(Activation, DNN_ACTIVATION, .mode = CUDNN_ACTIVATION_SIGMOID)

static cudnnStatus_t set_convolution(const char *call, cudnnConvolutionDescriptor_t descriptor,
                                     int rank, const int *pads, const int *strides,
                                     const int *dilations, cudnnConvolutionMode_t mode,
                                     cudnnDataType_t compute_type)
{
    struct client_trace trace = client_trace_begin(call);
    if (!dnn_object_exists(descriptor, DNN_CONVOLUTION) || rank < 0 || !pads || !strides ||
        !dilations)
        return dnn_finish(&trace, CUDNN_STATUS_BAD_PARAM);
    if (rank > DNN_MAX_CONVOLUTION_RANK)
        return dnn_finish(&trace, CUDNN_STATUS_NOT_SUPPORTED);

    struct dnn_convolution conv = descriptor->conv;
    conv.rank = rank;
    conv.mode = mode;
    conv.compute_type = compute_type;
    dnn_widen(conv.pre_pads, pads, rank);
    dnn_widen(conv.post_pads, pads, rank);
    dnn_widen(conv.strides, strides, rank);
    dnn_widen(conv.dilations, dilations, rank);
    client_trace_list(&trace, "pad", conv.pre_pads, rank);
    client_trace_list(&trace, "stride", conv.strides, rank);
    client_trace_list(&trace, "dilation", conv.dilations, rank);
    client_trace_add(&trace, "mode=%d compute=%d", (int)mode, (int)compute_type);
    if (!dnn_convolution_is_valid(&conv))
        return dnn_finish(&trace, CUDNN_STATUS_BAD_PARAM);
    descriptor->conv = conv;
    return dnn_finish(&trace, CUDNN_STATUS_SUCCESS);
}

cudnnStatus_t cudnnSetConvolution2dDescriptor(cudnnConvolutionDescriptor_t conv, int pad_h,
                                              int pad_w, int stride_h, int stride_w, int dilation_h,
                                              int dilation_w, cudnnConvolutionMode_t mode,
                                              cudnnDataType_t compute_type)
{
    return set_convolution(__func__, conv, 2, (int[]){pad_h, pad_w}, (int[]){stride_h, stride_w},
                           (int[]){dilation_h, dilation_w}, mode, compute_type);
}

cudnnStatus_t cudnnSetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t conv, int rank,
                                              const int *pads, const int *strides,
                                              const int *dilations, cudnnConvolutionMode_t mode,
                                              cudnnDataType_t compute_type)
{
    return set_convolution(__func__, conv, rank, pads, strides, dilations, mode, compute_type);
}

cudnnStatus_t cudnnGetConvolution2dDescriptor(cudnnConvolutionDescriptor_t conv, int *pad_h,
                                              int *pad_w, int *stride_h, int *stride_w,
                                              int *dilation_h, int *dilation_w,
                                              cudnnConvolutionMode_t *mode,
                                              cudnnDataType_t *compute_type)
{
    if (!dnn_object_exists(conv, DNN_CONVOLUTION) || !mode || !compute_type || conv->conv.rank > 2)
        return dnn_answer(__func__, CUDNN_STATUS_BAD_PARAM);
    dnn_spread((int *[]){pad_h, pad_w}, conv->conv.pre_pads, 2);
    dnn_spread((int *[]){stride_h, stride_w}, conv->conv.strides, 2);
    dnn_spread((int *[]){dilation_h, dilation_w}, conv->conv.dilations, 2);
    *mode = conv->conv.mode;
    *compute_type = conv->conv.compute_type;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t conv, int capacity,
                                              int *rank, int *pads, int *strides, int *dilations,
                                              cudnnConvolutionMode_t *mode,
                                              cudnnDataType_t *compute_type)
{
    if (!dnn_object_exists(conv, DNN_CONVOLUTION) || capacity < 0 || !rank || !mode ||
        !compute_type)
        return dnn_answer(__func__, CUDNN_STATUS_BAD_PARAM);
    if (capacity > DNN_MAX_CONVOLUTION_RANK)
        return dnn_answer(__func__, CUDNN_STATUS_NOT_SUPPORTED);
    *rank = conv->conv.rank;
    dnn_narrow(pads, capacity, conv->conv.pre_pads, *rank);
    dnn_narrow(strides, capacity, conv->conv.strides, *rank);
    dnn_narrow(dilations, capacity, conv->conv.dilations, *rank);
    *mode = conv->conv.mode;
    *compute_type = conv->conv.compute_type;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t conv, int groups)
{
    struct client_trace trace = client_trace_begin(__func__);
    client_trace_add(&trace, "groups=%d", groups);
    if (!dnn_object_exists(conv, DNN_CONVOLUTION) || groups < 1)
        return dnn_finish(&trace, CUDNN_STATUS_BAD_PARAM);
    conv->conv.groups = groups;
    return dnn_finish(&trace, CUDNN_STATUS_SUCCESS);
}

cudnnStatus_t cudnnGetConvolutionGroupCount(cudnnConvolutionDescriptor_t conv, int *groups)
{
    if (!dnn_object_exists(conv, DNN_CONVOLUTION) || !groups)
        return dnn_answer(__func__, CUDNN_STATUS_BAD_PARAM);
    *groups = (int)conv->conv.groups;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionMathType(cudnnConvolutionDescriptor_t conv, cudnnMathType_t math)
{
    struct client_trace trace = client_trace_begin(__func__);
    unsigned last = dnn_release.major >= 8 ? CUDNN_FMA_MATH : CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION;
    client_trace_add(&trace, "math=%d", (int)math);
    if (!dnn_object_exists(conv, DNN_CONVOLUTION) || (unsigned)math > last)
        return dnn_finish(&trace, CUDNN_STATUS_BAD_PARAM);
    conv->conv.math = math;
    return dnn_finish(&trace, CUDNN_STATUS_SUCCESS);
}

cudnnStatus_t cudnnGetConvolutionMathType(cudnnConvolutionDescriptor_t conv, cudnnMathType_t *math)
{
    if (!dnn_object_exists(conv, DNN_CONVOLUTION) || !math)
        return dnn_answer(__func__, CUDNN_STATUS_BAD_PARAM);
    *math = conv->conv.math;
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t find_output(cudnnConvolutionDescriptor_t conv, cudnnTensorDescriptor_t x_desc,
                                 cudnnFilterDescriptor_t w_desc, int rank, struct dnn_tensor *y)
{
    if (!dnn_object_exists(conv, DNN_CONVOLUTION) || !dnn_object_exists(x_desc, DNN_TENSOR) ||
        !dnn_object_exists(w_desc, DNN_FILTER) || x_desc->tensor.rank != rank)
        return CUDNN_STATUS_BAD_PARAM;
    return dnn_output_dims(&conv->conv, &x_desc->tensor, &w_desc->tensor, y);
}

cudnnStatus_t cudnnGetConvolution2dForwardOutputDim(cudnnConvolutionDescriptor_t conv,
                                                    cudnnTensorDescriptor_t x_desc,
                                                    cudnnFilterDescriptor_t w_desc, int *n, int *c,
                                                    int *h, int *w)
{
    struct dnn_tensor y;
    cudnnStatus_t status = find_output(conv, x_desc, w_desc, 4, &y);
    if (status == CUDNN_STATUS_SUCCESS)
        dnn_spread((int *[]){n, c, h, w}, y.dims, 4);
    return dnn_answer(__func__, status);
}

cudnnStatus_t cudnnGetConvolutionNdForwardOutputDim(cudnnConvolutionDescriptor_t conv,
                                                    cudnnTensorDescriptor_t x_desc,
                                                    cudnnFilterDescriptor_t w_desc, int rank,
                                                    int *dims)
{
    struct dnn_tensor y;
    cudnnStatus_t status =
        dims ? find_output(conv, x_desc, w_desc, rank, &y) : CUDNN_STATUS_BAD_PARAM;
    if (status == CUDNN_STATUS_SUCCESS)
        dnn_narrow(dims, rank, y.dims, y.rank);
    return dnn_answer(__func__, status);
}

cudnnStatus_t cudnnSetActivationDescriptor(cudnnActivationDescriptor_t activation,
                                           cudnnActivationMode_t mode, cudnnNanPropagation_t nans,
                                           double coefficient)
{
    struct client_trace trace = client_trace_begin(__func__);
    client_trace_add(&trace, "mode=%d", (int)mode);
    if (!dnn_object_exists(activation, DNN_ACTIVATION) || (unsigned)mode > CUDNN_ACTIVATION_SWISH ||
        (unsigned)nans > CUDNN_PROPAGATE_NAN)
        return dnn_finish(&trace, CUDNN_STATUS_BAD_PARAM);
    *activation = (struct cudnnActivationStruct){mode, nans, coefficient};
    return dnn_finish(&trace, CUDNN_STATUS_SUCCESS);
}

cudnnStatus_t cudnnGetActivationDescriptor(cudnnActivationDescriptor_t activation,
                                           cudnnActivationMode_t *mode, cudnnNanPropagation_t *nans,
                                           double *coefficient)
{
    if (!dnn_object_exists(activation, DNN_ACTIVATION) || !mode || !nans || !coefficient)
        return dnn_answer(__func__, CUDNN_STATUS_BAD_PARAM);
    *mode = activation->mode;
    *nans = activation->nans;
    *coefficient = activation->coefficient;
    return CUDNN_STATUS_SUCCESS;
}
