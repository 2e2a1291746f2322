/* Handles, and the library's version. */
#include "handle.h"

#include "client/switches.h"
#include "objects.h"
#include "release.h"

#define DEFAULT_HANDLE_BYTES (32 << 20)

static size_t version(void)
{
    return client_switch_number("GPUSIM_DNN_VERSION", dnn_release.version);
}

size_t cudnnGetVersion(void)
{
    return version();
}

size_t cudnnGetCudartVersion(void)
{
    return dnn_release.cudart_version;
}

cudnnStatus_t cudnnGetProperty(libraryPropertyType type, int *value)
{
    int whole = (int)version(), weight = whole >= 90000 ? 10000 : 1000;
    const int parts[] = {whole / weight, whole % weight / 100, whole % 100};
    if (!value || (unsigned)type > PATCH_LEVEL)
        return dnn_answer(__func__, CUDNN_STATUS_INVALID_VALUE);
    *value = parts[type];
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t shortage_status(void)
{
    static const cudnnStatus_t statuses[] = {
        CUDNN_STATUS_INTERNAL_ERROR,
        CUDNN_STATUS_NOT_INITIALIZED,
        CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED,
    };
    return statuses[client_switch_choice("GPUSIM_DNN_CREATE_STATUS",
                                         "internal-error|not-initialized|alloc-failed")];
}

static cudnnStatus_t create(cudnnHandle_t *result)
{
    struct cudnnContext handle = {0};
    if (!result)
        return CUDNN_STATUS_BAD_PARAM;
    *result = NULL;
    if (client_enter_context(&handle.context) != CUDA_SUCCESS)
        return CUDNN_STATUS_NOT_INITIALIZED;

    size_t bytes = client_switch_number("GPUSIM_DNN_HANDLE_MEMORY", DEFAULT_HANDLE_BYTES);
    CUresult status = client_allocate(&handle.memory, bytes);
    if (status != CUDA_SUCCESS)
        return status == CUDA_ERROR_OUT_OF_MEMORY ? shortage_status() : CUDNN_STATUS_INTERNAL_ERROR;
    *result = dnn_object_new(DNN_HANDLE, sizeof handle);
    **result = handle;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle)
{
    struct client_trace trace = client_trace_begin(__func__);
    return dnn_finish(&trace, create(handle));
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle)
{
    struct client_trace trace = client_trace_begin(__func__);
    if (dnn_object_exists(handle, DNN_HANDLE) &&
        client_still_owns(handle->memory, &handle->context))
        client_free(&handle->memory);
    dnn_object_free(handle, DNN_HANDLE);
    return dnn_finish(&trace, CUDNN_STATUS_SUCCESS);
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream)
{
    struct client_trace trace = client_trace_begin(__func__);
    client_trace_stream(&trace, stream);
    if (!dnn_object_exists(handle, DNN_HANDLE))
        return dnn_finish(&trace, CUDNN_STATUS_BAD_PARAM);
    handle->stream = stream;
    return dnn_finish(&trace, CUDNN_STATUS_SUCCESS);
}

cudnnStatus_t cudnnGetStream(cudnnHandle_t handle, cudaStream_t *stream)
{
    if (!dnn_object_exists(handle, DNN_HANDLE) || !stream)
        return dnn_answer(__func__, CUDNN_STATUS_BAD_PARAM);
    *stream = handle->stream;
    return CUDNN_STATUS_SUCCESS;
}
