/*
 * Batch normalisation that computes nothing. It checks a call's descriptors and the bounds of its
 * operands, takes its place in the handle's stream, and leaves every output as it was.
 */
#include "descriptors.h"
#include "handle.h"

/* What the calls have in common. The data are shaped like x, and the statistics like the scale. */
struct normalization {
    cudnnHandle_t handle;
    cudnnBatchNormMode_t mode;
    cudnnBatchNormOps_t ops;
    struct {
        cudnnTensorDescriptor_t descriptor;
        const void *address;
    } data[3];
    int data_count;
    cudnnTensorDescriptor_t scale_desc;
    /* The first `required` must be given, and the others may be NULL. */
    const void *statistics[6];
    int required;
};

static cudnnStatus_t check_kind(cudnnHandle_t handle, cudnnBatchNormMode_t mode,
                                cudnnBatchNormOps_t ops, cudnnTensorDescriptor_t x_desc)
{
    if (!dnn_object_exists(handle, DNN_HANDLE) || !dnn_object_exists(x_desc, DNN_TENSOR) ||
        (unsigned)mode > CUDNN_BATCHNORM_SPATIAL_PERSISTENT || x_desc->tensor.rank < 4 ||
        x_desc->tensor.rank > 5)
        return CUDNN_STATUS_BAD_PARAM;
    return ops == CUDNN_BATCHNORM_OPS_BN ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_NOT_SUPPORTED;
}

static bool scale_fits(const struct dnn_tensor *scale, const struct dnn_tensor *x,
                       cudnnBatchNormMode_t mode)
{
    for (int axis = 0; axis < x->rank; axis++) {
        bool is_kept = axis == 1 || (axis > 1 && mode == CUDNN_BATCHNORM_PER_ACTIVATION);
        if (scale->dims[axis] != (is_kept ? x->dims[axis] : 1))
            return false;
    }
    return scale->rank == x->rank;
}

static struct client_range range_of(cudnnTensorDescriptor_t descriptor, const void *address)
{
    const struct dnn_tensor *tensor = &descriptor->tensor;
    size_t bytes = (size_t)dnn_tensor_span(tensor) * dnn_type_bytes(tensor->type);
    return (struct client_range){(void *)address, address ? bytes : 0};
}

static cudnnStatus_t launch(const char *name, const struct normalization *call)
{
    DNN_TRY(check_kind(call->handle, call->mode, call->ops, call->data[0].descriptor));
    const struct dnn_tensor *x = &call->data[0].descriptor->tensor;
    if (!dnn_object_exists(call->scale_desc, DNN_TENSOR) ||
        !scale_fits(&call->scale_desc->tensor, x, call->mode))
        return CUDNN_STATUS_BAD_PARAM;

    struct client_range operands[CLIENT_MAX_OPERANDS];
    size_t count = 0;
    for (int i = 0; i < call->data_count; i++) {
        cudnnTensorDescriptor_t descriptor = call->data[i].descriptor;
        if (!dnn_object_exists(descriptor, DNN_TENSOR) || !dnn_same_dims(&descriptor->tensor, x))
            return CUDNN_STATUS_BAD_PARAM;
        if (!call->data[i].address)
            return CUDNN_STATUS_BAD_PARAM_NULL_POINTER;
        operands[count++] = range_of(descriptor, call->data[i].address);
    }
    for (int i = 0; i < (int)(sizeof call->statistics / sizeof *call->statistics); i++) {
        if (i < call->required && !call->statistics[i])
            return CUDNN_STATUS_BAD_PARAM_NULL_POINTER;
        operands[count++] = range_of(call->scale_desc, call->statistics[i]);
    }

    client_require_context(&call->handle->context, "a cuDNN handle");
    CUresult status = client_launch_idle(call->handle->stream, name, operands, count);
    return status == CUDA_SUCCESS ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_EXECUTION_FAILED;
}

static cudnnStatus_t need_no_memory(const char *name, cudnnStatus_t kind, size_t *bytes)
{
    if (!bytes)
        return dnn_answer(name, CUDNN_STATUS_BAD_PARAM);
    *bytes = 0;
    return dnn_answer(name, kind);
}

