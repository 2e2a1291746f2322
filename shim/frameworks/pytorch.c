/*
 * PyTorch. Its last try is known by its stack and not by counting, because with expandable segments
 * every piece has the same size and successes come in between.
 *
 * Its allocator has one function that tries, empties the cache, tries again, and then gives up.
 * Each step is another line of that function, and so another return address on the stack. How deep
 * the function lies differs between releases, so the line of a first try is learnt: it is where the
 * stack of a refused first try parts from that of the request that follows it. From then on a
 * request is a retry if it does not come through that line.
 */
#include "frameworks/known.h"
#include "frameworks/python.h"
#include "frameworks/watcher.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define ALLOCATOR_FRAMES 10
#define CALLER_FRAMES 4
#define FIRST_RELEASE_WITH_ASYNC_RETRY 2014

/* Where in PyTorch's allocator a request came from. */
struct site {
    const void *allocator[ALLOCATOR_FRAMES]; /* from the outside in */
    size_t depth;                            /* 0 for a request of anyone else's */
    const void *caller[CALLER_FRAMES];
    bool is_for_workspace; /* of a convolution, which PyTorch can do without */
};

/* What this thread's refusals have shown. */
static __thread struct {
    struct site first_try, latest_try;
    bool awaits_next_request; /* the latest try was refused, and nothing has followed it */
    bool was_stream_ordered;
    bool has_freed_spilled_memory; /* which made no room on the device */
    const void *outermost_frame,
        *last_try_return_address; /* of the latest retry that followed no such free */
} seen;

static const void *_Atomic line_of_first_try;

static struct site site_of(const struct gs_known_stack *stack)
{
    struct site site = {0};
    size_t outside = stack->depth;
    for (size_t i = stack->depth; i-- > 0 && site.depth < ALLOCATOR_FRAMES;)
        if (stack->libraries[i]->framework == &gs_pytorch &&
            stack->libraries[i]->roles & GS_ALLOCATES) {
            outside = site.depth ? outside : i + 1;
            site.allocator[site.depth++] = stack->frames[i];
        }
    memcpy(site.caller, stack->frames + outside,
           gs_min(stack->depth - outside, CALLER_FRAMES) * sizeof *site.caller);
    site.is_for_workspace = gs_is_for_workspace(stack, outside);
    return site;
}

static struct site site_now(void)
{
    struct gs_known_stack stack;
    gs_read_known_stack(&stack);
    return site_of(&stack);
}

static bool comes_through(const struct site *site, const void *line)
{
    for (size_t i = 0; i < site->depth; i++)
        if (site->allocator[i] == line)
            return true;
    return false;
}

static bool has_same_caller(const struct site *site, const struct site *other)
{
    return memcmp(site->caller, other->caller, sizeof site->caller) == 0;
}

/* The first of a site's frames that the first try did not share, or its depth if there is none. */
static size_t parting_from_first_try(const struct site *site)
{
    size_t shared = has_same_caller(site, &seen.first_try) ? 0 : site->depth;
    while (shared < site->depth && site->allocator[shared] == seen.first_try.allocator[shared])
        shared++;
    return shared;
}

/* For the request that follows a refusal. */
static void learn_line_of_first_try(const struct site *site)
{
    size_t parting = parting_from_first_try(site);
    if (parting < site->depth && parting < seen.first_try.depth &&
        memcmp(seen.first_try.allocator, seen.latest_try.allocator, sizeof site->allocator) == 0)
        line_of_first_try = seen.first_try.allocator[parting];
}

/* The line that a retry comes from, or NULL for a first try. */
static const void *line_of_retry(const struct site *site)
{
    const void *line = line_of_first_try;
    size_t parting = parting_from_first_try(site);
    bool is_retry = line && parting < site->depth && comes_through(&seen.first_try, line) &&
                    !comes_through(site, line);
    return is_retry ? site->allocator[parting] : NULL;
}

/*
 * With max_split_size_mb there is a try in between, once a large enough block has been freed. It
 * fails where that block was a spilled one, so the other retries show which line is the last.
 */
static bool is_middle_try(const struct site *site, const void *line, unsigned count)
{
    if (seen.has_freed_spilled_memory)
        return site->allocator[0] == seen.outermost_frame && line != seen.last_try_return_address &&
               count == 2;
    seen.outermost_frame = site->allocator[0];
    seen.last_try_return_address = line;
    return false;
}

static bool has_emptied_its_cache(const struct site *site, unsigned count)
{
    const void *line = line_of_retry(site);
    if (line)
        return !is_middle_try(site, line, count);
    /* With a single frame there are no lines to tell apart. */
    if (count >= 2 && site->depth == 1)
        return true;
    seen.first_try = *site;
    seen.has_freed_spilled_memory = false;
    return false;
}

/*
 * The async allocator probes with what it was told is free, and then with less. For a real request
 * it trims its pool and tries again, but only from 2.14, and in vain if no trim could serve it.
 */
static bool is_only_async_try(const struct gs_refusal *refusal)
{
    if (refusal->exceeds_room)
        return true;
    int release = gs_may_be_probe(refusal->bytes) ? 0 : gs_release_number(&gs_pytorch);
    return release && release < FIRST_RELEASE_WITH_ASYNC_RETRY;
}

