/*
 * A graph gets its memory at upload or launch. A launch cannot be taken back, so under a limit the
 * graph is uploaded first, which can.
 */
#include "base/lock.h"
#include "driver/graph_needs.h"
#include "driver/serve.h"
#include "memory/account.h"
#include "memory/pending.h"
#include "rescue/ladder.h"
#include "settings/settings.h"

struct executable {
    void *handle;
    struct gs_graph_needs needs;
    _Atomic uint64_t uploaded_in[GS_MAX_DEVICES]; /* the graph memory that it was seen to fit */
    UT_hash_handle hh;
};

static struct executable *executables;
static atomic_bool any_takes_memory;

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

/* A block that cannot be entered is only missing from what later launches must leave room for. */
static void note_launch(const struct gs_graph_needs *needs)
{
    for (const struct gs_graph_block *left = needs->blocks; left; left = left->hh.next) {
        gs_blocks_settle(gs_blocks_take(GS_ADDRESSES, left->pointer, 0), true, NULL);
        if (left->balance > 0)
            gs_blocks_add(&(struct gs_block){left->pointer, left->bytes, .route = GS_ROUTE_GRAPH,
                                             .device = left->device},
                          0);
    }
}

/* What earlier launches have left allocated, and stays so all through this one. */
static uint64_t live_beside(const struct gs_graph_needs *needs, int device)
{
    uint64_t bytes = gs_blocks_total(device, GS_ROUTE_GRAPH);
    struct gs_block live;
    for (const struct gs_graph_block *own = needs->blocks; own; own = own->hh.next)
        if (gs_blocks_find(GS_ADDRESSES, own->pointer, &live) && live.handle == own->pointer &&
            live.route == GS_ROUTE_GRAPH && live.device == device)
            bytes = gs_sub_saturating(bytes, live.bytes);
    return bytes;
}

static void refresh_each(const struct gs_graph_needs *needs)
{
    for (int device = 0; device < GS_MAX_DEVICES; device++) {
        struct gs_pool *pool =
            needs->peak[device] ? gs_pool_open(GS_GRAPH_MEMORY, device, NULL) : NULL;
        if (pool) {
            gs_pool_refresh(pool);
            gs_pool_release(pool);
        }
    }
}

static int upload(struct gs_allocation *allocation)
{
    void *const *handle_and_stream = allocation->arguments;
    int mode = gs_relax_capture_mode();
    int status = gs_real_cuGraphUpload(GS_DRIVER, handle_and_stream[0], handle_and_stream[1]);
    gs_restore_capture_mode(mode);
    return status;
}

/* False if the limit refuses it, or cannot count it. The program's own call meets other failures.
 */
static bool admit(struct gs_allocation *allocation, struct executable *executable)
{
    int device = allocation->block.device;
    struct gs_pool *pool = allocation->block.pool = gs_pool_open(GS_GRAPH_MEMORY, device, NULL);
    if (!pool)
        return false;
    allocation->pool_in_use = live_beside(&executable->needs, device);
    uint64_t fit = executable->uploaded_in[device];
    bool is_known_to_fit = fit && !allocation->pool_in_use && gs_pool_refresh(pool).reserved >= fit;
    if (!is_known_to_fit && gs_allocate(allocation) == CUDA_SUCCESS)
        executable->uploaded_in[device] = gs_pool_refresh(pool).reserved;
    gs_pool_release(pool);
    return allocation->refused_by != GS_REFUSED_BY_LIMIT;
}

struct run {
    struct gs_call *call;
    void *handle, *stream;
    bool launches;
    struct executable *executable;   /* NULL if the graph takes no memory that is charged */
    struct gs_allocation allocation; /* of that memory, on the last device that was looked at */
};

static int admit_and_run(struct run *run)
{
    gs_type_cuGraphLaunch *real = gs_real_function(run->call);
    struct executable *executable = run->executable;
    void *stream = gs_explicit_stream(run->call, run->stream);
    void *handle_and_stream[] = {run->handle, stream};
    for (int device = 0; device < GS_MAX_DEVICES; device++) {
        if (!executable->needs.peak[device])
            continue;
        run->allocation = (struct gs_allocation){
            {.route = GS_ROUTE_GRAPH, .bytes = executable->needs.peak[device], .device = device},
            .has_device = true,
            .call_driver = upload,
            .arguments = handle_and_stream};
        bool is_admitted = !gs_account_is_limited(device) || admit(&run->allocation, executable);
        run->allocation.arguments = NULL;
        if (!is_admitted)
            return CUDA_ERROR_OUT_OF_MEMORY;
    }
    int status = real(run->handle, run->stream);
    if (status == CUDA_SUCCESS && run->launches)
        note_launch(&executable->needs);
    /* Its memory can be trimmed only once the stream has got this far. */
    if (status == CUDA_SUCCESS && gs_settings()->limit.is_set && gs_may_intervene())
        gs_pending_note(stream);
    refresh_each(&executable->needs);
    run->allocation.refused_by =
        status == CUDA_ERROR_OUT_OF_MEMORY ? GS_REFUSED_BY_DEVICE : GS_REFUSED_BY_NONE;
    return status;
}