/* NVIDIA fixes these signatures, and most of their parameters matter only to the arithmetic. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

cudnnStatus_t cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t ops,
    cudnnTensorDescriptor_t x_desc, cudnnTensorDescriptor_t z_desc, cudnnTensorDescriptor_t y_desc,
    cudnnTensorDescriptor_t scale_desc, cudnnActivationDescriptor_t activation, size_t *bytes)
{
    return need_no_memory(__func__, check_kind(handle, mode, ops, x_desc), bytes);
}

cudnnStatus_t cudnnGetBatchNormalizationBackwardExWorkspaceSize(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t ops,
    cudnnTensorDescriptor_t x_desc, cudnnTensorDescriptor_t y_desc, cudnnTensorDescriptor_t dy_desc,
    cudnnTensorDescriptor_t dz_desc, cudnnTensorDescriptor_t dx_desc,
    cudnnTensorDescriptor_t scale_desc, cudnnActivationDescriptor_t activation, size_t *bytes)
{
    return need_no_memory(__func__, check_kind(handle, mode, ops, x_desc), bytes);
}

cudnnStatus_t cudnnGetBatchNormalizationTrainingExReserveSpaceSize(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t ops,
    cudnnActivationDescriptor_t activation, cudnnTensorDescriptor_t x_desc, size_t *bytes)
{
    return need_no_memory(__func__, check_kind(handle, mode, ops, x_desc), bytes);
}

cudnnStatus_t cudnnBatchNormalizationForwardInference(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, const void *alpha, const void *beta,
    cudnnTensorDescriptor_t x_desc, const void *x, cudnnTensorDescriptor_t y_desc, void *y,
    cudnnTensorDescriptor_t scale_desc, const void *scale, const void *bias, const void *mean,
    const void *variance, double epsilon)
{
    struct normalization call = {
        .handle = handle,
        .mode = mode,
        .ops = CUDNN_BATCHNORM_OPS_BN,
        .data = {{x_desc, x}, {y_desc, y}},
        .data_count = 2,
        .scale_desc = scale_desc,
        .statistics = {scale, bias, mean, variance},
        .required = 4,
    };
    return dnn_answer(__func__, launch(__func__, &call));
}

cudnnStatus_t cudnnBatchNormalizationForwardTrainingEx(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t ops, const void *alpha,
    const void *beta, cudnnTensorDescriptor_t x_desc, const void *x, cudnnTensorDescriptor_t z_desc,
    const void *z, cudnnTensorDescriptor_t y_desc, void *y, cudnnTensorDescriptor_t scale_desc,
    const void *scale, const void *bias, double momentum, void *mean, void *variance,
    double epsilon, void *saved_mean, void *saved_inverse_variance,
    cudnnActivationDescriptor_t activation, void *workspace, size_t workspace_bytes, void *reserve,
    size_t reserve_bytes)
{
    struct normalization call = {
        .handle = handle,
        .mode = mode,
        .ops = ops,
        .data = {{x_desc, x}, {y_desc, y}},
        .data_count = 2,
        .scale_desc = scale_desc,
        .statistics = {scale, bias, mean, variance, saved_mean, saved_inverse_variance},
        .required = 2,
    };
    return dnn_answer(__func__, launch(__func__, &call));
}

cudnnStatus_t cudnnBatchNormalizationBackwardEx(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t ops,
    const void *data_alpha, const void *data_beta, const void *scale_alpha, const void *scale_beta,
    cudnnTensorDescriptor_t x_desc, const void *x, cudnnTensorDescriptor_t y_desc, const void *y,
    cudnnTensorDescriptor_t dy_desc, const void *dy, cudnnTensorDescriptor_t dz_desc, void *dz,
    cudnnTensorDescriptor_t dx_desc, void *dx, cudnnTensorDescriptor_t scale_desc,
    const void *scale, const void *bias, void *dscale, void *dbias, double epsilon,
    const void *saved_mean, const void *saved_inverse_variance,
    cudnnActivationDescriptor_t activation, void *workspace, size_t workspace_bytes, void *reserve,
    size_t reserve_bytes)
{
    struct normalization call = {
        .handle = handle,
        .mode = mode,
        .ops = ops,
        .data = {{x_desc, x}, {dy_desc, dy}, {dx_desc, dx}},
        .data_count = 3,
        .scale_desc = scale_desc,
        .statistics = {scale, dscale, dbias, saved_mean, saved_inverse_variance},
        .required = 3,
    };
    return dnn_answer(__func__, launch(__func__, &call));
}

// NOLINTEND(misc-unused-parameters)
