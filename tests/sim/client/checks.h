/* What the self-tests of the cuFFT and cuDNN stand-ins share. Each runs the case that it is given.
 */
#ifndef GPUSIM_CLIENT_CHECKS_H
#define GPUSIM_CLIENT_CHECKS_H

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MIB ((size_t)1 << 20)
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define CASE(name)                                                                                 \
    {                                                                                              \
#name, name                                                                                \
    }
#define EXPECT(actual, expected)                                                                   \
    expect_equal((long long)(actual), (long long)(expected), #actual, __FILE__, __LINE__)
#define OK(call) expect_equal((long long)(call), 0, #call, __FILE__, __LINE__)
#define CHECK(condition) expect_equal(!!(condition), 1, #condition, __FILE__, __LINE__)

struct check_case {
    const char *name;
    void (*run)(void);
};

static inline void expect_equal(long long actual, long long expected, const char *what,
                                const char *file, int line)
{
    if (actual == expected)
        return;
    fprintf(stderr, "%s:%d: %s is %lld, not %lld\n", file, line, what, actual, expected);
    exit(1);
}

static inline void *host_memory(size_t bytes)
{
    void *memory = calloc(1, bytes + 1);
    if (!memory)
        abort();
    return memory;
}

static inline void *device_memory(size_t bytes)
{
    CUdeviceptr address = 0;
    if (bytes)
        OK(cuMemAlloc(&address, bytes));
    return (void *)address;
}

static inline void device_free(void *address)
{
    OK(cuMemFree((CUdeviceptr)address));
}

static inline void *upload(const void *host, size_t bytes)
{
    void *device = device_memory(bytes);
    OK(cuMemcpyHtoD((CUdeviceptr)device, host, bytes));
    return device;
}

static inline void download(void *host, const void *device, size_t bytes)
{
    OK(cuMemcpyDtoH(host, (CUdeviceptr)device, bytes));
}

static inline size_t free_bytes(void)
{
    size_t free, total;
    OK(cuMemGetInfo(&free, &total));
    return free;
}

static inline void *take_all_but(size_t bytes)
{
    return device_memory(free_bytes() - bytes);
}

/* The same numbers in every run. */
static inline int between(int least, int most)
{
    static _Thread_local uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return least + (int)((state >> 33) % (uint64_t)(most - least + 1));
}

static inline int run_case(int argc, char **argv, const struct check_case *cases, size_t count)
{
    for (size_t i = 0; argc == 2 && i < count; i++) {
        if (strcmp(argv[1], cases[i].name) != 0)
            continue;
        CUcontext context;
        OK(cuInit(0));
        OK(cuDevicePrimaryCtxRetain(&context, 0));
        OK(cuCtxSetCurrent(context));
        cases[i].run();
        OK(cuCtxSynchronize());
        return 0;
    }
    fprintf(stderr, "usage: %s CASE\n", argv[0]);
    return 2;
}

#endif
