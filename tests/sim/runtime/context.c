/* The runtime's implicit contexts: one reference to each primary context that it has needed. */
#include "runtime.h"

#include "common/settings.h"

#include <pthread.h>

#define NOT_CHOSEN (-1)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUcontext primaries[MAX_CARDS];
static bool is_retained[MAX_CARDS];
static _Thread_local int chosen = NOT_CHOSEN;

static void let_go(int device)
{
    if (is_retained[device])
        legacy_driver.cuDevicePrimaryCtxRelease(device);
    is_retained[device] = false;
}

static int retain_locked(int device)
{
    unsigned flags;
    int is_active;
    TRY(legacy_driver.cuDevicePrimaryCtxGetState(device, &flags, &is_active));
    if (is_retained[device] && is_active)
        return cudaSuccess;

    let_go(device);
    CUresult status = legacy_driver.cuDevicePrimaryCtxRetain(&primaries[device], device);
    is_retained[device] = status == CUDA_SUCCESS;
    bool is_unavailable = status == CUDA_ERROR_INVALID_DEVICE || status == CUDA_ERROR_UNKNOWN;
    return is_unavailable ? cudaErrorDevicesUnavailable : (int)status;
}

static int retain(int device, CUcontext *context)
{
    pthread_mutex_lock(&lock);
    int status = retain_locked(device);
    *context = status == cudaSuccess ? primaries[device] : NULL;
    pthread_mutex_unlock(&lock);
    return status;
}

/* A failure leaves the thread with no context, and not with that of another device. */
static int bind(int device)
{
    CUcontext context;
    int status = retain(device, &context);
    int bound = legacy_driver.cuCtxSetCurrent(context);
    return status != cudaSuccess ? status : bound;
}

static int bind_first_available(void)
{
    int count;
    TRY(legacy_driver.cuDeviceGetCount(&count));
    int status = cudaErrorDevicesUnavailable;
    for (int device = 0; device < count && status == cudaErrorDevicesUnavailable; device++)
        status = bind(device);
    return status;
}

/* Also answers for a primary context that has been reset under the thread. */
static int current_device(int *device)
{
    CUresult status = legacy_driver.cuCtxGetDevice(device);
    if (status == CUDA_ERROR_INVALID_CONTEXT)
        *device = chosen;
    if (status != CUDA_ERROR_CONTEXT_IS_DESTROYED)
        return status;

    CUcontext current;
    TRY(legacy_driver.cuCtxGetCurrent(&current));
    pthread_mutex_lock(&lock);
    for (int candidate = 0; candidate < MAX_CARDS; candidate++) {
        if (primaries[candidate] == current) {
            *device = candidate;
            status = CUDA_ERROR_INVALID_CONTEXT;
        }
    }
    pthread_mutex_unlock(&lock);
    return status;
}

int runtime_activate(void)
{
    TRY(runtime_initialize());
    int device;
    int status = current_device(&device);
    if (status != CUDA_ERROR_INVALID_CONTEXT)
        return status;
    return device == NOT_CHOSEN ? bind_first_available() : bind(device);
}

static int get_device(int *device)
{
    if (!device)
        return cudaErrorInvalidValue;
    int status = current_device(device);
    if (status != CUDA_ERROR_INVALID_CONTEXT)
        return status;
    if (*device == NOT_CHOSEN)
        *device = 0;
    return cudaSuccess;
}

static int set_device(int device)
{
    int count;
    TRY(legacy_driver.cuDeviceGetCount(&count));
    if (device < 0 || device >= count)
        return cudaErrorInvalidDevice;
    chosen = device;
    return bind(device);
}

static int reset_device(void)
{
    int device;
    TRY(get_device(&device));
    pthread_mutex_lock(&lock);
    int status = legacy_driver.cuDevicePrimaryCtxReset(device);
    let_go(device);
    pthread_mutex_unlock(&lock);
    runtime_clear_error();
    return status;
}

static int enable_peer_access(int peer, unsigned flags)
{
    CUcontext context;
    TRY(retain(peer, &context));
    return legacy_driver.cuCtxEnablePeerAccess(context, flags);
}

// clang-format off
DEVICE_CALL(cudaGetDevice, (int *device), get_device(device))
DEVICE_CALL(cudaSetDevice, (int device), set_device(device))
DEVICE_CALL(cudaDeviceReset, (void), reset_device())
CONTEXT_CALL(cudaDeviceSynchronize, (void), driver->cuCtxSynchronize())
CONTEXT_CALL(cudaDeviceEnablePeerAccess, (int peer, unsigned flags),
             enable_peer_access(peer, flags))
CONTEXT_CALL(cudaDeviceGetStreamPriorityRange, (int *least, int *greatest),
             driver->cuCtxGetStreamPriorityRange(least, greatest))
// clang-format on
