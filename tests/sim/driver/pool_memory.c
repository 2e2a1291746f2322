/*
 * Stream-ordered allocation. Until its stream gets that far, freed memory stays valid for earlier
 * work, cannot be trimmed, and serves only later requests of the same stream.
 */
#include "pool.h"

struct pending_free {
    /* Not a pointer: the region can go first, with its context or after being handed out again. */
    CUdeviceptr base;
    unsigned long long id;
    bool is_reused;
    struct mark mark;
    /* It is on its pool's list while it holds any bytes. */
    size_t held;
    struct pending_free *prev, *next;
};

static struct region *region_of(const struct pending_free *pending)
{
    struct region *region = region_overlapping(pending->base, 1);
    return region && region->id == pending->id ? region : NULL;
}

static void let_go(CUmemoryPool pool, struct pending_free *pending, size_t bytes)
{
    pool->held -= bytes;
    pending->held -= bytes;
    if (bytes > 0 && pending->held == 0)
        DL_DELETE(pool->pending, pending);
}

/* Counts, and if asked also takes, up to `wanted` bytes of what this stream has freed. */
static size_t own_freed_bytes(CUmemoryPool pool, CUstream stream, size_t wanted, bool takes)
{
    size_t found = 0;
    struct pending_free *pending, *next;
    DL_FOREACH_SAFE(pool->pending, pending, next) {
        if (found == wanted)
            break;
        if (pending->mark.stream != stream)
            continue;
        size_t part = pending->held < wanted - found ? pending->held : wanted - found;
        found += part;
        if (takes)
            let_go(pool, pending, part);
    }
    return found;
}

static struct region *reuse_whole(CUmemoryPool pool, CUstream stream, size_t bytes)
{
    struct pending_free *pending;
    DL_FOREACH(pool->pending, pending) {
        if (pending->mark.stream != stream || pending->held != round_up(bytes, STEP_BYTES))
            continue;
        struct region *region = region_of(pending);
        if (region && region->bytes == bytes) {
            let_go(pool, pending, pending->held);
            pending->is_reused = true;
            region->is_freed = false;
            return region;
        }
    }
    return NULL;
}

static bool make_room(CUmemoryPool pool, CUstream stream, size_t size)
{
    size_t missing = size - own_freed_bytes(pool, stream, size, false);
    if (missing > SIZE_MAX / 2 || !pool_grow(pool, pool->used + pool->held + missing))
        return false;
    own_freed_bytes(pool, stream, size, true);
    return true;
}

/* As a last resort, a pool may make a request wait for the frees of other streams. */
static bool await_frees(CUmemoryPool pool)
{
    if (!pool->pending || !pool->reuses[CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES])
        return false;
    while (pool->pending)
        queue_run_until(pool->pending->mark);
    return true;
}

static struct region *carve(CUmemoryPool pool, CUstream stream, size_t bytes)
{
    size_t size = round_up(bytes, STEP_BYTES);
    if (!make_room(pool, stream, size) && !(await_frees(pool) && make_room(pool, stream, size)))
        return NULL;
    char *on_host = pool->place == HOST || pool->is_managed ? pages_poisoned(bytes) : NULL;
    CUdeviceptr base = on_host ? (CUdeviceptr)on_host : pages_reserve(bytes, STEP_BYTES);
    if (!base)
        return NULL;

    struct region *region = region_add(REGION_POOL, base, bytes, pool->place);
    region->view = on_host;
    region->borrows_view = on_host;
    region->reached_by = pool->reached_by;
    region->charged = size;
    region->source = pool;
    DL_APPEND(pool->regions, region);
    return region;
}

static CUresult capture_allocation(CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
                                   CUstream stream)
{
    CUDA_MEM_ALLOC_NODE_PARAMS params = {.bytesize = bytes};
    params.poolProps.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    params.poolProps.location = (CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, .id = pool->place};
    REQUIRE(pool->place != HOST && !pool->is_managed, CUDA_ERROR_NOT_SUPPORTED);
    struct node node;
    TRY(graph_allocation_node(&node, &params));
    graph_append(capture_next_node(stream), node);
    *address = params.dptr;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
                                 CUstream stream)
{
    ENTER_STREAM(stream);
    REQUIRE_VALUE(address && pool_is_live(pool));
    TRY(capture_admit(stream));
    if (bytes == 0) {
        *address = 0;
        return CUDA_SUCCESS;
    }
    if (stream->capture)
        return capture_allocation(address, bytes, pool, stream);

    struct region *region = reuse_whole(pool, stream, bytes);
    if (!region)
        region = carve(pool, stream, bytes);
    REQUIRE(region, CUDA_ERROR_OUT_OF_MEMORY);
    pool->used += region->charged;
    if (pool->used > pool->used_high)
        pool->used_high = pool->used;
    region_trace("alloc", region);
    *address = region->base;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t bytes, CUstream stream)
{
    ENTER_STREAM(stream);
    return cuMemAllocFromPoolAsync(address, bytes, pool_current(stream->context->device), stream);
}

static void disown(struct region *region)
{
    CUmemoryPool pool = region->source;
    pool->used -= region->charged;
    region_trace("free", region);
}

static void discard(struct region *region)
{
    CUmemoryPool pool = region->source;
    DL_DELETE(pool->regions, region);
    pages_release(region->base, region->bytes);
    region_remove(region);
    pool_retire_if_unused(pool);
}

void pool_free_now(struct region *region)
{
    disown(region);
    discard(region);
}

/* A `release` and not a `run`, so that it also happens in a context that has died. */
static void complete_free(void *work)
{
    struct pending_free *pending = work;
    struct region *region = region_of(pending);
    if (region && region->kind == REGION_LINEAR) {
        linear_free(region);
    } else if (region && pending->is_reused) {
        region_forget_contents(region);
    } else if (region) {
        let_go(region->source, pending, pending->held);
        discard(region);
    }
    free(pending);
}

static void queue_free(struct region *region, CUstream stream)
{
    struct pending_free *pending = sim_calloc(1, sizeof *pending);
    pending->base = region->base;
    pending->id = region->id;
    region->is_freed = true;
    queue_push(stream, work_new(NULL, complete_free, pending));
    pending->mark = (struct mark){stream, stream->last_serial};
    if (region->kind != REGION_POOL)
        return;

    CUmemoryPool pool = region->source;
    disown(region);
    pending->held = region->charged;
    pool->held += pending->held;
    DL_PREPEND(pool->pending, pending);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
    ENTER_STREAM(stream);
    TRY(capture_admit(stream));
    if (!address)
        return CUDA_SUCCESS;
    struct region *region = region_overlapping(address, 1);
    REQUIRE_VALUE(region && region->base == address && !region->is_freed);
    if (region->kind == REGION_GRAPH)
        return graph_memory_free(region, stream);
    REQUIRE_VALUE(!stream->capture);
    REQUIRE_VALUE(region->kind == REGION_POOL || region->kind == REGION_LINEAR);
    queue_free(region, stream);
    return CUDA_SUCCESS;
}
