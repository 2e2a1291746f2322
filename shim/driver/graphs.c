/*
 * A graph gets its memory at upload or launch. A launch cannot be taken back, so under a limit the
 * graph is uploaded first, which can.
 */
#include "driver/graphs.h"

#include "base/lock.h"
#include "driver/finish.h"
#include "driver/graph_needs.h"
#include "memory/account.h"
#include "memory/cached.h"
#include "memory/pending.h"
#include "settings/settings.h"
#include "vendor/driver.h"

struct executable {
    void *handle;
    struct gs_graph_needs needs;
    _Atomic uint64_t uploaded_in[GS_MAX_DEVICES]; /* the graph memory that it was seen to fit */
    UT_hash_handle hh;
};

static struct executable *executables;
static atomic_bool any_takes_memory;

/* What launches have left allocated. It is part of the graph memory's charge, and has no other. */
static struct gs_graph_block *live_blocks;
static uint64_t live_bytes[GS_MAX_DEVICES];

static struct executable *find(const void *handle, bool takes_out)
{
    struct executable *executable = NULL;
    if (!any_takes_memory)
        return NULL;
    gs_lock(GS_LOCK_GRAPHS);
    HASH_FIND(hh, executables, &handle, sizeof handle, executable);
    if (executable && takes_out)
        HASH_DEL(executables, executable);
    gs_unlock(GS_LOCK_GRAPHS);
    return executable;
}

static void discard(struct executable *executable)
{
    if (executable)
        gs_graph_needs_free(&executable->needs);
    free(executable);
}

static bool put(struct executable *executable)
{
    any_takes_memory = true;
    gs_lock(GS_LOCK_GRAPHS);
    HASH_ADD(hh, executables, handle, sizeof executable->handle, executable);
    bool added = GS_HASH_WAS_ADDED(executable);
    if (!added)
        discard(executable);
    gs_unlock(GS_LOCK_GRAPHS);
    return added;
}

static struct gs_graph_block *find_live(uint64_t pointer)
{
    struct gs_graph_block *block = NULL;
    HASH_FIND(hh, live_blocks, &pointer, sizeof pointer, block);
    return block;
}

static void end_life(uint64_t pointer)
{
    struct gs_graph_block *block = find_live(pointer);
    if (!block)
        return;
    live_bytes[block->device] -= block->bytes;
    HASH_DEL(live_blocks, block);
    free(block);
}

static void begin_life(const struct gs_graph_block *left)
{
    struct gs_graph_block *block = malloc(sizeof *block);
    if (!block)
        return;
    *block = *left;
    HASH_ADD(hh, live_blocks, pointer, sizeof block->pointer, block);
    if (GS_HASH_WAS_ADDED(block))
        live_bytes[block->device] += block->bytes;
    else
        free(block);
}

void gs_graph_memory_freed(uint64_t pointer, void *stream)
{
    if (!any_takes_memory || (stream && gs_stream_is_capturing(stream)))
        return;
    gs_lock(GS_LOCK_GRAPHS);
    end_life(pointer);
    gs_unlock(GS_LOCK_GRAPHS);
}

static void note_launch(const struct gs_graph_needs *needs)
{
    gs_lock(GS_LOCK_GRAPHS);
    for (const struct gs_graph_block *block = needs->blocks; block; block = block->hh.next) {
        end_life(block->pointer);
        if (block->balance > 0)
            begin_life(block);
    }
    gs_unlock(GS_LOCK_GRAPHS);
}

/* What stays allocated all through a launch. */
static uint64_t live_beside(const struct gs_graph_needs *needs, int device)
{
    gs_lock(GS_LOCK_GRAPHS);
    uint64_t bytes = live_bytes[device];
    for (const struct gs_graph_block *block = needs->blocks; block; block = block->hh.next) {
        const struct gs_graph_block *live = find_live(block->pointer);
        bytes -= live && live->device == device ? live->bytes : 0;
    }
    gs_unlock(GS_LOCK_GRAPHS);
    return bytes;
}

