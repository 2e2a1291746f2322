#include "worker.h"

#include <dlfcn.h>
#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The checks' own memory, and as much again for the libraries' code and tables. */
#define LEAST_FREE (384 * GS_MIB)
#define LEAST_GUARD (64 * UINT64_C(1024))
#define GUARD_BYTE 0xa5
#define NAN_BYTE 0xff

static struct trial trial;
static char **named_folders;
static struct {
    const struct gs_api *api;
    void *handle;
} driver = {&gs_driver_api, NULL}, library;

/* It leaves by exit, so that a fault in the shim's own ending shows too. */
static _Noreturn void report(enum ending ending)
{
    trial.ending = ending;
    exit(pwrite(SELFTEST_DESCRIPTOR, &trial, sizeof trial, 0) != (ssize_t)sizeof trial);
}

void worker_end(enum ending ending, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(trial.problem, sizeof trial.problem, format, arguments);
    va_end(arguments);
    report(ending);
}

static bool is_of_library(const char *name)
{
    return library.api && gs_starts_with(name, library.api->prefix);
}

void *worker_function(const char *name)
{
    void *function = dlsym(is_of_library(name) ? library.handle : driver.handle, name);
    if (!function)
        worker_end(ENDED_UNABLE, "this release has no %s", name);
    return function;
}

void worker_require(const char *call, int status)
{
    if (status == 0)
        return;
    const struct gs_api *api = is_of_library(call) ? library.api : driver.api;
    /* cuDNN's numbers depend on its release, so only it can name them. */
    const char *(*ask)(int) =
        api == &gs_cudnn_api ? dlsym(library.handle, "cudnnGetErrorString") : NULL;
    worker_end(ENDED_UNABLE, "%s failed: %s (%d)", call,
               ask ? ask(status) : gs_api_status_name(api, status), status);
}

void worker_load(const struct gs_api *api)
{
    struct gs_text path = {trial.library, .capacity = sizeof trial.library};
    library.api = api;
    library.handle = selftest_load(api, named_folders, &path);
    if (!library.handle)
        worker_end(ENDED_UNABLE,
                   "no lib%s could be loaded. Name its folder: gpushim selftest FOLDER", api->name);
}

void *worker_host(size_t bytes)
{
    void *memory = calloc(1, bytes);
    if (!memory)
        worker_end(ENDED_UNABLE, "the host has no memory");
    return memory;
}

void *worker_device(const void *values, size_t bytes)
{
    CUdeviceptr address;
    MUST(cuMemAlloc_v2, &address, bytes);
    if (values)
        MUST(cuMemcpyHtoD_v2, address, values, bytes);
    else
        MUST(cuMemsetD8_v2, address, NAN_BYTE, bytes);
    MUST(cuCtxSynchronize);
    return (void *)(uintptr_t)address;
}

void *worker_fetch(const void *device, size_t bytes)
{
    void *copy = worker_host(bytes);
    MUST(cuCtxSynchronize);
    MUST(cuMemcpyDtoH_v2, copy, (uintptr_t)device, bytes);
    return copy;
}

static size_t guard_bytes(void)
{
    return LEAST_GUARD + (trial.whole > trial.bytes ? trial.whole - trial.bytes : 0);
}

void *worker_workspace(void)
{
    char *workspace = worker_device(NULL, trial.bytes + guard_bytes());
    MUST(cuMemsetD8_v2, (uintptr_t)(workspace + trial.bytes), GUARD_BYTE, guard_bytes());
    MUST(cuCtxSynchronize);
    return workspace;
}

void worker_check_guard(void *workspace)
{
    size_t count = guard_bytes();
    unsigned char *guard = worker_fetch((char *)workspace + trial.bytes, count);
    if (guard[0] != GUARD_BYTE || memcmp(guard, guard + 1, count - 1) != 0)
        worker_end(ENDED_WRONG, "%s wrote past the end of its workspace", trial.subject);
    free(guard);
}

void worker_check_result(const void *result, const float *wanted, size_t count, float tolerance)
{
    float *got = worker_fetch(result, count * sizeof *got);
    for (size_t i = 0; i < count; i++)
        if (!(fabsf(got[i] - wanted[i]) <= tolerance))
            worker_end(ENDED_WRONG, "%s gave a wrong number: %g for %g, at %zu of %zu",
                       trial.subject, got[i], wanted[i], i, count);
    free(got);
}

static uint64_t free_memory(void)
{
    size_t available, total;
    MUST(cuMemGetInfo_v2, &available, &total);
    return available;
}

static void start_cuda(void)
{
    void *context;
    driver.handle = dlopen(gs_driver_libraries[0].soname, RTLD_NOW | RTLD_LOCAL);
    if (!driver.handle)
        worker_end(ENDED_UNABLE, "there is no driver (%s)", dlerror());
    MUST(cuInit, 0);
    MUST(cuDevicePrimaryCtxRetain, &context, 0);
    MUST(cuCtxSetCurrent, context);
    if (trial.is_control && free_memory() < LEAST_FREE)
        worker_end(ENDED_UNABLE, "only %s is free, and the checks want %s",
                   gs_readable_size(free_memory()).text, gs_readable_size(LEAST_FREE).text);
}

void selftest_card(struct trial *card)
{
    MUST(cuDeviceGetName, card->subject, sizeof card->subject - 1, 0);
    card->bytes = free_memory();
}

void selftest_serve(void (*run)(struct trial *), char **folders)
{
    if (pread(SELFTEST_DESCRIPTOR, &trial, sizeof trial, 0) != (ssize_t)sizeof trial)
        errx(2, SELFTEST_WORKER " is for selftest's own use");
    named_folders = folders;
    start_cuda();
    run(&trial);
    report(ENDED_RIGHT);
}
