/* Finding the driver: dlopen, one dlsym, and cuGetProcAddress for everything else. */
#include "runtime.h"

#include <dlfcn.h>
#include <pthread.h>

/* A runtime works with any driver of its own major release, or of a later one. */
#define OLDEST_DRIVER (CUDART_VERSION / 1000 * 1000)
#define FIRST_PER_THREAD_VERSION 7000

struct driver legacy_driver, per_thread_driver = {.is_per_thread = true};

static int load_status = cudaErrorInsufficientDriver;
static int init_status;
static int driver_version;

static bool fetch(__typeof__(cuGetProcAddress) *lookup, const char *name, void *slot, int version,
                  bool is_per_thread)
{
    if (is_per_thread && version < FIRST_PER_THREAD_VERSION)
        version = FIRST_PER_THREAD_VERSION;
    cuuint64_t flags =
        is_per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : CU_GET_PROC_ADDRESS_DEFAULT;
    return lookup(name, slot, version, flags, NULL) == CUDA_SUCCESS && *(void **)slot;
}

static bool fill(struct driver *driver, __typeof__(cuGetProcAddress) *lookup)
{
    bool is_complete = true;
#define FETCH(name, version)                                                                       \
    is_complete &= fetch(lookup, #name, &driver->name, version, driver->is_per_thread);
    DRIVER_CALLS(FETCH)
    return is_complete;
}

static void load(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    __typeof__(cuGetProcAddress) *lookup = library ? dlsym(library, "cuGetProcAddress_v2") : NULL;
    __typeof__(cuDriverGetVersion) *get_version;
    if (!lookup || !fetch(lookup, "cuDriverGetVersion", &get_version, 2020, false) ||
        get_version(&driver_version) != CUDA_SUCCESS || driver_version < OLDEST_DRIVER)
        return;
    if (!fill(&legacy_driver, lookup) || !fill(&per_thread_driver, legacy_driver.cuGetProcAddress))
        return;

    /* A runtime asks for more than a driver may have, and does without. */
    void *optional;
    fetch(lookup, "cuGraphicsGLRegisterBuffer", &optional, 3000, false);
    load_status = cudaSuccess;
}

int runtime_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return load_status;
}

static void initialize(void)
{
    init_status = legacy_driver.cuInit(0);
}

int runtime_initialize(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    TRY(runtime_load());
    pthread_once(&once, initialize);
    return init_status;
}

cudaError_t cudaDriverGetVersion(int *version)
{
    if (!version)
        return runtime_result(cudaErrorInvalidValue);
    runtime_load();
    *version = driver_version;
    return cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int *version)
{
    if (!version)
        return runtime_result(cudaErrorInvalidValue);
    *version = CUDART_VERSION;
    return cudaSuccess;
}

static int entry_point(const struct driver *driver, const char *name, void **function, int version,
                       unsigned long long flags, enum cudaDriverEntryPointQueryResult *found)
{
    if (flags == cudaEnableDefault)
        flags = driver->is_per_thread ? cudaEnablePerThreadDefaultStream : cudaEnableLegacyStream;
    return driver->cuGetProcAddress(name, function, version, flags,
                                    (CUdriverProcAddressQueryResult *)found);
}

static int common_version(void)
{
    return driver_version < CUDART_VERSION ? driver_version : CUDART_VERSION;
}

#define LOOKUP_CALL(name, parameters, call)                                                        \
    DEFINE_WITH(legacy_driver, runtime_initialize, name, parameters, call)                         \
    DEFINE_WITH(per_thread_driver, runtime_initialize, name##_ptsz, parameters, call)

// clang-format off
LOOKUP_CALL(cudaGetDriverEntryPoint,
            (const char *name, void **function, unsigned long long flags,
             enum cudaDriverEntryPointQueryResult *found),
            entry_point(driver, name, function, common_version(), flags, found))
LOOKUP_CALL(cudaGetDriverEntryPointByVersion,
            (const char *name, void **function, unsigned version, unsigned long long flags,
             enum cudaDriverEntryPointQueryResult *found),
            entry_point(driver, name, function, (int)version, flags, found))
// clang-format on
