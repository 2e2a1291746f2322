#include "record/routine.h"

#include "base/text.h"
#include "frameworks/frameworks.h"
#include "nvml_api.h"
#include "vendor/cudnn.h"
#include "vendor/driver.h"

#include <stdlib.h>

#define ANY_STATUS 0

struct routine_pair {
    char function[32]; /* it stands for every function whose name starts so */
    int status;
};

static const struct routine_pair routine_pairs[] = {
    /* Shutting down. */
    {"cu", CUDA_ERROR_DEINITIALIZED},
    /* Is the driver initialised? Is there a context? */
    {"cuCtxGet", CUDA_ERROR_NOT_INITIALIZED},
    {"cuDeviceGetCount", CUDA_ERROR_NOT_INITIALIZED},
    {"cuDevicePrimaryCtxGetState", CUDA_ERROR_NOT_INITIALIZED},
    {"cuCtxGet", CUDA_ERROR_INVALID_CONTEXT},
    {"cuCtxGet", CUDA_ERROR_CONTEXT_IS_DESTROYED},
    {"cuCtxPopCurrent", CUDA_ERROR_INVALID_CONTEXT},
    /* What kind of pointer is this? */
    {"cuPointerGetAttribute", CUDA_ERROR_INVALID_VALUE},
    {"cuPointerGetAttribute", CUDA_ERROR_INVALID_CONTEXT},
    {"cuMemGetAddressRange", CUDA_ERROR_INVALID_VALUE},
    {"cuMemGetAddressRange", CUDA_ERROR_NOT_FOUND},
    {"cuMemHostGet", CUDA_ERROR_INVALID_VALUE},
    {"cuMemRetainAllocationHandle", CUDA_ERROR_INVALID_VALUE},
    /* Does this symbol or feature exist? */
    {"cuGetProcAddress", ANY_STATUS},
    {"cuGetExportTable", ANY_STATUS},
    {"cuGetError", CUDA_ERROR_INVALID_VALUE},
    {"cuModuleGet", CUDA_ERROR_NOT_FOUND},
    {"cuLibraryGet", CUDA_ERROR_NOT_FOUND},
    {"cuDeviceGetAttribute", CUDA_ERROR_INVALID_VALUE},
    {"cuGraphExecUpdate", CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE},
    {"cuStreamIsCapturing", CUDA_ERROR_STREAM_CAPTURE_IMPLICIT},
    /* Frameworks ask for a fabric handle first, and then for a plain one. */
    {"cuMemCreate", CUDA_ERROR_NOT_PERMITTED},
    {"cuMemCreate", CUDA_ERROR_NOT_SUPPORTED},
    /* XLA, NCCL and ggml have a plainer way to fall back on. */
    {"cuMemGetAllocationGranularity", ANY_STATUS},
    {"cuMemGetHandleForAddressRange", ANY_STATUS},
    {"cuMemHostRegister", CUDA_ERROR_INVALID_VALUE},
    {"cuMemHostRegister", CUDA_ERROR_OPERATING_SYSTEM},
    {"cuMemHostRegister", CUDA_ERROR_NOT_PERMITTED},
    {"cuMemHostRegister", CUDA_ERROR_NOT_SUPPORTED},
    /* It was so already. */
    {"cuCtxEnablePeerAccess", CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED},
    {"cuCtxDisablePeerAccess", CUDA_ERROR_PEER_ACCESS_NOT_ENABLED},
    {"cuDevicePrimaryCtxSetFlags", CUDA_ERROR_PRIMARY_CONTEXT_ACTIVE},
    {"cuMemHostRegister", CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED},
};

static bool matches(const struct routine_pair *pair, const char *name, int status)
{
    return (pair->status == status || pair->status == ANY_STATUS) &&
           gs_starts_with(name, pair->function);
}

/* An empty list, or one that starts with -1 or a word such as "none", asks for no card at all. */
static bool devices_are_hidden_on_purpose(void)
{
    const char *list = getenv("CUDA_VISIBLE_DEVICES");
    return list && !(*list >= '0' && *list <= '9') && !gs_starts_with(list, "GPU-") &&
           !gs_starts_with(list, "MIG-");
}

static bool is_routine_for_driver(const char *name, int status)
{
    for (size_t i = 0; i < GS_COUNT(routine_pairs); i++)
        if (matches(&routine_pairs[i], name, status))
            return true;
    return gs_caller_expects_failure(name, status) ||
           (status == CUDA_ERROR_NO_DEVICE && devices_are_hidden_on_purpose());
}

/* A search for an algorithm or an engine tries them all. */
static bool is_routine_for_cudnn(const char *name, int status)
{
    bool plans = gs_starts_with(name, "cudnnBackend") && !gs_starts_with(name, "cudnnBackendExec");
    bool searches = plans || gs_starts_with(name, "cudnnGetConvolution") ||
                    gs_starts_with(name, "cudnnFindConvolution");
    return (searches && gs_cudnn_is_unsupported_problem(status)) ||
           (plans && gs_cudnn_is_bad_parameter(status));
}

/* A library has no status for this, and fails as it pleases. */
static bool driver_has_shut_down(void)
{
    void *context;
    return gs_cuda_is_in_use &&
           gs_real_cuCtxGetCurrent(GS_DRIVER, &context) == CUDA_ERROR_DEINITIALIZED;
}

bool gs_is_routine(const struct gs_call *call, int status)
{
    const struct gs_api *api = call->library->api;
    const char *name = gs_api_function_name(api, call->function);
    if (api == &gs_driver_api)
        return is_routine_for_driver(name, status);
    /* An integrated GPU has no memory figures of its own. */
    if (api == &gs_nvml_api && status == NVML_ERROR_NOT_SUPPORTED)
        return true;
    return (api == &gs_cudnn_api && is_routine_for_cudnn(name, status)) || driver_has_shut_down();
}

bool gs_is_answer(const struct gs_call *call, int status)
{
    return call->library == GS_DRIVER && status == CUDA_ERROR_NOT_READY;
}

bool gs_is_sticky(int driver_status)
{
    switch (driver_status) {
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_NVLINK_UNCORRECTABLE:
    case CUDA_ERROR_CONTAINED:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_TENSOR_MEMORY_LEAK:
    case CUDA_ERROR_MPS_CLIENT_TERMINATED:
    case CUDA_ERROR_EXTERNAL_DEVICE:
        return true;
    default:
        return false;
    }
}
