#include "version7.h"

#include "legacy.h"

#include <string.h>

static const struct dnn_method *fastest_within(const struct dnn_problem *problem, size_t limit)
{
    struct dnn_ranking ranking = dnn_rank_methods(DNN_LEGACY_API, problem);
    for (int i = 0; i < ranking.count; i++)
        if (dnn_method_supports(ranking.methods[i], problem) &&
            dnn_method_workspace(ranking.methods[i], problem) <= limit)
            return ranking.methods[i];
    return NULL;
}

static cudnnStatus_t pick(const struct dnn_request *request, enum dnn_preference preference,
                          size_t limit, void *algo)
{
    struct client_trace trace = client_trace_begin(request->call);
    struct dnn_problem problem;
    cudnnStatus_t status = dnn_request_read(request, &problem, &trace);
    client_trace_add(&trace, "preference=%d limit=%zu", (int)preference, limit);
    if (status != CUDNN_STATUS_SUCCESS)
        return dnn_finish(&trace, status);
    if (!algo || (unsigned)preference > DNN_SPECIFY_WORKSPACE_LIMIT)
        return dnn_finish(&trace, CUDNN_STATUS_BAD_PARAM);

    const size_t limits[] = {0, SIZE_MAX, limit};
    const struct dnn_method *method = fastest_within(&problem, limits[preference]);
    if (!method)
        return dnn_finish(&trace, CUDNN_STATUS_NOT_SUPPORTED);
    memcpy(algo, &method->number, sizeof method->number);
    client_trace_add(&trace, "algo=%d", method->number);
    return dnn_finish(&trace, CUDNN_STATUS_SUCCESS);
}

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x_desc, cudnnFilterDescriptor_t w_desc,
    cudnnConvolutionDescriptor_t conv, cudnnTensorDescriptor_t y_desc,
    enum dnn_preference preference, size_t limit, cudnnConvolutionFwdAlgo_t *algo)
{
    struct dnn_request request = {__func__, DNN_FORWARD, handle, x_desc, w_desc, conv, y_desc};
    return pick(&request, preference, limit, algo);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm(
    cudnnHandle_t handle, cudnnFilterDescriptor_t w_desc, cudnnTensorDescriptor_t dy_desc,
    cudnnConvolutionDescriptor_t conv, cudnnTensorDescriptor_t dx_desc,
    enum dnn_preference preference, size_t limit, cudnnConvolutionBwdDataAlgo_t *algo)
{
    struct dnn_request request = {__func__, DNN_BACKWARD_DATA, handle, dx_desc, w_desc, conv,
                                  dy_desc};
    return pick(&request, preference, limit, algo);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x_desc, cudnnTensorDescriptor_t dy_desc,
    cudnnConvolutionDescriptor_t conv, cudnnFilterDescriptor_t dw_desc,
    enum dnn_preference preference, size_t limit, cudnnConvolutionBwdFilterAlgo_t *algo)
{
    struct dnn_request request = {__func__, DNN_BACKWARD_FILTER, handle, x_desc, dw_desc, conv,
                                  dy_desc};
    return pick(&request, preference, limit, algo);
}
