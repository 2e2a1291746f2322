/* cuGetProcAddress, and the other calls that need no cuInit. */
#include "common/check.h"

#include <dlfcn.h>

#define PER_THREAD CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM

static void *find(const char *name, int version, cuuint64_t flags)
{
    void *function;
    OK(cuGetProcAddress(name, &function, version, flags, NULL));
    HOLDS(function);
    return function;
}

#define GIVES(name, version, flags, symbol)                                                        \
    EQUAL(find(name, version, flags), dlsym(RTLD_DEFAULT, symbol))

CASE(the_version_and_flags_choose_the_variant)
{
    GIVES("cuMemAlloc", 3010, 0, "cuMemAlloc");
    GIVES("cuMemAlloc", 3020, 0, "cuMemAlloc_v2");
    GIVES("cuMemAlloc", 12090, PER_THREAD, "cuMemAlloc_v2");
    GIVES("cuMemAllocAsync", 12000, 0, "cuMemAllocAsync");
    GIVES("cuMemAllocAsync", 12000, CU_GET_PROC_ADDRESS_LEGACY_STREAM, "cuMemAllocAsync");
    GIVES("cuMemAllocAsync", 12000, PER_THREAD, "cuMemAllocAsync_ptsz");
    GIVES("cuMemcpyHtoD", 12000, PER_THREAD, "cuMemcpyHtoD_v2_ptds");
    GIVES("cuStreamBeginCapture", 10000, PER_THREAD, "cuStreamBeginCapture_ptsz");
    GIVES("cuStreamBeginCapture", 10010, PER_THREAD, "cuStreamBeginCapture_v2_ptsz");
    GIVES("cuCtxCreate", 11030, 0, "cuCtxCreate_v2");
    GIVES("cuCtxCreate", 11040, 0, "cuCtxCreate_v3");
    GIVES("cuCtxCreate", 12050, 0, "cuCtxCreate_v4");
    GIVES("cuCtxGetDevice", 12090, 0, "cuCtxGetDevice");
    GIVES("cuGetProcAddress", 11030, 0, "cuGetProcAddress");
    GIVES("cuGetProcAddress", 12000, 0, "cuGetProcAddress_v2");
}

static void expect_missing(const char *name, int version, CUresult status, int reason)
{
    void *function = &function;
    CUdriverProcAddressQueryResult found;
    EQUAL(cuGetProcAddress(name, &function, version, 0, &found), status);
    EQUAL(function, NULL);
    EQUAL(found, reason);
}

CASE(a_missing_symbol_is_a_success)
{
    expect_missing("cuNothing", 12000, CUDA_SUCCESS, CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
    expect_missing("cuMemAlloc_v2", 12000, CUDA_SUCCESS, CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
    expect_missing("cuMemGetMemPool", 12090, CUDA_SUCCESS, CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
    expect_missing("cuMemCreate", 10010, CUDA_SUCCESS, CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT);
    EQUAL(cuGetProcAddress("cuInit", &(void *){0}, 13000, 0, NULL), CUDA_ERROR_INVALID_VALUE);
}

CASE(an_older_driver_calls_a_missing_symbol_an_error)
{
    set("GPUSIM_UNKNOWN_SYMBOL", "500");
    expect_missing("cuNothing", 12000, CUDA_ERROR_NOT_FOUND, CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
}

CASE(a_driver_of_13_has_calls_that_take_a_context)
{
    set("GPUSIM_DRIVER_VERSION", "13000");
    set("GPUSIM_DEVICES", "2");
    CUcontext first = start(), second;
    CUdevice device;
    OK(cuCtxCreate(&second, 0, 1));
    __typeof__(cuCtxGetDevice_v2) *get_device = find("cuCtxGetDevice", 13000, 0);
    OK(get_device(&device, first));
    EQUAL(device, 0);
    GIVES("cuCtxSynchronize", 13000, 0, "cuCtxSynchronize_v2");
}

CASE(private_addresses_differ_and_work)
{
    set("GPUSIM_PROC_ADDRESS", "private");
    start();
    __typeof__(cuMemAlloc) *private_allocate = find("cuMemAlloc", 12000, 0);
    HOLDS(private_allocate != dlsym(RTLD_DEFAULT, "cuMemAlloc_v2"));
    OK(private_allocate(&(CUdeviceptr){0}, 4 * MIB));
    EQUAL(taken_mib(), 4);
}

CASE(private_interfaces_and_stubs_are_not_supported)
{
    const void *table;
    EQUAL(cuGetExportTable(&table, &(CUuuid){0}), CUDA_ERROR_NOT_SUPPORTED);
    CUresult (*stub)(void) = find("cuMulticastCreate", 12030, 0);
    EQUAL(stub(), CUDA_ERROR_NOT_SUPPORTED);
}

CASE(statuses_have_names)
{
    const char *name;
    OK(cuGetErrorName(CUDA_ERROR_OUT_OF_MEMORY, &name));
    OK(strcmp(name, "CUDA_ERROR_OUT_OF_MEMORY"));
    EQUAL(cuGetErrorString(12345, &name), CUDA_ERROR_INVALID_VALUE);
    EQUAL(name, NULL);
}
