#include "pool.h"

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

/*
 * A model for the demo and the card's suite, which install no framework. It asks for its whole pool
 * at once and backs off by a tenth, from a library beside this program that has TensorFlow's name.
 */
static void open_as_tensorflow_2_1(void)
{
    char *program = realpath("/proc/self/exe", NULL), *path;
    EXPECT(program && asprintf(&path, "%s/libtensorflow_framework.so.2", dirname(program)) > 0);
    int (*call)(void *, void *, size_t) = dlsym(dlopen(path, RTLD_NOW), "call_through");
    EXPECT(call);
    free(path);
    free(program);

    size_t available, total;
    client_must("cuMemGetInfo", call(CUDA(cuMemGetInfo), &available, (size_t)&total));
    size_t margin = available < 2 * GIB          ? 225 * MIB
                    : available / 20 > 300 * MIB ? available / 20
                                                 : 300 * MIB;
    pool.left = margin < available ? available - margin : available;
    while (call(CUDA(cuMemAlloc), &pool.next, pool.left) != CUDA_SUCCESS)
        if ((pool.left = pool.left / 10 * 9) < MIB)
            errx(1, "no memory for a pool");
}

static size_t share_of_total(double share)
{
    size_t free, total;
    MUST(cuMemGetInfo, &free, &total);
    return (size_t)((double)total * share) / GRANULE * GRANULE;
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
