#include "rescue/last_try.h"

#include "process/caller.h"
#include "process/objects.h"
#include "process/text.h"
#include "vendor/driver.h"

#include <stdlib.h>
#include <string.h>

#define DEEPEST_FRAME 48
/* The allocator's frames, and a few of its caller's. */
#define SITE_FRAMES 12

enum caller {
    PYTORCH_ALLOCATOR = 1 << 0,
    PYTORCH_KERNELS = 1 << 1, /* where NCCL is, if it was linked statically */
    CUPY = 1 << 2,
    BACKS_OFF = 1 << 3,
    COMMUNICATES = 1 << 4,
    FOREIGN_CALL = 1 << 5,
};

static const struct {
    const char *part_of_path;
    enum caller caller;
} signs[] = {
    {"/libc10_cuda.so", PYTORCH_ALLOCATOR}, {"/libtorch_cuda.so", PYTORCH_KERNELS},
    {"/cupy/cuda/memory.", CUPY},           {"/cupy_backends/", CUPY},
    {"/libonnxruntime", BACKS_OFF},         {"/libnccl", COMMUNICATES},
    {"/libnvshmem", COMMUNICATES},          {"/libmpi", COMMUNICATES},
    {"/libopen-pal", COMMUNICATES},         {"/libuct", COMMUNICATES},
    {"/libfabric", COMMUNICATES},           {"/_ctypes.", FOREIGN_CALL},
    {"/cuda/bindings/", FOREIGN_CALL},
};

/* Where in PyTorch's allocator a request came from. */
struct site {
    size_t count;
    const void *frames[SITE_FRAMES];
};

__thread unsigned gs_refusals_in_a_row;
__thread bool gs_library_tries_last;
static __thread uint64_t refused_bytes;
static __thread struct site first_try;

void gs_forget_refusals(void)
{
    gs_refusals_in_a_row = 0;
    first_try.count = 0;
}

static unsigned read_stack(struct site *site)
{
    const void *frames[DEEPEST_FRAME];
    unsigned callers = 0;
    *site = (struct site){0};
    for (size_t depth = 0, count = gs_stack(frames, DEEPEST_FRAME); depth < count; depth++) {
        struct gs_object object;
        bool is_known = gs_object_at(frames[depth], &object);
        for (size_t i = 0; is_known && i < GS_COUNT(signs); i++)
            if (strstr(object.path, signs[i].part_of_path))
                callers |= signs[i].caller;
        if (callers & PYTORCH_ALLOCATOR && site->count < SITE_FRAMES)
            site->frames[site->count++] = frames[depth];
    }
    return callers;
}

/*
 * The retry after PyTorch has emptied its cache comes from another line of the same function. That
 * also marks each piece of an expandable segment, where successes come in between.
 */
static bool is_pytorch_retry(const struct site *site)
{
    size_t differences = 0;
    for (size_t i = 0; i < site->count; i++)
        differences += site->frames[i] != first_try.frames[i];
    if (site->count == first_try.count && differences == 1)
        return true;
    if (gs_refusals_in_a_row >= 2)
        return true;
    first_try = *site;
    return false;
}

static bool pytorch_has_no_cache(void)
{
    const char *value = getenv("PYTORCH_NO_CUDA_MEMORY_CACHING");
    return value && *value && strcmp(value, "0") != 0;
}

/* Its async allocator never retries, but it probes with what it was told is free, and then less. */
static bool is_last_for_pytorch(const struct gs_call *call, const struct site *site,
                                bool exceeds_room)
{
    if (strstr(gs_api_function_name(&gs_driver_api, call->function), "Async"))
        return exceeds_room;
    return pytorch_has_no_cache() || is_pytorch_retry(site);
}

/* CuPy frees its cache, and then collects garbage. Numba flushes the frees that it has put off. */
static bool is_last_for_others(unsigned callers)
{
    unsigned frameworks = gs_loaded_frameworks();
    if (callers & CUPY)
        return gs_refusals_in_a_row >= 3;
    if (callers & BACKS_OFF || frameworks & (GS_TENSORFLOW | GS_JAX))
        return false;
    return !(callers & FOREIGN_CALL && frameworks & GS_NUMBA) || gs_refusals_in_a_row >= 2;
}

struct gs_verdict gs_judge_refusal(const struct gs_call *call, uint64_t bytes, bool exceeds_room)
{
    struct site site;
    unsigned callers = read_stack(&site);
    if (call->outer)
        return (struct gs_verdict){gs_library_tries_last, !(callers & COMMUNICATES)};

    gs_refusals_in_a_row = bytes == refused_bytes ? gs_refusals_in_a_row + 1 : 1;
    refused_bytes = bytes;
    if (callers & PYTORCH_ALLOCATOR)
        return (struct gs_verdict){is_last_for_pytorch(call, &site, exceeds_room),
                                   !(callers & COMMUNICATES)};
    return (struct gs_verdict){is_last_for_others(callers),
                               !(callers & (COMMUNICATES | PYTORCH_KERNELS))};
}
