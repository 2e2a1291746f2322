#include "rescue/last_try.h"

#include "process/caller.h"
#include "process/objects.h"
#include "process/text.h"
#include "vendor/driver.h"

#include <stdlib.h>
#include <string.h>

#define DEEPEST_FRAME 48
/* The outermost of the allocator's frames. One of them is the function that tries and retries. */
#define ALLOCATOR_FRAMES 3
#define CALLER_FRAMES 4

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
    const void *allocator[ALLOCATOR_FRAMES]; /* from the outside in */
    const void *caller[CALLER_FRAMES];
};

__thread unsigned gs_refusals_in_a_row;
__thread bool gs_library_tries_last;
static __thread uint64_t refused_bytes;
static __thread struct site first_try;
__thread bool gs_freed_spilled_memory;

void gs_forget_refusals(void)
{
    gs_refusals_in_a_row = 0;
    first_try = (struct site){0};
}

static unsigned callers_at(const void *frame)
{
    struct gs_object object;
    unsigned callers = 0;
    bool is_known = gs_object_at(frame, &object);
    for (size_t i = 0; is_known && i < GS_COUNT(signs); i++)
        if (strstr(object.path, signs[i].part_of_path))
            callers |= signs[i].caller;
    return callers;
}

static unsigned read_stack(struct site *site)
{
    const void *frames[DEEPEST_FRAME + CALLER_FRAMES] = {0};
    unsigned callers = 0;
    *site = (struct site){0};
    for (size_t depth = 0, count = gs_stack(frames, DEEPEST_FRAME); depth < count; depth++) {
        unsigned here = callers_at(frames[depth]);
        callers |= here;
        if (here & PYTORCH_ALLOCATOR) {
            memmove(site->allocator + 1, site->allocator, sizeof site->allocator - sizeof *frames);
            site->allocator[0] = frames[depth];
            memcpy(site->caller, frames + depth + 1, sizeof site->caller);
        }
    }
    return callers;
}

/*
 * A retry has the first try's caller, and comes from another line of the allocator. That also marks
 * each piece of an expandable segment, where successes come in between. NULL for a first try.
 */
static const void *line_of_retry(const struct site *site)
{
    if (!first_try.allocator[0] || memcmp(site->caller, first_try.caller, sizeof site->caller) != 0)
        return NULL;
    for (size_t i = 0; i < ALLOCATOR_FRAMES; i++)
        if (site->allocator[i] != first_try.allocator[i])
            return site->allocator[i];
    return NULL;
}

/*
 * With max_split_size_mb there is a try in between, once a large enough block has been freed. It
 * fails where that block was a spilled one, so the other retries show which line is the last.
 */
static bool is_middle_try(const struct site *site, const void *line)
{
    static __thread const void *entrance, *last_line;
    if (gs_freed_spilled_memory)
        return site->allocator[0] == entrance && line != last_line && gs_refusals_in_a_row == 2;
    entrance = site->allocator[0];
    last_line = line;
    return false;
}

static bool pytorch_has_emptied_its_cache(const struct site *site)
{
    const void *line = line_of_retry(site);
    if (line)
        return !is_middle_try(site, line);
    if (gs_refusals_in_a_row >= 2)
        return true;
    first_try = *site;
    gs_freed_spilled_memory = false;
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
    return pytorch_has_no_cache() || pytorch_has_emptied_its_cache(site);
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
