#include "memory/cached.h"

#include "base/numbers.h"
#include "memory/account.h"
#include "memory/pending.h"
#include "vendor/driver.h"

static bool is_far_over_limit(int device)
{
    struct gs_usage usage = gs_account_usage(device);
    return gs_sub_saturating(gs_add_saturating(usage.own, usage.others),
                             gs_account_limit(device)) >= GS_CACHE_STEP;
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
    struct gs_cache_state after;
    gs_cache_prepay(request->cache, paid);
    int status = request->allocate(request->context);
    gs_cache_refresh(request->cache, &after);
    gs_cache_settle(request->cache, paid);
    if (status != CUDA_SUCCESS || after.reserved <= reserved_before + paid ||
        !is_far_over_limit(allocation->block.device))
        return status;
    if (request->undo)
        request->undo(request->context);
    gs_caches_relieve(allocation->block.device, 0, GS_WAIT_AND_TRIM);
    return refuse(allocation);
}

/* Near the limit the pool must not grow, as it would if its unused part were another stream's. */
static bool may_be_busy(const struct gs_block *block, const struct gs_cached_request *request)
{
    return request->stream && block->bytes > gs_account_last_room(block->device) &&
           gs_pending_on_other_streams(block->device, request->stream);
}

static int try_once(struct gs_allocation *allocation, const struct gs_cached_request *request,
                    bool is_last)
{
    const struct gs_block *block = &allocation->block;
    allocation->refused_by = GS_REFUSED_BY_NONE;
    bool has_turn = gs_cache_take_turn(request->cache);
    bool doubts_unused = !is_last && may_be_busy(block, request);
    struct gs_cache_state before;
    gs_cache_refresh(request->cache, &before);
    uint64_t unused =
        doubts_unused ? 0 : gs_sub_saturating(before.reserved, before.used + request->also_used);
    int status = gs_account_reserve(block->device, block->bytes, unused)
                     ? allocate_and_check(allocation, request, before.reserved,
                                          gs_sub_saturating(block->bytes, unused))
                     : refuse(allocation);
    if (has_turn)
        gs_cache_end_turn(request->cache);
    return status;
}

static int allocate_under_limit(struct gs_allocation *allocation,
                                const struct gs_cached_request *request)
{
    const struct gs_block *block = &allocation->block;
    int status = try_once(allocation, request, false);
    for (int effort = 0; allocation->refused_by && effort < GS_RELIEF_EFFORTS; effort++) {
        gs_caches_relieve(block->device, block->bytes, effort);
        status = try_once(allocation, request, effort == GS_WAIT_AND_TRIM);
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
        gs_cache_refresh(request->cache, &(struct gs_cache_state){0});
    }
    if (status == CUDA_ERROR_OUT_OF_MEMORY && !allocation->refused_by)
        allocation->refused_by = GS_REFUSED_BY_DEVICE;
    return status;
}
