#include "worker.h"

#include "../launch.h"

#include <dlfcn.h>
#include <glob.h>
#include <libgen.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

/* The checks' own memory, and as much again for the libraries' code and tables. */
#define LEAST_FREE (384 * GS_MIB)
#define LEAST_GUARD (64 * UINT64_C(1024))
#define GUARD_BYTE 0xa5
#define NAN_BYTE 0xff

static struct trial trial;
static char **named_folders;
static char *workspace;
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

#define WHEELS "lib/python3*/*-packages/nvidia/*/lib/"

/* The tables list the oldest major first. `folder` is empty, or ends in a slash. */
static void *load_newest(const struct gs_api *api, const char *folder)
{
    void *handle = NULL;
    for (int i = api->library_count - 1; !handle && i >= 0; i--)
        handle = dlopen(FORMAT("%s%s", folder, api->libraries[i].soname), RTLD_LAZY | RTLD_LOCAL);
    return handle;
}

/* `root` may hold the library itself, or be a toolkit, an environment or its site-packages. */
static void *load_under(const struct gs_api *api, const char *root)
{
    static const char *const places[] = {"", WHEELS, "nvidia/*/lib/", "lib64/", "lib/"};
    void *handle = NULL;
    for (size_t i = 0; root && *root && !handle && i < GS_COUNT(places); i++) {
        struct gs_text pattern = GS_TEXT((size_t)2 * PATH_MAX);
        glob_t found = {0};
        for (const char *c = root; *c; c++)
            gs_text_add(&pattern, *c == '/' ? "%c" : "\\%c", *c);
        gs_text_add(&pattern, "/%s", places[i]);
        glob(pattern.data, 0, NULL, &found);
        for (size_t j = 0; !handle && j < found.gl_pathc; j++)
            handle = load_newest(api, found.gl_pathv[j]);
        globfree(&found);
    }
    return handle;
}

/*
 * Finds the library that a job would most likely use. For most users it is in a wheel beside their
 * Python. The system's Python keeps its wheels in ~/.local or /usr/local.
 */
static void *load_by_default(const struct gs_api *api)
{
    struct gs_text python = GS_TEXT(PATH_MAX);
    const char *roots[] = {
        locate_program("python3", &python) ? FORMAT("%s/..", dirname(python.data)) : NULL,
        getenv("HOME") ? FORMAT("%s/.local", getenv("HOME")) : NULL, getenv("CUDA_HOME"),
        "/usr/local", "/usr/local/cuda"};
    void *handle = load_newest(api, "");
    for (size_t i = 0; !handle && i < GS_COUNT(roots); i++)
        handle = load_under(api, roots[i]);
    return handle;
}

void worker_load(const struct gs_api *api)
{
    library.api = api;
    library.handle = *named_folders ? NULL : load_by_default(api);
    for (char **folder = named_folders; !library.handle && *folder; folder++)
        library.handle = load_under(api, *folder);
    const char *path = loaded_path(library.handle);
    if (!path)
        worker_end(ENDED_UNABLE,
                   "no lib%s could be loaded. Name its folder: gpushim selftest FOLDER", api->name);
    snprintf(trial.library, sizeof trial.library, "%s", path);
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

/* Waits for the device, and gives a copy of its memory. */
static void *fetch(const void *device, size_t bytes)
{
    void *copy = worker_host(bytes);
    MUST(cuCtxSynchronize);
    MUST(cuMemcpyDtoH_v2, copy, (uintptr_t)device, bytes);
    return copy;
}

static size_t guard_bytes(void)
{
    return LEAST_GUARD + gs_sub_saturating(trial.whole, trial.bytes);
}

void *worker_workspace(void)
{
    workspace = worker_device(NULL, trial.bytes + guard_bytes());
    MUST(cuMemsetD8_v2, (uintptr_t)(workspace + trial.bytes), GUARD_BYTE, guard_bytes());
    MUST(cuCtxSynchronize);
    return workspace;
}

void worker_check_result(const void *result, const float *wanted, size_t count, float tolerance)
{
    float *got = fetch(result, count * sizeof *got);
    for (size_t i = 0; i < count; i++)
        if (!(fabsf(got[i] - wanted[i]) <= tolerance))
            worker_end(ENDED_WRONG, "%s gave a wrong number: %g for %g, at %zu of %zu",
                       trial.subject, got[i], wanted[i], i, count);
    free(got);
    unsigned char *guard = fetch(workspace + trial.bytes, guard_bytes());
    if (guard[0] != GUARD_BYTE || memcmp(guard, guard + 1, guard_bytes() - 1) != 0)
        worker_end(ENDED_WRONG, "%s wrote past the end of its workspace", trial.subject);
    free(guard);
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
        worker_end(ENDED_UNABLE, "only %s is free, and the checks want %s", SIZE(free_memory()),
                   SIZE(LEAST_FREE));
}

void selftest_card(struct trial *card)
{
    MUST(cuDeviceGetName, card->subject, sizeof card->subject - 1, 0);
    card->bytes = free_memory();
}

void worker_serve(void (*check)(struct trial *), char **folders)
{
    if (pread(SELFTEST_DESCRIPTOR, &trial, sizeof trial, 0) != (ssize_t)sizeof trial)
        DIE(2, "--as-worker is for selftest's own use");
    named_folders = folders;
    start_cuda();
    check(&trial);
    report(ENDED_RIGHT);
}
