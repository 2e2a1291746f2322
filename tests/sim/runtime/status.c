/* Names of statuses, and each thread's last error. */
#include "runtime.h"

#include "common/report.h"
#include "common/stubs.h"

#define STATUS(name, text)                                                                         \
    {                                                                                              \
        name, #name, text                                                                          \
    }

static const struct status {
    cudaError_t code;
    const char *name;
    const char *text;
} statuses[] = {
    STATUS(cudaSuccess, "no error"),
    STATUS(cudaErrorInvalidValue, "invalid value"),
    STATUS(cudaErrorMemoryAllocation, "out of memory"),
    STATUS(cudaErrorInitializationError, "initialization error"),
    STATUS(cudaErrorCudartUnloading, "cudart unloading"),
    STATUS(cudaErrorInvalidConfiguration, "invalid configuration"),
    STATUS(cudaErrorInvalidMemcpyDirection, "invalid memcpy direction"),
    STATUS(cudaErrorInsufficientDriver, "insufficient driver"),
    STATUS(cudaErrorDevicesUnavailable, "the devices are busy or unavailable"),
    STATUS(cudaErrorMissingConfiguration, "missing configuration"),
    STATUS(cudaErrorInvalidDeviceFunction, "invalid device function"),
    STATUS(cudaErrorNoDevice, "no device"),
    STATUS(cudaErrorInvalidDevice, "invalid device"),
    STATUS(cudaErrorDeviceUninitialized, "device uninitialized"),
    STATUS(cudaErrorPeerAccessUnsupported, "peer access unsupported"),
    STATUS(cudaErrorInvalidResourceHandle, "invalid resource handle"),
    STATUS(cudaErrorIllegalState, "illegal state"),
    STATUS(cudaErrorSymbolNotFound, "symbol not found"),
    STATUS(cudaErrorNotReady, "not ready"),
    STATUS(cudaErrorIllegalAddress, "illegal address"),
    STATUS(cudaErrorPeerAccessAlreadyEnabled, "peer access already enabled"),
    STATUS(cudaErrorContextIsDestroyed, "context is destroyed"),
    STATUS(cudaErrorHostMemoryAlreadyRegistered, "host memory already registered"),
    STATUS(cudaErrorHostMemoryNotRegistered, "host memory not registered"),
    STATUS(cudaErrorMisalignedAddress, "misaligned address"),
    STATUS(cudaErrorLaunchFailure, "launch failure"),
    STATUS(cudaErrorNotPermitted, "not permitted"),
    STATUS(cudaErrorNotSupported, "not supported"),
    STATUS(cudaErrorStreamCaptureUnsupported, "stream capture unsupported"),
    STATUS(cudaErrorStreamCaptureInvalidated, "stream capture invalidated"),
    STATUS(cudaErrorStreamCaptureMerge, "stream capture merge"),
    STATUS(cudaErrorStreamCaptureUnmatched, "stream capture unmatched"),
    STATUS(cudaErrorStreamCaptureUnjoined, "stream capture unjoined"),
    STATUS(cudaErrorStreamCaptureIsolation, "stream capture isolation"),
    STATUS(cudaErrorStreamCaptureImplicit, "stream capture implicit"),
    STATUS(cudaErrorCapturedEvent, "captured event"),
    STATUS(cudaErrorStreamCaptureWrongThread, "stream capture wrong thread"),
    STATUS(cudaErrorUnknown, "unknown"),
};

static _Thread_local cudaError_t last_error;

static const struct status *find(cudaError_t code)
{
    static const struct status unknown = {0, "unrecognized error code", "unrecognized error code"};
    for (size_t i = 0; i < sizeof statuses / sizeof *statuses; i++)
        if (statuses[i].code == code)
            return &statuses[i];
    return &unknown;
}

const char *cudaGetErrorName(cudaError_t status)
{
    return find(status)->name;
}

const char *cudaGetErrorString(cudaError_t status)
{
    return find(status)->text;
}

cudaError_t runtime_result(int status)
{
    if (status != cudaSuccess && status != cudaErrorNotReady)
        last_error = status;
    return status;
}

void runtime_clear_error(void)
{
    last_error = cudaSuccess;
}

cudaError_t cudaPeekAtLastError(void)
{
    return last_error;
}

cudaError_t cudaGetLastError(void)
{
    cudaError_t error = last_error;
    bool is_sticky = error == cudaErrorIllegalAddress || error == cudaErrorMisalignedAddress ||
                     error == cudaErrorLaunchFailure;
    if (!is_sticky)
        runtime_clear_error();
    return error;
}

int sim_unsupported(const char *name)
{
    sim_trace("unsupported %s", name);
    return runtime_result(cudaErrorNotSupported);
}
