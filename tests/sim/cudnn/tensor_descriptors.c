/* The legacy API's tensor and filter descriptors. */
#include "descriptors.h"
#include "release.h"

DNN_LIFE_CYCLE(Tensor, DNN_TENSOR, .counts_single_lanes = false)
DNN_LIFE_CYCLE(Filter, DNN_FILTER, .format = CUDNN_TENSOR_NCHW)

static int lanes_of(cudnnDataType_t type)
{
    if (type == CUDNN_DATA_INT8x4 || type == CUDNN_DATA_UINT8x4)
        return 4;
    return type == CUDNN_DATA_INT8x32 ? 32 : 1;
}

static struct dnn_tensor in_whole_vectors(struct dnn_tensor tensor, bool counts_single_lanes)
{
    if (counts_single_lanes)
        tensor.dims[1] /= lanes_of(tensor.type);
    return tensor;
}

static cudnnStatus_t read_dims(struct dnn_tensor *tensor, cudnnDataType_t type, int rank,
                               int least_rank, const int *dims)
{
    if (rank > CUDNN_DIM_MAX)
        return CUDNN_STATUS_NOT_SUPPORTED;
    if (rank < least_rank || !dims || !dnn_type_bytes(type))
        return CUDNN_STATUS_BAD_PARAM;
    for (int axis = 0; axis < rank; axis++)
        if (dims[axis] < 1)
            return CUDNN_STATUS_BAD_PARAM;
    *tensor = (struct dnn_tensor){.type = type, .rank = rank};
    dnn_widen(tensor->dims, dims, rank);
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t read_strides(struct dnn_tensor *tensor, const int *strides)
{
    for (int axis = 0; axis < tensor->rank; axis++)
        if (!strides || strides[axis] == 0)
            return CUDNN_STATUS_BAD_PARAM;
    dnn_widen(tensor->strides, strides, tensor->rank);
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t pack_in_format(struct dnn_tensor *tensor, cudnnTensorFormat_t format)
{
    bool vectorised = format == CUDNN_TENSOR_NCHW_VECT_C;
    int lanes = lanes_of(tensor->type);
    if ((unsigned)format > CUDNN_TENSOR_NCHW_VECT_C ||
        (vectorised && (lanes == 1 || tensor->dims[1] % lanes != 0)))
        return CUDNN_STATUS_BAD_PARAM;

    int64_t channels = tensor->dims[1];
    *tensor = in_whole_vectors(*tensor, vectorised);
    dnn_tensor_pack(tensor, format == CUDNN_TENSOR_NHWC);
    tensor->dims[1] = channels;
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t finish_set(const char *call, const struct dnn_tensor *tensor,
                                cudnnStatus_t status)
{
    struct client_trace trace = client_trace_begin(call);
    client_trace_add(&trace, "type=%d", (int)tensor->type);
    client_trace_list(&trace, "dims", tensor->dims, tensor->rank);
    client_trace_list(&trace, "strides", tensor->strides, tensor->rank);
    return dnn_finish(&trace, status);
}

/* From cuDNN 8 on, a tensor that is refused for its span is stored all the same. */
static cudnnStatus_t store_tensor(cudnnTensorDescriptor_t descriptor,
                                  struct cudnnTensorStruct value)
{
    if (!dnn_object_exists(descriptor, DNN_TENSOR))
        return CUDNN_STATUS_BAD_PARAM;
    bool fits = dnn_tensor_span(&value.tensor) < DNN_LEGACY_SPAN_LIMIT;
    if (fits || dnn_release.major >= 8)
        *descriptor = value;
    return fits ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_NOT_SUPPORTED;
}

static int least_tensor_rank(void)
{
    return dnn_release.major >= 9 ? 2 : 3;
}

static cudnnStatus_t set_strided(const char *call, cudnnTensorDescriptor_t descriptor,
                                 cudnnDataType_t type, int rank, const int *dims,
                                 const int *strides)
{
    struct cudnnTensorStruct value = {0};
    cudnnStatus_t status = read_dims(&value.tensor, type, rank, least_tensor_rank(), dims);
    if (status == CUDNN_STATUS_SUCCESS)
        status = read_strides(&value.tensor, strides);
    if (status == CUDNN_STATUS_SUCCESS)
        status = store_tensor(descriptor, value);
    return finish_set(call, &value.tensor, status);
}

static cudnnStatus_t set_packed(const char *call, cudnnTensorDescriptor_t descriptor,
                                cudnnTensorFormat_t format, cudnnDataType_t type, int rank,
                                const int *dims)
{
    struct cudnnTensorStruct value = {.counts_single_lanes = format == CUDNN_TENSOR_NCHW_VECT_C};
    cudnnStatus_t status = read_dims(&value.tensor, type, rank, least_tensor_rank(), dims);
    if (status == CUDNN_STATUS_SUCCESS)
        status = pack_in_format(&value.tensor, format);
    if (status == CUDNN_STATUS_SUCCESS)
        status = store_tensor(descriptor, value);
    return finish_set(call, &value.tensor, status);
}

cudnnStatus_t cudnnSetTensor4dDescriptor(cudnnTensorDescriptor_t tensor, cudnnTensorFormat_t format,
                                         cudnnDataType_t type, int n, int c, int h, int w)
{
    return set_packed(__func__, tensor, format, type, 4, (int[]){n, c, h, w});
}

cudnnStatus_t cudnnSetTensor4dDescriptorEx(cudnnTensorDescriptor_t tensor, cudnnDataType_t type,
                                           int n, int c, int h, int w, int n_stride, int c_stride,
                                           int h_stride, int w_stride)
{
    return set_strided(__func__, tensor, type, 4, (int[]){n, c, h, w},
                       (int[]){n_stride, c_stride, h_stride, w_stride});
}

cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t tensor, cudnnDataType_t type,
                                         int rank, const int *dims, const int *strides)
{
    return set_strided(__func__, tensor, type, rank, dims, strides);
}

cudnnStatus_t cudnnSetTensorNdDescriptorEx(cudnnTensorDescriptor_t tensor,
                                           cudnnTensorFormat_t format, cudnnDataType_t type,
                                           int rank, const int *dims)
{
    return set_packed(__func__, tensor, format, type, rank, dims);
}

cudnnStatus_t cudnnGetTensor4dDescriptor(cudnnTensorDescriptor_t tensor, cudnnDataType_t *type,
                                         int *n, int *c, int *h, int *w, int *n_stride,
                                         int *c_stride, int *h_stride, int *w_stride)
{
    if (!dnn_object_exists(tensor, DNN_TENSOR) || !type || tensor->tensor.rank > 4)
        return dnn_answer(__func__, CUDNN_STATUS_BAD_PARAM);
    *type = tensor->tensor.type;
    dnn_spread((int *[]){n, c, h, w}, tensor->tensor.dims, 4);
    dnn_spread((int *[]){n_stride, c_stride, h_stride, w_stride}, tensor->tensor.strides, 4);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetTensorNdDescriptor(cudnnTensorDescriptor_t tensor, int capacity,
                                         cudnnDataType_t *type, int *rank, int *dims, int *strides)
{
    if (!dnn_object_exists(tensor, DNN_TENSOR) || !type || !rank || capacity < 0)
        return dnn_answer(__func__, CUDNN_STATUS_BAD_PARAM);
    *type = tensor->tensor.type;
    *rank = tensor->tensor.rank;
    dnn_narrow(dims, capacity, tensor->tensor.dims, *rank);
    dnn_narrow(strides, capacity, tensor->tensor.strides, *rank);
    return CUDNN_STATUS_SUCCESS;
}

static size_t bytes_of(struct dnn_tensor tensor, bool counts_single_lanes)
{
    tensor = in_whole_vectors(tensor, counts_single_lanes);
    return (size_t)dnn_tensor_span(&tensor) * dnn_type_bytes(tensor.type);
}

cudnnStatus_t cudnnGetTensorSizeInBytes(cudnnTensorDescriptor_t tensor, size_t *bytes)
{
    if (!dnn_object_exists(tensor, DNN_TENSOR) || !bytes)
        return dnn_answer(__func__, CUDNN_STATUS_BAD_PARAM);
    *bytes = bytes_of(tensor->tensor, tensor->counts_single_lanes);
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t store_filter(cudnnFilterDescriptor_t descriptor,
                                  struct cudnnFilterStruct value)
{
    if (!dnn_object_exists(descriptor, DNN_FILTER))
        return CUDNN_STATUS_BAD_PARAM;
    if (dnn_tensor_span(&value.tensor) >= DNN_LEGACY_SPAN_LIMIT)
        return CUDNN_STATUS_NOT_SUPPORTED;
    *descriptor = value;
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t set_filter(const char *call, cudnnFilterDescriptor_t descriptor,
                                cudnnDataType_t type, cudnnTensorFormat_t format, int rank,
                                const int *dims)
{
    struct cudnnFilterStruct value = {.format = format};
    cudnnStatus_t status = read_dims(&value.tensor, type, rank, 3, dims);
    if (status == CUDNN_STATUS_SUCCESS)
        status = pack_in_format(&value.tensor, format);
    if (status == CUDNN_STATUS_SUCCESS)
        status = store_filter(descriptor, value);
    return finish_set(call, &value.tensor, status);
}

cudnnStatus_t cudnnSetFilter4dDescriptor(cudnnFilterDescriptor_t filter, cudnnDataType_t type,
                                         cudnnTensorFormat_t format, int k, int c, int h, int w)
{
    return set_filter(__func__, filter, type, format, 4, (int[]){k, c, h, w});
}

cudnnStatus_t cudnnSetFilterNdDescriptor(cudnnFilterDescriptor_t filter, cudnnDataType_t type,
                                         cudnnTensorFormat_t format, int rank, const int *dims)
{
    return set_filter(__func__, filter, type, format, rank, dims);
}

cudnnStatus_t cudnnGetFilter4dDescriptor(cudnnFilterDescriptor_t filter, cudnnDataType_t *type,
                                         cudnnTensorFormat_t *format, int *k, int *c, int *h,
                                         int *w)
{
    if (!dnn_object_exists(filter, DNN_FILTER) || !type || !format || filter->tensor.rank > 4)
        return dnn_answer(__func__, CUDNN_STATUS_BAD_PARAM);
    *type = filter->tensor.type;
    *format = filter->format;
    dnn_spread((int *[]){k, c, h, w}, filter->tensor.dims, 4);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetFilterNdDescriptor(cudnnFilterDescriptor_t filter, int capacity,
                                         cudnnDataType_t *type, cudnnTensorFormat_t *format,
                                         int *rank, int *dims)
{
    if (!dnn_object_exists(filter, DNN_FILTER) || !type || !format || !rank || capacity < 0)
        return dnn_answer(__func__, CUDNN_STATUS_BAD_PARAM);
    *type = filter->tensor.type;
    *format = filter->format;
    *rank = filter->tensor.rank;
    dnn_narrow(dims, capacity, filter->tensor.dims, *rank);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetFilterSizeInBytes(cudnnFilterDescriptor_t filter, size_t *bytes)
{
    if (!dnn_object_exists(filter, DNN_FILTER) || !bytes)
        return dnn_answer(__func__, CUDNN_STATUS_BAD_PARAM);
    *bytes = bytes_of(filter->tensor, filter->format == CUDNN_TENSOR_NCHW_VECT_C);
    return CUDNN_STATUS_SUCCESS;
}
