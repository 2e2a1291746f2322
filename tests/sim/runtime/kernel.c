/* Kernels are known by name only. All those of a context go into one module. */
#include "runtime.h"

#include "common/report.h"
#include "registration.h"

#include <pthread.h>
#include <sys/param.h>
#include <uthash.h>
#include <utlist.h>

#define MAX_NESTED_LAUNCHES 8

struct kernel {
    const void *address;
    const char *name;
    UT_hash_handle hh;
};

struct loaded_module {
    unsigned long long context_id;
    CUmodule module;
    struct loaded_module *next;
};

struct configuration {
    dim3 grid, block;
    size_t shared_bytes;
    void *stream;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct kernel *kernels;
static struct loaded_module *modules;
static _Thread_local struct configuration configurations[MAX_NESTED_LAUNCHES];
static _Thread_local int configured;

void **__cudaRegisterFatBinary(void *image)
{
    void **binary = sim_calloc(1, sizeof *binary);
    *binary = image;
    return binary;
}

void __cudaRegisterFatBinaryEnd(void **binary)
{
    (void)binary;
}

void __cudaUnregisterFatBinary(void **binary)
{
    free(binary);
}

void __cudaRegisterVar(void **binary, char *variable, char *address, const char *name,
                       int is_external, size_t bytes, int is_constant, int is_global)
{
    (void)binary, (void)variable, (void)address, (void)name;
    (void)is_external, (void)bytes, (void)is_constant, (void)is_global;
}

static struct kernel *find(const void *address)
{
    struct kernel *kernel;
    HASH_FIND_PTR(kernels, &address, kernel);
    return kernel;
}

void __cudaRegisterFunction(void **binary, const char *address, char *symbol, const char *name,
                            int thread_limit, void *thread, void *block, dim3 *block_size,
                            dim3 *grid_size, int *warp_size)
{
    (void)binary, (void)symbol, (void)thread_limit, (void)thread;
    (void)block, (void)block_size, (void)grid_size, (void)warp_size;
    pthread_mutex_lock(&lock);
    struct kernel *kernel = find(address);
    if (!kernel) {
        kernel = sim_calloc(1, sizeof *kernel);
        kernel->address = address;
        HASH_ADD_PTR(kernels, address, kernel);
    }
    kernel->name = name;
    pthread_mutex_unlock(&lock);
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, void *stream)
{
    if (configured == MAX_NESTED_LAUNCHES)
        sim_abort("launches are nested more than %d deep", MAX_NESTED_LAUNCHES);
    configurations[configured++] = (struct configuration){grid, block, shared_bytes, stream};
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes, void *stream)
{
    if (configured == 0)
        return runtime_result(cudaErrorMissingConfiguration);
    const struct configuration *configuration = &configurations[--configured];
    *grid = configuration->grid;
    *block = configuration->block;
    *shared_bytes = configuration->shared_bytes;
    *(void **)stream = configuration->stream;
    return cudaSuccess;
}

/* A first launch may come during a capture, which would forbid the load. */
static int load_module(CUmodule *module)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    TRY(legacy_driver.cuThreadExchangeStreamCaptureMode(&mode));
    int status = legacy_driver.cuModuleLoadData(module, "");
    TRY(legacy_driver.cuThreadExchangeStreamCaptureMode(&mode));
    return status;
}

static int function_of(const void *address, CUfunction *function)
{
    const struct kernel *kernel = find(address);
    if (!kernel)
        return cudaErrorInvalidDeviceFunction;
    unsigned long long id;
    TRY(legacy_driver.cuCtxGetId(NULL, &id));
    struct loaded_module *loaded;
    LL_SEARCH_SCALAR(modules, loaded, context_id, id);
    if (!loaded) {
        CUmodule module;
        TRY(load_module(&module));
        loaded = sim_calloc(1, sizeof *loaded);
        *loaded = (struct loaded_module){.context_id = id, .module = module};
        LL_PREPEND(modules, loaded);
    }
    return legacy_driver.cuModuleGetFunction(function, loaded->module, kernel->name);
}

static int get_function(CUfunction *function, const void *address)
{
    if (!function)
        return cudaErrorInvalidValue;
    pthread_mutex_lock(&lock);
    int status = function_of(address, function);
    pthread_mutex_unlock(&lock);
    return status;
}

static int launch(const struct driver *driver, const void *address, struct configuration with,
                  void **arguments)
{
    CUfunction function;
    TRY(get_function(&function, address));
    int status = driver->cuLaunchKernel(function, with.grid.x, with.grid.y, with.grid.z,
                                        with.block.x, with.block.y, with.block.z, with.shared_bytes,
                                        with.stream, arguments, NULL);
    return status == CUDA_ERROR_INVALID_VALUE ? cudaErrorInvalidConfiguration : status;
}

static bool is_registered(const void *address)
{
    pthread_mutex_lock(&lock);
    bool is_found = find(address);
    pthread_mutex_unlock(&lock);
    return is_found;
}

static int device_attribute(int *value, CUdevice_attribute attribute)
{
    CUdevice device;
    TRY(legacy_driver.cuCtxGetDevice(&device));
    return legacy_driver.cuDeviceGetAttribute(value, attribute, device);
}

/* A kernel has no code, so it needs no registers, and no shared memory but what it is given. */
static int occupancy(int *blocks, const void *address, int threads, size_t shared_bytes)
{
    if (!blocks || threads <= 0)
        return cudaErrorInvalidValue;
    if (!is_registered(address))
        return cudaErrorInvalidDeviceFunction;
    int most_threads, most_shared;
    TRY(device_attribute(blocks, CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR));
    TRY(device_attribute(&most_threads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR));
    TRY(device_attribute(&most_shared, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR));
    *blocks = MIN(*blocks, most_threads / threads);
    if (shared_bytes)
        *blocks = MIN(*blocks, (int)(most_shared / shared_bytes));
    return cudaSuccess;
}

#if CUDART_VERSION >= 13000
/* A kernel's handle is its address on the host, since the calls that take one accept either. */
cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *address)
{
    if (!kernel)
        return runtime_result(cudaErrorInvalidValue);
    if (!is_registered(address))
        return runtime_result(cudaErrorInvalidDeviceFunction);
    *kernel = (cudaKernel_t)address;
    return cudaSuccess;
}
#endif

// clang-format off
#if CUDART_VERSION >= 13000
STREAM_CALL(__cudaLaunchKernel, _ptsz,
            (cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments, size_t shared_bytes,
             cudaStream_t stream),
            launch(driver, kernel, (struct configuration){grid, block, shared_bytes, stream},
                   arguments))
#endif
CONTEXT_CALL(cudaGetFuncBySymbol, (cudaFunction_t *function, const void *kernel),
             get_function(function, kernel))
CONTEXT_CALL(cudaOccupancyMaxActiveBlocksPerMultiprocessor,
             (int *blocks, const void *kernel, int threads, size_t shared_bytes),
             occupancy(blocks, kernel, threads, shared_bytes))
CONTEXT_CALL(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
             (int *blocks, const void *kernel, int threads, size_t shared_bytes, unsigned flags),
             flags > 1 ? cudaErrorInvalidValue : occupancy(blocks, kernel, threads, shared_bytes))
STREAM_CALL(cudaLaunchKernel, _ptsz,
            (const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared_bytes,
             cudaStream_t stream),
            launch(driver, kernel, (struct configuration){grid, block, shared_bytes, stream},
                   arguments))
// clang-format on
