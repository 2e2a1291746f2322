/* The legacy API's convolutions, and their workspace queries. */
#include "legacy.h"

/* The arguments of a convolution call, beside its descriptors. */
struct arguments {
    const void *x, *w, *y;
    const void *alpha, *beta;
    int algo;
    struct client_range workspace;
};

/* What the fused call adds to them. Its `beta` scales z. */
struct fusion {
    cudnnTensorDescriptor_t z_desc, bias_desc;
    const void *z, *bias;
    cudnnActivationDescriptor_t activation;
};

cudnnStatus_t dnn_request_read(const struct dnn_request *request, struct dnn_problem *problem,
                               struct client_trace *trace)
{
    if (!dnn_object_exists(request->handle, DNN_HANDLE) ||
        !dnn_object_exists(request->x, DNN_TENSOR) || !dnn_object_exists(request->w, DNN_FILTER) ||
        !dnn_object_exists(request->conv, DNN_CONVOLUTION) ||
        !dnn_object_exists(request->y, DNN_TENSOR))
        return CUDNN_STATUS_BAD_PARAM;

    *problem = (struct dnn_problem){
        .pass = request->pass,
        .tensors = {request->x->tensor, request->w->tensor, request->y->tensor},
        .conv = request->conv->conv,
        .filter_is_channels_last = request->w->format == CUDNN_TENSOR_NHWC,
    };
    dnn_problem_trace(trace, problem);
    DNN_TRY(dnn_problem_check_shapes(problem));
    if (request->x->tensor.type != request->w->tensor.type)
        return CUDNN_STATUS_BAD_PARAM;
    for (enum dnn_role role = DNN_X; role < DNN_ROLES; role++)
        if (dnn_tensor_span(&problem->tensors[role]) >= DNN_LEGACY_SPAN_LIMIT)
            return CUDNN_STATUS_NOT_SUPPORTED;
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t choose(const struct dnn_request *request, int algo, struct dnn_job *job,
                            struct client_trace *trace)
{
    DNN_TRY(dnn_request_read(request, &job->problem, trace));
    client_trace_add(trace, "algo=%d", algo);
    job->method = dnn_method_find(DNN_LEGACY_API, request->pass, algo);
    if (!job->method)
        return CUDNN_STATUS_BAD_PARAM;
    return dnn_method_supports(job->method, &job->problem) ? CUDNN_STATUS_SUCCESS
                                                           : CUDNN_STATUS_NOT_SUPPORTED;
}

static cudnnStatus_t tell_workspace(const struct dnn_request *request, int algo, size_t *bytes)
{
    struct client_trace trace = client_trace_begin(request->call);
    struct dnn_job job;
    cudnnStatus_t status = bytes ? choose(request, algo, &job, &trace) : CUDNN_STATUS_BAD_PARAM;
    if (status == CUDNN_STATUS_SUCCESS) {
        *bytes = dnn_method_workspace(job.method, &job.problem);
        client_trace_add(&trace, "workspace=%zu", *bytes);
    }
    return dnn_finish(&trace, status);
}

static double read_scale(const struct dnn_problem *problem, const void *scale)
{
    bool is_double = problem->tensors[DNN_X].type == CUDNN_DATA_DOUBLE;
    return is_double ? *(const double *)scale : *(const float *)scale;
}

static cudnnStatus_t fuse(struct dnn_job *job, const struct fusion *fusion)
{
    const struct dnn_tensor *y = &job->problem.tensors[DNN_Y];
    if (!dnn_object_exists(fusion->z_desc, DNN_TENSOR) ||
        !dnn_object_exists(fusion->bias_desc, DNN_TENSOR) ||
        !dnn_object_exists(fusion->activation, DNN_ACTIVATION))
        return CUDNN_STATUS_BAD_PARAM;

    const struct dnn_tensor *z = &fusion->z_desc->tensor, *bias = &fusion->bias_desc->tensor;
    if (!dnn_same_dims(z, y) || !dnn_addend_fits(z, y) || !dnn_addend_fits(bias, y) ||
        bias->dims[1] != y->dims[1] || dnn_tensor_elements(bias, 0) != y->dims[1])
        return CUDNN_STATUS_BAD_PARAM;

    bool relu = fusion->activation->mode == CUDNN_ACTIVATION_RELU;
    if (!relu && (fusion->activation->mode != CUDNN_ACTIVATION_IDENTITY ||
                  job->method->number != CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM))
        return CUDNN_STATUS_NOT_SUPPORTED;

    job->blend = (struct dnn_blend){
        .alpha = job->blend.alpha,
        .addend_count = 2,
        .addends = {{*z, job->blend.beta}, {*bias, 1}},
        .relu = relu,
    };
    job->data[DNN_ROLES] = fusion->z;
    job->data[DNN_ROLES + 1] = fusion->bias;
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t launch(const struct dnn_request *request, const struct arguments *arguments,
                            const struct fusion *fusion, struct client_trace *trace)
{
    struct dnn_job job = {
        .data = {arguments->x, arguments->w, arguments->y},
        .workspace = arguments->workspace,
    };
    DNN_TRY(choose(request, arguments->algo, &job, trace));
    if (!arguments->alpha || !arguments->beta)
        return CUDNN_STATUS_BAD_PARAM_NULL_POINTER;
    job.blend.alpha = read_scale(&job.problem, arguments->alpha);
    job.blend.beta = read_scale(&job.problem, arguments->beta);
    if (fusion)
        DNN_TRY(fuse(&job, fusion));
    dnn_job_trace(trace, &job, request->handle);
    return dnn_job_launch(&job, request->handle);
}

static cudnnStatus_t convolve(const struct dnn_request *request, const struct arguments *arguments,
                              const struct fusion *fusion)
{
    struct client_trace trace = client_trace_begin(request->call);
    return dnn_finish(&trace, launch(request, arguments, fusion, &trace));
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(cudnnHandle_t handle,
                                                      cudnnTensorDescriptor_t x_desc,
                                                      cudnnFilterDescriptor_t w_desc,
                                                      cudnnConvolutionDescriptor_t conv,
                                                      cudnnTensorDescriptor_t y_desc,
                                                      cudnnConvolutionFwdAlgo_t algo, size_t *bytes)
{
    struct dnn_request request = {__func__, DNN_FORWARD, handle, x_desc, w_desc, conv, y_desc};
    return tell_workspace(&request, (int)algo, bytes);
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void *alpha,
                                      cudnnTensorDescriptor_t x_desc, const void *x,
                                      cudnnFilterDescriptor_t w_desc, const void *w,
                                      cudnnConvolutionDescriptor_t conv,
                                      cudnnConvolutionFwdAlgo_t algo, void *workspace,
                                      size_t workspace_bytes, const void *beta,
                                      cudnnTensorDescriptor_t y_desc, void *y)
{
    struct dnn_request request = {__func__, DNN_FORWARD, handle, x_desc, w_desc, conv, y_desc};
    struct arguments arguments = {x, w, y, alpha, beta, (int)algo, {workspace, workspace_bytes}};
    return convolve(&request, &arguments, NULL);
}

cudnnStatus_t cudnnConvolutionBiasActivationForward(
    cudnnHandle_t handle, const void *alpha, cudnnTensorDescriptor_t x_desc, const void *x,
    cudnnFilterDescriptor_t w_desc, const void *w, cudnnConvolutionDescriptor_t conv,
    cudnnConvolutionFwdAlgo_t algo, void *workspace, size_t workspace_bytes, const void *z_scale,
    cudnnTensorDescriptor_t z_desc, const void *z, cudnnTensorDescriptor_t bias_desc,
    const void *bias, cudnnActivationDescriptor_t activation, cudnnTensorDescriptor_t y_desc,
    void *y)
{
    struct dnn_request request = {__func__, DNN_FORWARD, handle, x_desc, w_desc, conv, y_desc};
    struct arguments arguments = {x, w, y, alpha, z_scale, (int)algo, {workspace, workspace_bytes}};
    struct fusion fusion = {z_desc, bias_desc, z, bias, activation};
    return convolve(&request, &arguments, &fusion);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(
    cudnnHandle_t handle, cudnnFilterDescriptor_t w_desc, cudnnTensorDescriptor_t dy_desc,
    cudnnConvolutionDescriptor_t conv, cudnnTensorDescriptor_t dx_desc,
    cudnnConvolutionBwdDataAlgo_t algo, size_t *bytes)
{
    struct dnn_request request = {__func__, DNN_BACKWARD_DATA, handle, dx_desc, w_desc, conv,
                                  dy_desc};
    return tell_workspace(&request, (int)algo, bytes);
}

cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void *alpha,
                                           cudnnFilterDescriptor_t w_desc, const void *w,
                                           cudnnTensorDescriptor_t dy_desc, const void *dy,
                                           cudnnConvolutionDescriptor_t conv,
                                           cudnnConvolutionBwdDataAlgo_t algo, void *workspace,
                                           size_t workspace_bytes, const void *beta,
                                           cudnnTensorDescriptor_t dx_desc, void *dx)
{
    struct dnn_request request = {__func__, DNN_BACKWARD_DATA, handle, dx_desc, w_desc, conv,
                                  dy_desc};
    struct arguments arguments = {dx, w, dy, alpha, beta, (int)algo, {workspace, workspace_bytes}};
    return convolve(&request, &arguments, NULL);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x_desc, cudnnTensorDescriptor_t dy_desc,
    cudnnConvolutionDescriptor_t conv, cudnnFilterDescriptor_t dw_desc,
    cudnnConvolutionBwdFilterAlgo_t algo, size_t *bytes)
{
    struct dnn_request request = {__func__, DNN_BACKWARD_FILTER, handle, x_desc, dw_desc, conv,
                                  dy_desc};
    return tell_workspace(&request, (int)algo, bytes);
}

cudnnStatus_t cudnnConvolutionBackwardFilter(cudnnHandle_t handle, const void *alpha,
                                             cudnnTensorDescriptor_t x_desc, const void *x,
                                             cudnnTensorDescriptor_t dy_desc, const void *dy,
                                             cudnnConvolutionDescriptor_t conv,
                                             cudnnConvolutionBwdFilterAlgo_t algo, void *workspace,
                                             size_t workspace_bytes, const void *beta,
                                             cudnnFilterDescriptor_t dw_desc, void *dw)
{
    struct dnn_request request = {__func__, DNN_BACKWARD_FILTER, handle, x_desc, dw_desc, conv,
                                  dy_desc};
    struct arguments arguments = {x, dw, dy, alpha, beta, (int)algo, {workspace, workspace_bytes}};
    return convolve(&request, &arguments, NULL);
}
