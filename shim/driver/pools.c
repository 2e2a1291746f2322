/* Stream-ordered allocation, and the pools that serve it. */
#include "driver/serve.h"
#include "memory/pending.h"
#include "memory/spill_frees.h"
#include "record/usage.h"
#include "rescue/unspill.h"
#include "settings/settings.h"

struct request {
    struct gs_call *call;
    CUdeviceptr *pointer;
    size_t bytes;
    void *pool; /* the one that the call names, if it names one */
    bool names_pool;
    void *stream;
};

static int call_driver(struct gs_allocation *allocation)
{
    const struct request *r = allocation->arguments;
    gs_type_cuMemAllocAsync *plain = gs_real_function(r->call);
    gs_type_cuMemAllocFromPoolAsync *from_pool = gs_real_function(r->call);
    int status = r->names_pool ? from_pool(r->pointer, r->bytes, r->pool, r->stream)
                               : plain(r->pointer, r->bytes, r->stream);
    allocation->block.handle = status == CUDA_SUCCESS && r->pointer ? *r->pointer : 0;
    return status;
}

static bool is_default_pool(const void *handle, int device)
{
    void *found = NULL;
    return gs_real_cuDeviceGetDefaultMemPool(GS_DRIVER, &found, device) == CUDA_SUCCESS &&
           found == handle;
}

/* NULL for a pool on the host, and for a handle that is none. */
static struct gs_pool *pool_of(const void *handle, int likely_device)
{
    if (is_default_pool(handle, likely_device))
        return gs_pool_open(GS_DEFAULT_POOL, likely_device, NULL);
    struct gs_pool *pool = gs_pool_find(handle);
    for (int device = pool ? -1 : gs_device_count() - 1; device >= 0; device--)
        if (is_default_pool(handle, device))
            return gs_pool_open(GS_DEFAULT_POOL, device, NULL);
    return pool;
}

/*
 * Finds the device that pays, and takes a reference to the pool that is charged. Where the driver
 * will not say what a pool holds, or where, its blocks are charged one by one.
 */
static bool find_owner(const struct request *r, void *stream, struct gs_block *block)
{
    void *handle = r->pool;
    if (!gs_context_device(gs_stream_context(stream), &block->device))
        return false;
    if (!r->names_pool)
        gs_real_cuDeviceGetMemPool(GS_DRIVER, &handle, block->device);
    struct gs_pool *pool = pool_of(handle, block->device);
    if (!pool)
        return !r->names_pool;
    block->device = gs_pool_device(pool, block->device);
    if (gs_pool_is_readable(pool))
        block->pool = pool;
    else
        gs_pool_release(pool);
    return true;
}

/* Under capture the call only makes a node, whose memory is taken when the graph is launched. */
static int allocate(struct request *r)
{
    struct gs_allocation allocation = {{.route = GS_ROUTE_POOL, .bytes = r->bytes},
                                       .call_driver = call_driver,
                                       .arguments = r,
                                       .stream = gs_explicit_stream(r->call, r->stream)};
    struct gs_block *block = &allocation.block;
    allocation.has_device = r->pointer && r->bytes && !gs_stream_is_capturing(allocation.stream) &&
                            find_owner(r, allocation.stream, block);
    struct gs_pool *pool = block->pool;
    allocation.can_spill = pool && gs_pool_is_plain(pool);
    gs_finish_late_frees(0);
    int status = gs_serve_allocation(r->call, &allocation);
    if (pool && (!block->serial || block->spilled))
        gs_pool_release(pool); /* else the block's entry keeps the reference */
    if (r->pointer && (block->spilled || (status != CUDA_SUCCESS && allocation.was_undone)))
        *r->pointer = status == CUDA_SUCCESS ? block->handle : 0;
    return status;
}

int gs_hook_cuMemAllocAsync(struct gs_call *call, CUdeviceptr *pointer, size_t bytes, void *stream)
{
    return allocate(&(struct request){call, pointer, bytes, .stream = stream});
}

int gs_hook_cuMemAllocFromPoolAsync(struct gs_call *call, CUdeviceptr *pointer, size_t bytes,
                                    void *pool, void *stream)
{
    return allocate(&(struct request){call, pointer, bytes, pool, true, stream});
}

GS_SAME_HOOK(cuMemAllocAsync_ptsz, cuMemAllocAsync);
GS_SAME_HOOK(cuMemAllocFromPoolAsync_ptsz, cuMemAllocFromPoolAsync);