static struct gs_verdict judge(const struct gs_refusal *refusal, unsigned count,
                               const struct gs_known_stack *stack)
{
    struct site site = site_of(stack);
    if (seen.awaits_next_request)
        learn_line_of_first_try(&site);
    seen.latest_try = site;
    seen.awaits_next_request = true;
    seen.was_stream_ordered = refusal->is_stream_ordered;

    const char *has_no_cache = getenv("PYTORCH_NO_CUDA_MEMORY_CACHING");
    if (has_no_cache && *has_no_cache && strcmp(has_no_cache, "0") != 0)
        return (struct gs_verdict){.is_last = true};
    bool has_retried = has_emptied_its_cache(&site, count);
    bool is_last = has_retried || (refusal->is_stream_ordered && is_only_async_try(refusal));
    if (is_last && site.is_for_workspace)
        return (struct gs_verdict){gs_note_workspace_refusal(), .may_retry = true};
    return (struct gs_verdict){is_last, .may_retry = !has_retried};
}

void gs_pytorch_note_other_refusal(void)
{
    seen.latest_try = (struct site){0};
}

void gs_pytorch_note_allocation(void)
{
    if (seen.latest_try.depth && !line_of_first_try) {
        struct site site = site_now();
        learn_line_of_first_try(&site);
    }
    seen.awaits_next_request = false;
}

void gs_note_spilled_free(void)
{
    seen.has_freed_spilled_memory = true;
}

/*
 * From 2.13 PyTorch asks for the figures after every try, for a log line. That query is as deep as
 * the try, where the one for its error message is made further out, once it has given up. It may do
 * so after one try: during a capture, or under use_mem_pool before 2.13.
 */
enum gs_query_meaning gs_pytorch_note_memory_query(void)
{
    struct site site = site_now();
    if (!seen.was_stream_ordered && seen.latest_try.depth > 1 &&
        site.depth >= seen.latest_try.depth)
        return GS_STILL_TRYING;
    seen.first_try = (struct site){0};
    seen.awaits_next_request = false;
    if (!site.depth || !has_same_caller(&site, &seen.latest_try))
        return GS_HAS_MOVED_ON;
    if (site.is_for_workspace)
        gs_note_workspace_refusal();
    return site.is_for_workspace ? GS_HAS_MOVED_ON : GS_HAS_GIVEN_UP;
}

/*
 * PyTorch serves a request from an idle run of blocks, or else frees its idle segments and asks the
 * driver. An expandable segment can free any idle part. Its async allocator has no cache of its
 * own.
 */
static const char supply[] =
    "supply, longest = room, 0\n"
    "is_async = module.get_allocator_backend() == 'cudaMallocAsync'\n"
    "has_cache = module.is_initialized() and not is_async\n"
    "options = {'include_traces': False}\n"
    "if 'include_traces' not in module.memory_snapshot.__code__.co_varnames:\n"
    "    options = {}\n"
    "for segment in module.memory_snapshot(**options) if has_cache else []:\n"
    "    idle = run = 0\n"
    "    for block in segment['blocks'] if segment['device'] == device else []:\n"
    "        size = 0 if block['state'] == 'active_allocated' else block['size']\n"
    "        idle, run = idle + size, size and run + size\n"
    "        longest = max(longest, run)\n"
    "    if idle == segment['total_size'] or segment.get('is_expandable'):\n"
    "        supply += idle\n"
    "supply = max(supply, longest)\n";

bool gs_pytorch_has_started(void)
{
    void *flag = gs_python_global("torch.cuda", "_initialized");
    return flag && gs_python.PyObject_IsTrue(flag) == 1;
}

static bool read_statistic(void *statistics, const char *name, const char *which, uint64_t *bytes)
{
    const char *const keys[] = {name, "all", which};
    for (size_t i = 0; statistics && i < GS_COUNT(keys); i++)
        statistics = gs_python.PyDict_GetItemString(statistics, keys[i]);
    *bytes = statistics ? gs_python.PyLong_AsUnsignedLongLong(statistics) : GS_UNLIMITED;
    return *bytes != GS_UNLIMITED;
}

/* This is the function behind torch.cuda.memory_stats. */
static bool read_figures(int device, struct gs_cache_figures *figures)
{
    void *core = gs_pytorch_has_started() ? gs_python_global("torch", "_C") : NULL;
    void *all = core ? gs_python.PyObject_CallMethod(core, "_cuda_memoryStats", "i", device) : NULL;
    bool is_read = read_statistic(all, "allocated_bytes", "current", &figures->live) &&
                   read_statistic(all, "allocated_bytes", "peak", &figures->peak) &&
                   read_statistic(all, "reserved_bytes", "current", &figures->reserved);
    gs_python.Py_DecRef(all);
    return is_read;
}

const struct gs_framework gs_pytorch = {
    .name = "PyTorch",
    .distributions = {"torch"},
    .judge = judge,
    .cache = {"torch.cuda",
              {"empty_cache"},
              supply,
              .idle = "idle = module.memory_reserved(device) - module.memory_allocated(device)\n",
              .read = read_figures,
              .is_locked_in_allocator = true,
              .small_request = GS_MIB,
              .least_segment = 20 * GS_MIB},
    .tries_methods_in_turn = true,
};
