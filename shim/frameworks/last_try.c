/*
 * Most callers' last try is known by counting refusals of one size. PyTorch's is known by its
 * stack, because with expandable segments every piece has the same size and successes come in
 * between.
 *
 * Its allocator has one function that tries, empties the cache, tries again, and then gives up.
 * Each step is another line of that function, and so another return address on the stack. How deep
 * the function lies differs between releases, so the line of a first try is learnt: it is where the
 * stack of a refused first try parts from that of the request that follows it. From then on a
 * request is a retry if it does not come through that line.
 */
#include "frameworks/last_try.h"

#include "base/caller.h"
#include "base/objects.h"
#include "base/text.h"
#include "frameworks/engine_search.h"
#include "record/messages.h"
#include "vendor/driver.h"

#include <stdlib.h>
#include <string.h>

#define DEEPEST_FRAME 48
#define ALLOCATOR_FRAMES 10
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
    size_t depth;                            /* 0 for a request of anyone else's */
    const void *caller[CALLER_FRAMES];
    bool is_for_workspace; /* of a convolution, which PyTorch can do without */
};

__thread unsigned gs_refusals_in_a_row;
__thread bool gs_library_tries_last;
__thread bool gs_freed_spilled_memory;
static __thread uint64_t refused_bytes;
static __thread struct site first_try, latest_try;
static __thread bool latest_was_async;
static const void *_Atomic line_of_first_try;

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
    size_t count = gs_stack(frames, DEEPEST_FRAME), outside = count;
    *site = (struct site){0};
    for (size_t depth = 0; depth < count; depth++) {
        unsigned here = callers_at(frames[depth]);
        callers |= here;
        if (here & PYTORCH_ALLOCATOR) {
            memmove(site->allocator + 1, site->allocator, sizeof site->allocator - sizeof *frames);
            site->allocator[0] = frames[depth];
            site->depth += site->depth < ALLOCATOR_FRAMES;
            outside = depth + 1;
        }
    }
    memcpy(site->caller, frames + outside, sizeof site->caller);
    site->is_for_workspace = gs_search_is_caller(frames + outside, count - outside);
    return callers;
}

static bool comes_through(const struct site *site, const void *line)
{
    for (size_t i = 0; i < site->depth; i++)
        if (site->allocator[i] == line)
            return true;
    return false;
}

/* The first of a site's frames that the first try did not share, or its depth if there is none. */
static size_t parting_from_first_try(const struct site *site)
{
    if (memcmp(site->caller, first_try.caller, sizeof site->caller) != 0)
        return site->depth;
    size_t shared = 0;
    while (shared < site->depth && site->allocator[shared] == first_try.allocator[shared])
        shared++;
    return shared;
}

/* For the request that follows a refusal. */
static void learn_line_of_first_try(const struct site *site)
{
    size_t parting = parting_from_first_try(site);
    if (parting < site->depth && parting < first_try.depth &&
        memcmp(first_try.allocator, latest_try.allocator, sizeof first_try.allocator) == 0)
        line_of_first_try = first_try.allocator[parting];
}

/* The line that a retry comes from, or NULL for a first try. */
static const void *line_of_retry(const struct site *site)
{
    const void *line = line_of_first_try;
    size_t parting = parting_from_first_try(site);
    bool is_retry = line && parting < site->depth && comes_through(&first_try, line) &&
                    !comes_through(site, line);
    return is_retry ? site->allocator[parting] : NULL;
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
    /* With a single frame there are no lines to tell apart. */
    if (gs_refusals_in_a_row >= 2 && site->depth == 1)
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

/*
 * The async allocator probes with what it was told is free, and then with less. Only its later
 * releases retry, so a request that no trim could serve is taken for the last.
 */
static struct gs_verdict judge_for_pytorch(const struct site *site, bool exceeds_room)
{
    if (pytorch_has_no_cache())
        return (struct gs_verdict){.is_last = true};
    bool has_retried = pytorch_has_emptied_its_cache(site);
    struct gs_verdict verdict = {.is_last = has_retried || (latest_was_async && exceeds_room),
                                 .may_retry = !has_retried};
    if (verdict.is_last && site->is_for_workspace) {
        gs_search_note_refusal();
        verdict.is_last = gs_search_state == GS_SEARCH_IN_FALLBACK;
        verdict.may_retry = true;
    }
    return verdict;
}

static struct gs_verdict last_if(bool is_last)
{
    return (struct gs_verdict){is_last, .may_retry = !is_last};
}

/*
 * CuPy frees its cache, and then collects garbage. Numba flushes the frees that it has put off. An
 * unknown caller beside TensorFlow or JAX may be their pool, which must not spill, or may be dying.
 */
static struct gs_verdict judge_for_others(unsigned callers)
{
    unsigned frameworks = gs_loaded_frameworks(), pooling = GS_TENSORFLOW | GS_JAX;
    if (callers & CUPY)
        return last_if(gs_refusals_in_a_row >= 3);
    if (callers & BACKS_OFF || gs_calling_framework() & pooling)
        return last_if(false);
    if (frameworks & pooling)
        return (struct gs_verdict){.is_last = false, .may_retry = false};
    return last_if(!(callers & FOREIGN_CALL && frameworks & GS_NUMBA) || gs_refusals_in_a_row >= 2);
}

struct gs_verdict gs_judge_refusal(const struct gs_call *call, uint64_t bytes, bool exceeds_room)
{
    struct site site;
    unsigned callers = read_stack(&site);
    if (call->outer)
        return (struct gs_verdict){gs_library_tries_last, .may_spill = !(callers & COMMUNICATES)};

    if (gs_refusals_in_a_row)
        learn_line_of_first_try(&site);
    gs_refusals_in_a_row = bytes == refused_bytes ? gs_refusals_in_a_row + 1 : 1;
    refused_bytes = bytes;
    latest_try = site;
    latest_was_async = strstr(gs_api_function_name(&gs_driver_api, call->function), "Async");
    if (!site.depth) {
        struct gs_verdict verdict = judge_for_others(callers);
        verdict.may_spill = !(callers & (COMMUNICATES | PYTORCH_KERNELS));
        return verdict;
    }
    struct gs_verdict verdict = judge_for_pytorch(&site, exceeds_room);
    verdict.may_spill = !(callers & COMMUNICATES);
    return verdict;
}

void gs_end_refusals(void)
{
    struct site site;
    if (latest_try.depth && !line_of_first_try) {
        read_stack(&site);
        learn_line_of_first_try(&site);
    }
    gs_refusals_in_a_row = 0;
}

/*
 * From 2.13 PyTorch asks for the figures after every try, for a log line. That query is as deep as
 * the try, where the one for its error message is made further out, once it has given up.
 */
static bool is_inside_latest_try(const struct site *query)
{
    return !latest_was_async && latest_try.depth > 1 && query->depth >= latest_try.depth;
}

void gs_note_memory_query(void)
{
    if (!gs_refusals_in_a_row)
        return;
    struct site site;
    read_stack(&site);
    if (is_inside_latest_try(&site))
        return;
    gs_refusals_in_a_row = 0;
    first_try = (struct site){0};
    if (!site.depth || memcmp(site.caller, latest_try.caller, sizeof site.caller) != 0)
        return;
    /* It may have given up after one try: during a capture, or under use_mem_pool before 2.13. */
    if (site.is_for_workspace)
        gs_search_note_refusal();
    else
        gs_show_withheld_failure();
}
