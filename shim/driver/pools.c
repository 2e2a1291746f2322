/* Stream-ordered allocation, and the pools that serve it. */
#include "driver/finish.h"
#include "memory/cached.h"
#include "memory/pending.h"
#include "settings/settings.h"
#include "vendor/driver.h"

struct request {
    struct gs_call *call;
    CUdeviceptr *pointer;
    size_t bytes;
    void *pool; /* the one that the call names, if it names one */
    bool names_pool;
    void *stream;
};

static int forward(void *context)
{
    const struct request *r = context;
    gs_type_cuMemAllocAsync *plain = gs_real_function(r->call);
    gs_type_cuMemAllocFromPoolAsync *from_pool = gs_real_function(r->call);
    return r->names_pool ? from_pool(r->pointer, r->bytes, r->pool, r->stream)
                         : plain(r->pointer, r->bytes, r->stream);
}

static void undo(void *context)
{
    const struct request *r = context;
    gs_real_cuMemFreeAsync(gs_driver(), *r->pointer, gs_explicit_stream(r->call, r->stream));
    gs_pending_note(gs_explicit_stream(r->call, r->stream));
    *r->pointer = 0;
}

static bool is_default_pool(const void *pool, int device)
{
    void *found = NULL;
    return gs_real_cuDeviceGetDefaultMemPool(gs_driver(), &found, device) == CUDA_SUCCESS &&
           found == pool;
}

/* NULL for a pool on the host, and for a handle that is none. */
static struct gs_cache *cache_of(const void *pool, int likely_device, bool *is_created)
{
    struct gs_cache *cache = gs_cache_find(pool);
    *is_created = cache != NULL;
    if (cache)
        return cache;
    if (is_default_pool(pool, likely_device))
        return gs_cache_open(GS_DEFAULT_POOL, likely_device, NULL);
    for (int device = gs_device_count() - 1; device >= 0; device--)
        if (is_default_pool(pool, device))
            return gs_cache_open(GS_DEFAULT_POOL, device, NULL);
    return NULL;
}

static int allocate_block(const void *context, struct gs_block *block)
{
    const struct request *r = context;
    int status = forward((void *)r);
    block->handle = status == CUDA_SUCCESS ? *r->pointer : 0;
    return status;
}

/* Where the driver will not say what a pool holds, or where, its allocations are each counted. */
static int allocate_singly(struct gs_allocation *allocation, struct request *r, int device)
{
    static const struct gs_route_calls calls = {allocate_block, gs_real_free_linear};
    allocation->block.device = device;
    allocation->has_device = true;
    return gs_allocate(allocation, &calls, r, true);
}

static int allocate_on(struct gs_allocation *allocation, struct request *r, int device)
{
    void *pool = r->pool;
    if (!r->names_pool)
        gs_real_cuDeviceGetMemPool(gs_driver(), &pool, device);
    bool is_created;
    struct gs_cache *cache = cache_of(pool, device, &is_created);
    if (!cache)
        return r->names_pool ? forward(r) : allocate_singly(allocation, r, device);
    if (!gs_cache_is_readable(cache)) {
        device = gs_cache_roams(cache) ? device : gs_cache_device(cache);
        gs_cache_release(cache);
        return allocate_singly(allocation, r, device);
    }

    void *stream = gs_explicit_stream(r->call, r->stream);
    int status = gs_allocate_cached(
        allocation, &(struct gs_cached_request){cache, 0, stream, forward, undo, r});
    if (status == CUDA_SUCCESS && is_created) {
        if (gs_ledger_enter(&(struct gs_block){*r->pointer, .kind = GS_BLOCK_POINTER, .pool = cache,
                                               .device = gs_cache_device(cache)}))
            return status;
        undo(r);
        status = CUDA_ERROR_OUT_OF_MEMORY;
    }
    gs_cache_release(cache);
    return status;
}

/* Under capture the call only makes a node, whose memory is taken when the graph is launched. */
static int allocate_on_device(struct gs_allocation *allocation, const void *request)
{
    struct request *r = (struct request *)request;
    void *stream = gs_explicit_stream(r->call, r->stream);
    int device;
    bool takes_memory = r->pointer && r->bytes && !gs_stream_is_capturing(stream) &&
                        gs_context_device(gs_stream_context(stream), &device);
    return takes_memory ? allocate_on(allocation, r, device) : forward(r);
}

static int allocate(const struct request *r)
{
    struct gs_allocation allocation = {.block = {.kind = GS_BLOCK_POINTER, .bytes = r->bytes}};
    return gs_serve_allocation(r->call, &allocation,
                               &(struct gs_second_chance){allocate_on_device, NULL, r});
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
static bool remember(void *pool, const CUmemLocation *location, int type)
{
    bool names_device = location->type == CU_MEM_LOCATION_TYPE_DEVICE;
    int device = names_device ? location->id : 0;
    if ((!names_device && type != CU_MEM_ALLOCATION_TYPE_MANAGED) || !gs_is_device(device))
        return true;
    struct gs_cache *cache = gs_cache_open(GS_CREATED_POOL, device, pool);
    if (!cache)
        return !gs_settings()->limit.is_set || !gs_may_intervene();
    if (!names_device && gs_device_count() > 1)
        gs_cache_let_roam(cache);
    gs_cache_release(cache);
    return true;
}

int gs_hook_cuMemPoolCreate(struct gs_call *call, void **pool, const void *properties)
{
    const CUmemPoolProps *given = properties;
    int status = gs_real_cuMemPoolCreate(call->library, pool, properties);
    if (status != CUDA_SUCCESS || remember(*pool, &given->location, given->allocType))
        return status;
    gs_real_cuMemPoolDestroy(call->library, *pool);
    return CUDA_ERROR_OUT_OF_MEMORY;
}

int gs_hook_cuMemGetDefaultMemPool(struct gs_call *call, void **pool, void *location, int type)
{
    gs_type_cuMemGetDefaultMemPool *real = gs_real_function(call);
    int status = real(pool, location, type);
    if (status == CUDA_SUCCESS && location && type == CU_MEM_ALLOCATION_TYPE_MANAGED &&
        !remember(*pool, location, type))
        return CUDA_ERROR_OUT_OF_MEMORY;
    return status;
}

GS_SAME_HOOK(cuMemGetMemPool, cuMemGetDefaultMemPool);

int gs_hook_cuMemPoolDestroy(struct gs_call *call, void *pool)
{
    struct gs_cache *cache = gs_cache_find(pool);
    if (!cache)
        return gs_real_cuMemPoolDestroy(call->library, pool);
    int status = gs_cache_destroy_pool(cache);
    gs_cache_release(cache);
    return status;
}
