#include "status.h"

#include "common/stubs.h"
#include "release.h"

#include <stdio.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define NAMED(name)                                                                                \
    {                                                                                              \
        CUDNN_STATUS_##name, "CUDNN_STATUS_" #name                                                 \
    }
#define RENAMED(name, old_name)                                                                    \
    {                                                                                              \
        CUDNN_STATUS_##name, "CUDNN_STATUS_" #old_name                                             \
    }

struct named_status {
    cudnnStatus_t status;
    const char *name;
};

/* Indexed by the numbers of cuDNN 7 and 8. */
static const struct named_status old_statuses[] = {
    NAMED(SUCCESS),
    NAMED(NOT_INITIALIZED),
    NAMED(ALLOC_FAILED),
    NAMED(BAD_PARAM),
    NAMED(INTERNAL_ERROR),
    NAMED(INVALID_VALUE),
    RENAMED(NOT_SUPPORTED_ARCH_MISMATCH, ARCH_MISMATCH),
    RENAMED(INTERNAL_ERROR_TEXTURE_CREATION_FAILED, MAPPING_ERROR),
    NAMED(EXECUTION_FAILED),
    NAMED(NOT_SUPPORTED),
    NAMED(LICENSE_ERROR),
    RENAMED(NOT_SUPPORTED_RUNTIME_PREREQUISITE_MISSING, RUNTIME_PREREQUISITE_MISSING),
    NAMED(RUNTIME_IN_PROGRESS),
    NAMED(RUNTIME_FP_OVERFLOW),
    RENAMED(SUBLIBRARY_VERSION_MISMATCH, VERSION_MISMATCH),
};

static const struct named_status statuses[] = {
    NAMED(SUCCESS),
    NAMED(NOT_INITIALIZED),
    NAMED(SUBLIBRARY_VERSION_MISMATCH),
    NAMED(LICENSE_ERROR),
    NAMED(RUNTIME_IN_PROGRESS),
    NAMED(RUNTIME_FP_OVERFLOW),
    NAMED(BAD_PARAM),
    NAMED(INVALID_VALUE),
    NAMED(BAD_PARAM_NULL_POINTER),
    NAMED(BAD_PARAM_MISALIGNED_POINTER),
    NAMED(BAD_PARAM_NOT_FINALIZED),
    NAMED(BAD_PARAM_OUT_OF_BOUND),
    NAMED(BAD_PARAM_SIZE_INSUFFICIENT),
    NAMED(BAD_PARAM_STREAM_MISMATCH),
    NAMED(BAD_PARAM_SHAPE_MISMATCH),
    NAMED(BAD_PARAM_DUPLICATED_ENTRIES),
    NAMED(BAD_PARAM_ATTRIBUTE_TYPE),
    NAMED(NOT_SUPPORTED),
    NAMED(NOT_SUPPORTED_GRAPH_PATTERN),
    NAMED(NOT_SUPPORTED_SHAPE),
    NAMED(NOT_SUPPORTED_DATA_TYPE),
    NAMED(NOT_SUPPORTED_LAYOUT),
    NAMED(NOT_SUPPORTED_ARCH_MISMATCH),
    NAMED(NOT_SUPPORTED_RUNTIME_PREREQUISITE_MISSING),
    NAMED(INTERNAL_ERROR),
    NAMED(INTERNAL_ERROR_HOST_ALLOCATION_FAILED),
    NAMED(INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED),
    NAMED(INTERNAL_ERROR_TEXTURE_CREATION_FAILED),
    NAMED(EXECUTION_FAILED),
    NAMED(EXECUTION_FAILED_CUDA_DRIVER),
};

static int old_number(cudnnStatus_t status)
{
    for (size_t number = 0; number < COUNT(old_statuses); number++)
        if (old_statuses[number].status == status)
            return (int)number;
    return -1;
}

cudnnStatus_t dnn_translate(cudnnStatus_t status)
{
    if (dnn_release.major >= 9)
        return status;
    if (status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED)
        status = CUDNN_STATUS_ALLOC_FAILED;
    int number = old_number(status);
    return (cudnnStatus_t)(number >= 0 ? number : old_number(status / 1000 * 1000));
}

static const char *name_of(cudnnStatus_t translated)
{
    if (dnn_release.major < 9 && (size_t)translated < COUNT(old_statuses))
        return old_statuses[translated].name;
    for (size_t i = 0; dnn_release.major >= 9 && i < COUNT(statuses); i++)
        if (statuses[i].status == translated)
            return statuses[i].name;
    return "CUDNN_UNKNOWN_STATUS";
}

const char *cudnnGetErrorString(cudnnStatus_t status)
{
    return name_of(status);
}

static _Thread_local char last_error[160];

char *dnn_last_error(void)
{
    return last_error;
}

cudnnStatus_t dnn_answer(const char *call, cudnnStatus_t status)
{
    status = dnn_translate(status);
    if (status != CUDNN_STATUS_SUCCESS)
        snprintf(last_error, sizeof last_error, "%s: %s", call, name_of(status));
    return status;
}

cudnnStatus_t dnn_finish(const struct client_trace *trace, cudnnStatus_t status)
{
    status = dnn_answer(trace->call, status);
    client_trace_end(trace, (int)status);
    return status;
}

int sim_unsupported(const char *name)
{
    struct client_trace trace = client_trace_begin(name);
    return (int)dnn_finish(&trace, CUDNN_STATUS_NOT_SUPPORTED);
}
