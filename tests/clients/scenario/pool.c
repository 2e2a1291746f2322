#include "pool.h"

#include <err.h>
#include <stdio.h>
#include <string.h>

#define GIB (1024 * MIB)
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
static void take_all_but(size_t margin_on_a_large_card)
{
    size_t free = free_memory(), margin = free < 2 * GIB ? 225 * MIB : margin_on_a_large_card;
    pool.left = margin < free ? free - margin : free;
    while (CUDA(cuMemAlloc)(&pool.next, pool.left) != CUDA_SUCCESS)
        if ((pool.left = pool.left / 10 * 9) < MIB)
            errx(1, "no memory for a pool");
}

static void open_as_tensorflow_2_1(void)
{
    size_t twentieth = free_memory() / 20;
    take_all_but(twentieth > 300 * MIB ? twentieth : 300 * MIB);
}

static const struct {
    const char *name;
    void (*open)(void);
} frameworks[] = {
    {"tensorflow-2.1", open_as_tensorflow_2_1},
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
