#include "budget/cached.h"

#include "budget/account.h"
#include "settings/values.h"
#include "vendor/driver.h"

static bool is_far_over_limit(int device)
{
    struct gs_usage usage = gs_account_usage(device);
    return gs_less(gs_sum(usage.own, usage.others), gs_account_limit(device)) >= GS_CACHE_STEP;
}

static int refuse(struct gs_allocation *allocation)
{
    allocation->refused_by = GS_REFUSED_BY_LIMIT;
    return CUDA_ERROR_OUT_OF_MEMORY;
}

/* The unused part may be in pieces, or busy. Then the cache grows by more than was reserved. */
static int allocate_and_check(struct gs_allocation *allocation,
                              const struct gs_cached_request *request, uint64_t reserved_before,
                              uint64_t paid)
{
    const struct gs_block *block = &allocation->block;
    struct gs_cache_state after;
    int status = request->allocate(request->context);
    gs_cache_refresh(request->cache, paid, &after);
    if (status != CUDA_SUCCESS || after.reserved <= reserved_before + paid ||
        !is_far_over_limit(block->device))
        return status;
    if (request->undo)
        request->undo(request->context);
    gs_caches_relieve(block->device, 0, GS_WAIT_AND_TRIM);
    return refuse(allocation);
}

static int try_once(struct gs_allocation *allocation, const struct gs_cached_request *request,
                    bool doubts_unused)
{
    uint64_t bytes = allocation->block.bytes;
    int device = allocation->block.device;
    allocation->refused_by = GS_REFUSED_BY_NONE;
    struct gs_cache_state before;
    gs_cache_refresh(request->cache, 0, &before);
    uint64_t unused = doubts_unused && bytes > gs_account_last_room(device)
                          ? 0
                          : gs_less(before.reserved, before.used + request->also_used);

    uint64_t cached = gs_cache_promise(request->cache, unused, bytes);
    int status =
        gs_account_reserve(device, bytes, cached)
            ? allocate_and_check(allocation, request, before.reserved, gs_less(bytes, cached))
            : refuse(allocation);
    gs_cache_end_promise(request->cache, gs_min(bytes, cached));
    return status;
}

static int allocate_under_limit(struct gs_allocation *allocation,
                                const struct gs_cached_request *request)
{
    const struct gs_block *block = &allocation->block;
    int status = try_once(allocation, request, request->may_be_pending);
    for (int effort = 0; allocation->refused_by && effort < GS_RELIEF_EFFORTS; effort++) {
        gs_caches_relieve(block->device, block->bytes, effort);
        status = try_once(allocation, request, request->may_be_pending && effort == GS_TRIM);
    }
    return status;
}

int gs_allocate_cached(struct gs_allocation *allocation, const struct gs_cached_request *request)
{
    allocation->block.device = gs_cache_device(request->cache);
    allocation->has_device = true;
    int status;
    if (gs_account_is_limited(allocation->block.device)) {
        status = allocate_under_limit(allocation, request);
    } else {
        status = request->allocate(request->context);
        gs_cache_refresh(request->cache, 0, &(struct gs_cache_state){0});
    }
    if (status == CUDA_ERROR_OUT_OF_MEMORY && !allocation->refused_by)
        allocation->refused_by = GS_REFUSED_BY_DEVICE;
    return status;
}
