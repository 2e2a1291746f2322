/* Names of statuses. These calls work before cuInit. */
#include "driver.h"

#define ERROR(name, text)                                                                          \
    {                                                                                              \
        CUDA_ERROR_##name, "CUDA_ERROR_" #name, text                                               \
    }

static const struct status {
    CUresult code;
    const char *name;
    const char *text;
} statuses[] = {
    {CUDA_SUCCESS, "CUDA_SUCCESS", "no error"},
    ERROR(INVALID_VALUE, "invalid value"),
    ERROR(OUT_OF_MEMORY, "out of memory"),
    ERROR(NOT_INITIALIZED, "not initialized"),
    ERROR(DEINITIALIZED, "deinitialized"),
    ERROR(STUB_LIBRARY, "stub library"),
    ERROR(DEVICE_UNAVAILABLE, "device unavailable"),
    ERROR(NO_DEVICE, "no device"),
    ERROR(INVALID_DEVICE, "invalid device"),
    ERROR(INVALID_IMAGE, "invalid image"),
    ERROR(INVALID_CONTEXT, "invalid context"),
    ERROR(NO_BINARY_FOR_GPU, "no binary for gpu"),
    ERROR(ECC_UNCORRECTABLE, "ecc uncorrectable"),
    ERROR(UNSUPPORTED_LIMIT, "unsupported limit"),
    ERROR(PEER_ACCESS_UNSUPPORTED, "peer access unsupported"),
    ERROR(NVLINK_UNCORRECTABLE, "nvlink uncorrectable"),
    ERROR(CONTAINED, "contained"),
    ERROR(OPERATING_SYSTEM, "operating system"),
    ERROR(INVALID_HANDLE, "invalid handle"),
    ERROR(ILLEGAL_STATE, "illegal state"),
    ERROR(NOT_FOUND, "not found"),
    ERROR(NOT_READY, "not ready"),
    ERROR(ILLEGAL_ADDRESS, "illegal address"),
    ERROR(LAUNCH_OUT_OF_RESOURCES, "launch out of resources"),
    ERROR(LAUNCH_TIMEOUT, "launch timeout"),
    ERROR(PEER_ACCESS_ALREADY_ENABLED, "peer access already enabled"),
    ERROR(PEER_ACCESS_NOT_ENABLED, "peer access not enabled"),
    ERROR(CONTEXT_IS_DESTROYED, "context is destroyed"),
    ERROR(ASSERT, "assert"),
    ERROR(HOST_MEMORY_ALREADY_REGISTERED, "host memory already registered"),
    ERROR(HOST_MEMORY_NOT_REGISTERED, "host memory not registered"),
    ERROR(HARDWARE_STACK_ERROR, "hardware stack error"),
    ERROR(ILLEGAL_INSTRUCTION, "illegal instruction"),
    ERROR(MISALIGNED_ADDRESS, "misaligned address"),
    ERROR(INVALID_ADDRESS_SPACE, "invalid address space"),
    ERROR(INVALID_PC, "invalid pc"),
    ERROR(LAUNCH_FAILED, "launch failed"),
    ERROR(TENSOR_MEMORY_LEAK, "tensor memory leak"),
    ERROR(NOT_PERMITTED, "not permitted"),
    ERROR(NOT_SUPPORTED, "not supported"),
    ERROR(SYSTEM_DRIVER_MISMATCH, "system driver mismatch"),
    ERROR(MPS_CLIENT_TERMINATED, "mps client terminated"),
    ERROR(STREAM_CAPTURE_UNSUPPORTED, "stream capture unsupported"),
    ERROR(STREAM_CAPTURE_INVALIDATED, "stream capture invalidated"),
    ERROR(STREAM_CAPTURE_MERGE, "stream capture merge"),
    ERROR(STREAM_CAPTURE_UNMATCHED, "stream capture unmatched"),
    ERROR(STREAM_CAPTURE_UNJOINED, "stream capture unjoined"),
    ERROR(STREAM_CAPTURE_ISOLATION, "stream capture isolation"),
    ERROR(STREAM_CAPTURE_IMPLICIT, "stream capture implicit"),
    ERROR(CAPTURED_EVENT, "captured event"),
    ERROR(STREAM_CAPTURE_WRONG_THREAD, "stream capture wrong thread"),
    ERROR(GRAPH_EXEC_UPDATE_FAILURE, "the graph update was not performed"),
    ERROR(GRAPH_RECAPTURE_FAILURE, "the graph recapture failed"),
    ERROR(EXTERNAL_DEVICE, "external device"),
    ERROR(UNKNOWN, "unknown"),
};

static const struct status *find(CUresult code)
{
    static const struct status unknown;
    for (size_t i = 0; i < sizeof statuses / sizeof *statuses; i++)
        if (statuses[i].code == code)
            return &statuses[i];
    return &unknown;
}

CUresult cuGetErrorName(CUresult status, const char **name)
{
    REQUIRE_VALUE(name);
    *name = find(status)->name;
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult status, const char **text)
{
    REQUIRE_VALUE(text);
    *text = find(status)->text;
    return *text ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
