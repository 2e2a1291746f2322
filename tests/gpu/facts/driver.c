#include "facts.h"

#include "gpushim.h"
#include "taking.h"

#include <cudnn.h>
#include <cufft.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static void show_linear(size_t bytes)
{
    size_t before = card_free();
    char *first = client_allocate(bytes);
    long long one = taken_since(before);
    char *second = client_allocate(bytes);
    printf("cuMemAlloc(%zu): one takes %lld, two take %lld and lie %td apart\n", bytes, one,
           taken_since(before), second - first);
    MUST(cuMemFree, (uintptr_t)first);
    MUST(cuMemFree, (uintptr_t)second);
}

static void show_pool(size_t bytes)
{
    CUdeviceptr block;
    CUmemoryPool pool = client_create_pool(CU_MEM_LOCATION_TYPE_DEVICE, 0);
    uint64_t reserved;
    size_t before = card_free();
    MUST(cuMemAllocFromPoolAsync, &block, bytes, pool, NULL);
    MUST(cuCtxSynchronize);
    MUST(cuMemPoolGetAttribute, pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &reserved);
    printf("a new pool, for %zu: takes %lld, and says %zu\n", bytes, taken_since(before),
           (size_t)reserved);
    MUST(cuMemFreeAsync, block, NULL);
    MUST(cuCtxSynchronize);
    MUST(cuMemPoolDestroy, pool);
}

static void show_array(size_t width, size_t height)
{
    CUarray array;
    size_t before = card_free();
    MUST(cuArrayCreate, &array, &(CUDA_ARRAY_DESCRIPTOR){width, height, CU_AD_FORMAT_FLOAT, 1});
    printf("an array of %zu by %zu floats: takes %lld\n", width, height, taken_since(before));
    MUST(cuArrayDestroy, array);
}

void ask_rounding(char **arguments)
{
    (void)arguments;
    client_start(0);
    const size_t sizes[] = {1, 513, MIB, MIB + 1, 2 * MIB + 1, 33 * MIB};
    for (size_t i = 0; i < COUNT(sizes); i++)
        show_linear(sizes[i]);
    show_array(1, 65536);
    show_array(1025, 1025);
    show_pool(1);
    show_pool(33 * MIB);
    size_t granule;
    CUmemAllocationProp properties = client_physical_properties(CU_MEM_LOCATION_TYPE_DEVICE, 0);
    MUST(cuMemGetAllocationGranularity, &granule, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
    printf("cuMemCreate's granularity: %zu\n", granule);
}

static void show_attribute(const char *name, CUpointer_attribute attribute, CUdeviceptr address)
{
    uint64_t value = 0;
    int status = (int)CUDA(cuPointerGetAttribute)(&value, attribute, address);
    printf("%s: status %d, value %#llx\n", name, status, (unsigned long long)value);
}

#define SHOW_ATTRIBUTE(name, address) show_attribute(#name, CU_POINTER_ATTRIBUTE_##name, address)

void ask_host_virtual(char **arguments)
{
    (void)arguments;
    client_start(0);
    size_t bytes;
    CUmemGenericAllocationHandle handle;
    CUmemAllocationProp properties = client_physical_properties(CU_MEM_LOCATION_TYPE_HOST_NUMA, 0);
    MUST(cuMemGetAllocationGranularity, &bytes, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
    MUST(cuMemCreate, &handle, bytes, &properties, 0);
    CUdeviceptr address = client_map(handle, bytes);
    printf("%zu bytes at %#llx\n", bytes, address);
    SHOW_ATTRIBUTE(MEMORY_TYPE, address);
    SHOW_ATTRIBUTE(DEVICE_ORDINAL, address);
    SHOW_ATTRIBUTE(IS_MANAGED, address);
    SHOW_ATTRIBUTE(DEVICE_POINTER, address);
    SHOW_ATTRIBUTE(HOST_POINTER, address);
}

void ask_addresses(char **arguments)
{
    (void)arguments;
    static const char *const exports[] = {
        "cuInit",         "cuMemAlloc_v2",   "cuMemFree_v2",
        "cuMemCreate",    "cuMemGetInfo_v2", "cuDevicePrimaryCtxRetain",
        "cuLaunchKernel", "cuMemAllocAsync", "cuMemAllocAsync_ptsz",
        "cuNoSuchCall",
    };
    int version;
    MUST(cuInit, 0);
    MUST(cuDriverGetVersion, &version);
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    int (*ask)(const char *, void **, int, cuuint64_t) = client_find("cuGetProcAddress");
    for (size_t i = 0; i < COUNT(exports); i++) {
        char base[64];
        void *given = NULL;
        snprintf(base, sizeof base, "%.*s", (int)strcspn(exports[i], "_"), exports[i]);
        bool per_thread = strstr(exports[i], "_ptsz");
        int status = ask(base, &given, version,
                         per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : 0);
        const char *answer = given == dlsym(driver, exports[i]) ? "the export" : "another address";
        printf("%s: status %d, %s\n", exports[i], status, given ? answer : "null");
    }
}

struct meter {
    size_t available;
    uint64_t counted;
};

static struct meter read_meter(void)
{
    struct gpushim_usage usage = {0};
    if (gpushim_get_usage)
        gpushim_get_usage(0, &usage, sizeof usage);
    return (struct meter){card_free(), usage.used};
}

static void show_cost(const char *step, struct meter *meter)
{
    struct meter now = read_meter();
    printf("%s: takes %lld, of which gpushim counts %lld\n", step, taken_since(meter->available),
           (long long)(now.counted - meter->counted));
    *meter = now;
}

/* Under the shim, with no reserve. The argument is context, cufft or cudnn. */
void ask_costs(char **arguments)
{
    EXPECT(arguments[0]);
    client_start(0);
    struct meter meter = read_meter();
    if (strcmp(arguments[0], "context") == 0) {
        MUST(cuCtxCreate, &(CUcontext){0}, 0, 0);
        show_cost("a second context", &meter);
    } else if (strcmp(arguments[0], "cufft") == 0) {
        for (int i = 0; i < 2; i++) {
            MUST(cufftPlan1d, &(cufftHandle){0}, 40009, CUFFT_C2C, 16);
            show_cost("cufftPlan1d n=40009 batch=16", &meter);
        }
    } else {
        for (int i = 0; i < 2; i++) {
            MUST(cudnnCreate, &(cudnnHandle_t){0});
            show_cost("cudnnCreate", &meter);
        }
    }
}