/* Returns what the device's graph memory has reserved. */
static uint64_t refresh(int device)
{
    struct gs_cache_state state = {0};
    struct gs_cache *cache = gs_cache_open(GS_GRAPH_MEMORY, device, NULL);
    if (cache) {
        gs_cache_refresh(cache, &state);
        gs_cache_release(cache);
    }
    return state.reserved;
}

static void refresh_each(const struct gs_graph_needs *needs)
{
    for (int device = 0; device < GS_MAX_DEVICES; device++)
        if (needs->peak[device])
            refresh(device);
}

struct upload {
    void *handle;
    void *stream;
};

static int upload(void *context)
{
    const struct upload *given = context;
    int mode = gs_relax_capture_mode();
    int status = gs_real_cuGraphUpload(gs_driver(), given->handle, given->stream);
    gs_restore_capture_mode(mode);
    return status;
}

/* False if the limit refuses it, or cannot count it. The program's own call meets other failures.
 */
static bool admit(struct gs_allocation *allocation, struct executable *executable, void *stream)
{
    int device = allocation->block.device;
    uint64_t beside = live_beside(&executable->needs, device),
             fit = executable->uploaded_in[device];
    if (fit && !beside && refresh(device) >= fit)
        return true;
    struct gs_cache *cache = gs_cache_open(GS_GRAPH_MEMORY, device, NULL);
    if (!cache)
        return false;
    struct upload given = {executable->handle, stream};
    struct gs_cached_request request = {cache, beside, .allocate = upload, .context = &given};
    if (gs_allocate_cached(allocation, &request) == CUDA_SUCCESS)
        executable->uploaded_in[device] = refresh(device);
    gs_cache_release(cache);
    return allocation->refused_by != GS_REFUSED_BY_LIMIT;
}

static int admit_and_run(struct gs_call *call, struct executable *executable, void *stream,
                         bool launches)
{
    gs_type_cuGraphLaunch *real = gs_real_function(call);
    struct gs_allocation allocation = {0};
    for (int device = 0; device < GS_MAX_DEVICES; device++) {
        if (!executable->needs.peak[device])
            continue;
        allocation = (struct gs_allocation){
            {.bytes = executable->needs.peak[device], .device = device}, .has_device = true};
        if (gs_account_is_limited(device) &&
            !admit(&allocation, executable, gs_explicit_stream(call, stream)))
            return gs_finish_allocation(call, CUDA_ERROR_OUT_OF_MEMORY, &allocation);
    }
    int status = real(executable->handle, stream);
    if (status == CUDA_SUCCESS && launches)
        note_launch(&executable->needs);
    /* Its memory can be trimmed only once the stream has got this far. */
    if (status == CUDA_SUCCESS && gs_settings()->limit.is_set && gs_may_intervene())
        gs_pending_note(gs_explicit_stream(call, stream));
    refresh_each(&executable->needs);
    allocation.refused_by =
        status == CUDA_ERROR_OUT_OF_MEMORY ? GS_REFUSED_BY_DEVICE : GS_REFUSED_BY_NONE;
    return gs_finish_allocation(call, status, &allocation);
}

/* NULL if no limit applies. A graph's other devices, if it has any, go without a turn. */
static struct gs_cache *first_limited_cache(const struct gs_graph_needs *needs)
{
    for (int device = 0; device < GS_MAX_DEVICES; device++)
        if (needs->peak[device] && gs_account_is_limited(device))
            return gs_cache_open(GS_GRAPH_MEMORY, device, NULL);
    return NULL;
}

/* The turn lasts from upload to launch, or two graphs could be admitted into the same memory. */
static int run(struct gs_call *call, void *handle, void *stream, bool launches)
{
    gs_type_cuGraphLaunch *real = gs_real_function(call);
    struct executable *executable = find(handle, false);
    if (!executable || gs_stream_is_capturing(gs_explicit_stream(call, stream)))
        return real(handle, stream);
    struct gs_cache *cache = first_limited_cache(&executable->needs);
    bool has_turn = cache && gs_cache_take_turn(cache);
    int status = admit_and_run(call, executable, stream, launches);
    if (has_turn)
        gs_cache_end_turn(cache);
    if (cache)
        gs_cache_release(cache);
    return status;
}