/*
 * The turn at the graph memory lasts from upload to launch, or two graphs could be admitted into
 * the same memory. A graph's other devices, if it has any, go without a turn.
 */
static int try_to_run(void *argument)
{
    struct run *run = argument;
    gs_type_cuGraphLaunch *real = gs_real_function(run->call);
    if (!run->executable)
        return real(run->handle, run->stream);
    struct gs_pool *pool = NULL;
    for (int device = 0; device < GS_MAX_DEVICES && !pool; device++)
        if (run->executable->needs.peak[device] && gs_account_is_limited(device))
            pool = gs_pool_open(GS_GRAPH_MEMORY, device, NULL);
    if (!pool)
        return admit_and_run(run);
    int status = GS_IN_TURN(pool, admit_and_run(run));
    gs_pool_release(pool);
    return status;
}

/* A graph gets all its memory before any of it is queued, so a refused one can be tried again. */
static int run(struct gs_call *call, void *handle, void *stream, bool launches)
{
    struct run run = {call, handle, stream, launches, .executable = find(handle, false)};
    if (run.executable && gs_stream_is_capturing(gs_explicit_stream(call, stream)))
        run.executable = NULL;
    int status = try_to_run(&run);
    if (status == CUDA_ERROR_OUT_OF_MEMORY)
        status = gs_climb_ladder(
            &(struct gs_rescue){call, &run, try_to_run,
                                .device = run.executable ? &run.allocation.block.device : NULL},
            status);
    return run.executable ? gs_finish_allocation(call, &run.allocation, status) : status;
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

static bool read_needs(struct gs_graph_needs *needs, void *graph)
{
    bool has_memory = gs_graph_needs_read(needs, graph);
    if (needs->unknown_location_type)
        gs_warn_of_location(gs_current_call,
                            &(CUmemLocation){.type = needs->unknown_location_type});
    return has_memory;
}

/* False if the host has no memory for it. */
static bool remember(void *handle, void *graph)
{
    discard(find(handle, true));
    struct executable *executable = calloc(1, sizeof *executable);
    if (!executable)
        return false;
    if (!read_needs(&executable->needs, graph)) {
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
    gs_real_cuGraphExecDestroy(GS_DRIVER, *handle);
    return CUDA_ERROR_OUT_OF_MEMORY;
}

/* The arguments of any of the calls that instantiate. */
struct instantiation {
    struct gs_call *call;
    void **handle;
    void *graph;
    void **node;
    char *log;
    size_t log_size;
    unsigned long long flags;
    void *params;
};

static int try_to_instantiate(void *instantiation)
{
    const struct instantiation *i = instantiation;
    gs_type_cuGraphInstantiate *with_log = gs_real_function(i->call);
    gs_type_cuGraphInstantiateWithParams *with_params = gs_real_function(i->call);
    switch (i->call->function) {
    case GS_cuGraphInstantiate:
    case GS_cuGraphInstantiate_v2:
        return with_log(i->handle, i->graph, i->node, i->log, i->log_size);
    case GS_cuGraphInstantiateWithFlags:
        return gs_real_cuGraphInstantiateWithFlags(GS_DRIVER, i->handle, i->graph, i->flags);
    default:
        return with_params(i->handle, i->graph, i->params);
    }
}

/* One that fails makes nothing, and leaves the graph as it was. */
static int instantiate(struct instantiation *i)
{
    return study(i->handle, i->graph,
                 gs_climb_ladder(&(struct gs_rescue){i->call, i, .repeat = try_to_instantiate},
                                 try_to_instantiate(i)));
}

int gs_hook_cuGraphInstantiate(struct gs_call *call, void **handle, void *graph, void **node,
                               char *log, size_t log_size)
{
    return instantiate(
        &(struct instantiation){call, handle, graph, node, log, .log_size = log_size});
}

int gs_hook_cuGraphInstantiateWithFlags(struct gs_call *call, void **handle, void *graph,
                                        unsigned long long flags)
{
    return instantiate(&(struct instantiation){call, handle, graph, .flags = flags});
}

int gs_hook_cuGraphInstantiateWithParams(struct gs_call *call, void **handle, void *graph,
                                         void *params)
{
    return instantiate(&(struct instantiation){call, handle, graph, .params = params});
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
    read_needs(&executable->needs, graph);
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