/*
 * A managed pool counts wherever it prefers to be, as managed memory does. False if the host
 * has no memory to remember it by, so that it would escape a limit.
 */
static bool remember(struct gs_call *call, void *handle, const CUmemLocation *location, int type,
                     int handle_types)
{
    int device = gs_location_device(location);
    bool names_device = device >= 0;
    if (!names_device && type == CU_MEM_ALLOCATION_TYPE_MANAGED)
        device = 0;
    if (!gs_is_device(device)) {
        gs_warn_of_location(call, location);
        return true;
    }
    struct gs_pool *pool = gs_pool_open(GS_CREATED_POOL, device, handle);
    if (!pool)
        return !gs_settings()->limit.is_set || !gs_may_intervene();
    if (!names_device && gs_device_count() > 1)
        gs_pool_unset_device(pool);
    if (type == CU_MEM_ALLOCATION_TYPE_MANAGED || handle_types)
        gs_pool_set_special(pool);
    gs_pool_release(pool);
    return true;
}

int gs_hook_cuMemPoolCreate(struct gs_call *call, void **pool, const void *properties)
{
    const CUmemPoolProps *given = properties;
    int status = gs_real_cuMemPoolCreate(call->library, pool, properties);
    if (status != CUDA_SUCCESS ||
        remember(call, *pool, &given->location, given->allocType, given->handleTypes))
        return status;
    gs_real_cuMemPoolDestroy(call->library, *pool);
    return CUDA_ERROR_OUT_OF_MEMORY;
}

/*
 * A locality domain has a default pool of its own. On a card with one domain that is the device's,
 * which pool_of knows already. cuMemSetMemPool needs no hook, since its pool has passed through
 * one.
 */
int gs_hook_cuMemGetDefaultMemPool(struct gs_call *call, void **pool, void *location, int type)
{
    gs_type_cuMemGetDefaultMemPool *real = gs_real_function(call);
    int status = real(pool, location, type);
    if (status != CUDA_SUCCESS || !location)
        return status;
    int device = gs_location_device(location);
    bool is_known = gs_is_device(device) && is_default_pool(*pool, device);
    return is_known || remember(call, *pool, location, type, 0) ? status : CUDA_ERROR_OUT_OF_MEMORY;
}

GS_SAME_HOOK(cuMemGetMemPool, cuMemGetDefaultMemPool);

int gs_hook_cuMemPoolDestroy(struct gs_call *call, void *handle)
{
    struct gs_pool *pool = gs_pool_find(handle);
    if (!pool)
        return gs_real_cuMemPoolDestroy(call->library, handle);
    int status = gs_pool_destroy(pool);
    gs_pool_release(pool);
    return status;
}

/* At the calls below a pool may give memory back, and the group must hear of it at once. */
static int refreshed(int status)
{
    gs_pools_refresh(GS_EVERY_DEVICE);
    return status;
}

int gs_hook_cuMemPoolTrimTo(struct gs_call *call, void *pool, size_t keep)
{
    return refreshed(gs_real_cuMemPoolTrimTo(call->library, pool, keep));
}

int gs_hook_cuDeviceGraphMemTrim(struct gs_call *call, int device)
{
    return refreshed(gs_real_cuDeviceGraphMemTrim(call->library, device));
}

static int waited(int status)
{
    gs_finish_late_frees(0);
    gs_usage_note_wait();
    if (status == CUDA_SUCCESS && gs_spill_is_watched())
        gs_unspill_after_wait();
    return refreshed(status);
}

int gs_hook_cuCtxSynchronize(struct gs_call *call)
{
    int status = gs_real_cuCtxSynchronize(call->library);
    if (status == CUDA_SUCCESS)
        gs_finish_all_late_frees();
    return waited(status);
}

int gs_hook_cuCtxSynchronize_v2(struct gs_call *call, void *context)
{
    int status = gs_real_cuCtxSynchronize_v2(call->library, context);
    if (status == CUDA_SUCCESS && (!context || context == gs_current_context()))
        gs_finish_all_late_frees();
    return waited(status);
}

int gs_hook_cuStreamSynchronize(struct gs_call *call, void *handle)
{
    gs_type_cuStreamSynchronize *real = gs_real_function(call);
    return waited(real(handle));
}

GS_SAME_HOOK(cuStreamSynchronize_ptsz, cuStreamSynchronize);
GS_SAME_HOOK(cuEventSynchronize, cuStreamSynchronize);
