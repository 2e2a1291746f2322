#include "pool.h"

#include "taking.h"

#include <dlfcn.h>
#include <err.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define GIB (1024 * MIB)
#define GRANULE (2 * MIB)
#define ALIGNMENT 256

static struct {
    CUdeviceptr next;
    size_t left;
} pool;

static size_t free_memory(void)
{
    size_t free, total;
    MUST(cuMemGetInfo, &free, &total);
    return free;
}

/* TensorFlow asks for its whole pool at once, and backs off by a tenth at a time. */
static void take_pool(size_t bytes)
{
    pool.left = bytes;
    while (CUDA(cuMemAlloc)(&pool.next, pool.left) != CUDA_SUCCESS)
        if ((pool.left = pool.left / 10 * 9) < MIB)
            errx(1, "no memory for a pool");
}

static void take_all_but(size_t margin_on_a_large_card)
{
    size_t free = free_memory(), margin = free < 2 * GIB ? 225 * MIB : margin_on_a_large_card;
    take_pool(margin < free ? free - margin : free);
}

/* An empty library beside this program stands for TensorFlow's own. */
static void load_tensorflow(void)
{
    char *program = realpath("/proc/self/exe", NULL), *path;
    EXPECT(program && asprintf(&path, "%s/libtensorflow_framework.so.2", dirname(program)) > 0);
    EXPECT(dlopen(path, RTLD_NOW));
    free(path);
    free(program);
}

static void open_as_tensorflow_2_1(void)
{
    load_tensorflow();
    size_t twentieth = free_memory() / 20;
    take_all_but(twentieth > 300 * MIB ? twentieth : 300 * MIB);
}

static void open_as_tensorflow_2_14(void)
{
    const char *chosen = getenv("TF_DEVICE_MIN_SYS_MEMORY_IN_MB");
    if (chosen && *chosen) {
        take_pool(free_memory() - strtoul(chosen, NULL, 10) * MIB);
        return;
    }
    int major;
    MUST(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0);
    take_all_but((major <= 6 ? 500 : major == 7 ? 1050 : major == 8 ? 1536 : 1800) * MIB);
}

static size_t share_of_total(double share)
{
    size_t free, total;
    MUST(cuMemGetInfo, &free, &total);
    return (size_t)((double)total * share) / GRANULE * GRANULE;
}

/* A share of the total, whatever is free, and all of it through cuMemCreate. */
static void open_as_jax(void)
{
    const char *share = getenv("XLA_PYTHON_CLIENT_MEM_FRACTION");
    CUmemAllocationProp properties = client_physical_properties(CU_MEM_LOCATION_TYPE_DEVICE, 0);
    CUmemGenericAllocationHandle handle;
    pool.left = share_of_total(share ? strtod(share, NULL) : 0.75);
    while (CUDA(cuMemCreate)(&handle, pool.left, &properties, 0) != CUDA_SUCCESS)
        if (!(pool.left = pool.left / 10 * 9 / GRANULE * GRANULE))
            errx(1, "no memory for a pool");
    pool.next = client_map(handle, pool.left);
}

/* Each region is half of what is free, and a refusal is fatal. This job grows to six. */
static void open_as_kaldi(void)
{
    for (int region = 0; region < 6; region++) {
        size_t bytes = (free_memory() / 2 + MIB - 1) / MIB * MIB;
        EXPECT(bytes > 0);
        CUdeviceptr start = (uintptr_t)client_allocate(bytes);
        if (region == 0) {
            pool.next = start;
            pool.left = bytes;
        }
    }
}

/* It refuses to start unless its share of the total is free, and asserts that free then falls. */
static void open_as_vllm(void)
{
    size_t before = free_memory();
    pool.left = share_of_total(0.9);
    EXPECT(before >= pool.left);
    pool.next = (uintptr_t)client_allocate(pool.left);
    EXPECT(free_memory() < before);
}

static const struct {
    const char *name;
    void (*open)(void);
} frameworks[] = {
    {"tensorflow-2.1", open_as_tensorflow_2_1},
    {"tensorflow-2.14", open_as_tensorflow_2_14},
    {"jax", open_as_jax},
    {"kaldi", open_as_kaldi},
    {"vllm", open_as_vllm},
};

void pool_open(const char *framework)
{
    for (size_t i = 0; framework && i < COUNT(frameworks); i++)
        if (strcmp(framework, frameworks[i].name) == 0) {
            frameworks[i].open();
            printf("the pool takes %zu MiB\n", pool.left / MIB);
            return;
        }
    errx(2, "no such framework");
}

void *pool_allocate(size_t bytes)
{
    bytes = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (bytes > pool.left)
        errx(1, "the pool is exhausted");
    pool.next += bytes;
    pool.left -= bytes;
    return (void *)(uintptr_t)(pool.next - bytes);
}
