#include "record/routine.h"

#include "process/text.h"
#include "vendor/cudnn.h"
#include "vendor/driver.h"

#define ANY_STATUS 0

/* Each row covers every function whose name starts so. */
static const struct {
    char function[32];
    int status;
} routine_pairs[] = {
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
    /* It was so already. */
    {"cuCtxEnablePeerAccess", CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED},
    {"cuCtxDisablePeerAccess", CUDA_ERROR_PEER_ACCESS_NOT_ENABLED},
    {"cuDevicePrimaryCtxSetFlags", CUDA_ERROR_PRIMARY_CONTEXT_ACTIVE},
    {"cuMemHostRegister", CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED},
};

static bool is_routine_for_driver(const char *name, int status)
{
    for (size_t i = 0; i < GS_COUNT(routine_pairs); i++)
        if ((routine_pairs[i].status == status || routine_pairs[i].status == ANY_STATUS) &&
            gs_starts_with(name, routine_pairs[i].function))
            return true;
    return false;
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
           gs_real_cuCtxGetCurrent(gs_driver(), &context) == CUDA_ERROR_DEINITIALIZED;
}

bool gs_is_routine(const struct gs_call *call, int status)
{
    const struct gs_api *api = call->library->api;
    const char *name = gs_api_function_name(api, call->function);
    if (api == &gs_driver_api)
        return is_routine_for_driver(name, status);
    return (api == &gs_cudnn_api && is_routine_for_cudnn(name, status)) || driver_has_shut_down();
}

bool gs_is_answer(const struct gs_call *call, int status)
{
    return call->library == gs_driver() && status == CUDA_ERROR_NOT_READY;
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
