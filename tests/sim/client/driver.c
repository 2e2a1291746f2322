#include "driver.h"

#include "switches.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static struct client_driver driver;
static bool driver_is_complete;

static void *find(void *library, const char *name)
{
    void *function = dlsym(library, name);
    if (!function)
        driver_is_complete = false;
    return function;
}

static void load_driver(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return;
    driver_is_complete = true;
#define FIND(name) driver.name = find(library, #name);
    CLIENT_DRIVER_CALLS(FIND)
}

const struct client_driver *client_driver(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_driver);
    return driver_is_complete ? &driver : NULL;
}

CUresult client_enter_device(int device, struct client_context *context)
{
    CUresult status = driver.cuDevicePrimaryCtxRetain(&context->handle, device);
    if (status == CUDA_SUCCESS)
        status = driver.cuCtxSetCurrent(context->handle);
    return status == CUDA_SUCCESS ? driver.cuCtxGetId(context->handle, &context->id) : status;
}

CUresult client_enter_context(struct client_context *context)
{
    if (!client_driver())
        return CUDA_ERROR_NOT_INITIALIZED;
    CUresult status = driver.cuInit(0);
    if (status == CUDA_SUCCESS)
        status = driver.cuCtxGetCurrent(&context->handle);
    if (status != CUDA_SUCCESS)
        return status;
    if (!context->handle)
        return client_enter_device(0, context);
    return driver.cuCtxGetId(context->handle, &context->id);
}

void client_require_context(const struct client_context *owner, const char *what)
{
    struct client_context current = {0};
    driver.cuCtxGetCurrent(&current.handle);
    CUresult status = current.handle ? driver.cuCtxGetId(current.handle, &current.id)
                                     : client_enter_device(0, &current);
    if (status == CUDA_SUCCESS && current.id != owner->id)
        client_violation("%s is used outside the context that it was made in", what);
}

bool client_has_loaded_code(const char *name)
{
    static _Atomic bool is_loaded;
    size_t bytes = is_loaded ? 0 : client_switch_number(name, 0);
    if (bytes)
        is_loaded = driver.gpusim_load_code(bytes) == CUDA_SUCCESS;
    return !bytes || is_loaded;
}

bool client_has_code_for_card(const char *name)
{
    int newest = (int)client_switch_number(name, 0);
    if (!newest)
        return true;

    CUdevice device = 0;
    int major = 0, minor = 0;
    driver.cuCtxGetDevice(&device);
    driver.cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    driver.cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    return 10 * major + minor <= newest;
}

bool client_is_capturing(CUstream stream)
{
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    CUresult status = driver.cuStreamIsCapturing(stream, &capture);
    return status == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT || capture != CU_STREAM_CAPTURE_STATUS_NONE;
}

void client_violation(const char *format, ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    if (client_driver())
        driver.gpusim_violation("%s", message);
    fprintf(stderr, "gpusim: %s\n", message);
    abort();
}
