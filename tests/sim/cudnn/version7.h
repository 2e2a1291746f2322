/* The calls that only cuDNN 7 has. NVIDIA's later headers do not declare them. */
#ifndef GPUSIM_CUDNN_VERSION7_H
#define GPUSIM_CUDNN_VERSION7_H

#include <cudnn.h>

/* cuDNN 7 has an enumeration for each pass, all with these values. */
enum dnn_preference {
    DNN_NO_WORKSPACE,
    DNN_PREFER_FASTEST,
    DNN_SPECIFY_WORKSPACE_LIMIT,
};

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x_desc, cudnnFilterDescriptor_t w_desc,
    cudnnConvolutionDescriptor_t conv, cudnnTensorDescriptor_t y_desc,
    enum dnn_preference preference, size_t limit, cudnnConvolutionFwdAlgo_t *algo);
cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm(
    cudnnHandle_t handle, cudnnFilterDescriptor_t w_desc, cudnnTensorDescriptor_t dy_desc,
    cudnnConvolutionDescriptor_t conv, cudnnTensorDescriptor_t dx_desc,
    enum dnn_preference preference, size_t limit, cudnnConvolutionBwdDataAlgo_t *algo);
cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x_desc, cudnnTensorDescriptor_t dy_desc,
    cudnnConvolutionDescriptor_t conv, cudnnFilterDescriptor_t dw_desc,
    enum dnn_preference preference, size_t limit, cudnnConvolutionBwdFilterAlgo_t *algo);

#endif