int gs_hook_cuGraphLaunch(struct gs_call *call, void *handle, void *stream)
{
    return run(call, handle, stream, true);
}

int gs_hook_cuGraphUpload(struct gs_call *call, void *handle, void *stream)
{
    return run(call, handle, stream, false);
}

GS_SAME_HOOK(cuGraphLaunch_ptsz, cuGraphLaunch);
GS_SAME_HOOK(cuGraphUpload_ptsz, cuGraphUpload);

/* False if the host has no memory for it. */
static bool remember(void *handle, void *graph)
{
    discard(find(handle, true));
    struct executable *executable = calloc(1, sizeof *executable);
    if (!executable)
        return false;
    if (!gs_graph_needs_read(&executable->needs, graph)) {
        discard(executable);
        return true;
    }
    executable->handle = handle;
    refresh_each(&executable->needs); /* instantiating can upload */
    return put(executable);
}

/* After a call that was to make *handle of `graph`. One that we forgot could pass the limit. */
static int study(void *const *handle, void *graph, int status)
{
    if (status != CUDA_SUCCESS || !handle || remember(*handle, graph) ||
        !gs_settings()->limit.is_set || !gs_may_intervene())
        return status;
    gs_real_cuGraphExecDestroy(gs_driver(), *handle);
    return CUDA_ERROR_OUT_OF_MEMORY;
}

int gs_hook_cuGraphInstantiate(struct gs_call *call, void **handle, void *graph, void **node,
                               char *log, size_t log_size)
{
    gs_type_cuGraphInstantiate *real = gs_real_function(call);
    return study(handle, graph, real(handle, graph, node, log, log_size));
}

int gs_hook_cuGraphInstantiateWithFlags(struct gs_call *call, void **handle, void *graph,
                                        unsigned long long flags)
{
    return study(handle, graph,
                 gs_real_cuGraphInstantiateWithFlags(call->library, handle, graph, flags));
}

int gs_hook_cuGraphInstantiateWithParams(struct gs_call *call, void **handle, void *graph,
                                         void *params)
{
    gs_type_cuGraphInstantiateWithParams *real = gs_real_function(call);
    return study(handle, graph, real(handle, graph, params));
}

GS_SAME_HOOK(cuGraphInstantiate_v2, cuGraphInstantiate);
GS_SAME_HOOK(cuGraphInstantiateWithParams_ptsz, cuGraphInstantiateWithParams);

/*
 * An update keeps the kinds of the nodes, so a graph with no memory node gains none. It cannot be
 * taken back, so the record is reused: a new one might not be had.
 */
static int updated(void *handle, void *graph, int status)
{
    struct executable *executable = status == CUDA_SUCCESS ? find(handle, false) : NULL;
    if (!executable)
        return status;
    gs_graph_needs_free(&executable->needs);
    gs_graph_needs_read(&executable->needs, graph);
    for (int device = 0; device < GS_MAX_DEVICES; device++)
        executable->uploaded_in[device] = 0;
    return status;
}

int gs_hook_cuGraphExecUpdate(struct gs_call *call, void *handle, void *graph, void **node,
                              int *result)
{
    return updated(handle, graph,
                   gs_real_cuGraphExecUpdate(call->library, handle, graph, node, result));
}

int gs_hook_cuGraphExecUpdate_v2(struct gs_call *call, void *handle, void *graph, void *result)
{
    return updated(handle, graph,
                   gs_real_cuGraphExecUpdate_v2(call->library, handle, graph, result));
}

int gs_hook_cuGraphExecDestroy(struct gs_call *call, void *handle)
{
    struct executable *executable = find(handle, true);
    int status = gs_real_cuGraphExecDestroy(call->library, handle);
    if (executable && status != CUDA_SUCCESS)
        put(executable);
    else
        discard(executable);
    return status;
}
