/* Memory pools: their settings, and how much they keep reserved. */
#include "pool.h"

static CUmemoryPool pools;
static CUmemoryPool growing;

/* Indexed by place - HOST. */
static CUmemoryPool default_pools[MAX_CARDS + 1];
static CUmemoryPool chosen_pools[MAX_CARDS + 1];

static CUmemoryPool pool_new(int place)
{
    CUmemoryPool pool = handle_new(HANDLE_POOL, sizeof *pool);
    pool->place = place;
    pool->reached_by = place == HOST ? 0 : 1U << place;
    pool->max_bytes = SIZE_MAX;
    for (size_t i = 0; i < sizeof pool->reuses / sizeof *pool->reuses; i++)
        pool->reuses[i] = true;
    DL_APPEND(pools, pool);
    return pool;
}

static CUmemoryPool default_pool(int place)
{
    CUmemoryPool *pool = &default_pools[place - HOST];
    if (!*pool) {
        *pool = pool_new(place);
        (*pool)->is_default = true;
    }
    return *pool;
}

CUmemoryPool pool_current(int place)
{
    return chosen_pools[place - HOST] ? chosen_pools[place - HOST] : default_pool(place);
}

bool pool_is_live(CUmemoryPool pool)
{
    return handle_is(pool, HANDLE_POOL) && !pool->is_destroyed;
}

bool pool_grow(CUmemoryPool pool, size_t needed)
{
    if (needed <= pool->reserved)
        return true;
    size_t target = round_up(needed, POOL_STEP_BYTES);
    if (target > pool->max_bytes)
        target = pool->max_bytes;

    growing = pool;
    bool has_grown = needed <= target && capacity_take(pool->place, target - pool->reserved);
    growing = NULL;
    if (!has_grown)
        return false;
    pool->reserved = target;
    if (target > pool->reserved_high)
        pool->reserved_high = target;
    return true;
}

static void trim(CUmemoryPool pool, size_t keep)
{
    size_t busy = pool->used + pool->held;
    size_t target = round_up(keep > busy ? keep : busy, POOL_STEP_BYTES);
    if (target >= pool->reserved)
        return;
    capacity_give_back(pool->place, pool->reserved - target);
    pool->reserved = target;
}

void pools_release_excess(void)
{
    CUmemoryPool pool;
    DL_FOREACH(pools, pool) {
        if (pool->reserved > pool->threshold)
            trim(pool, pool->threshold / POOL_STEP_BYTES * POOL_STEP_BYTES);
    }
}

void pools_yield(int place)
{
    CUmemoryPool pool;
    DL_FOREACH(pools, pool) {
        if (pool->place == place && pool != growing)
            trim(pool, 0);
    }
}

void pool_retire_if_unused(CUmemoryPool pool)
{
    if (!pool->is_destroyed || pool->regions)
        return;
    trim(pool, 0);
    DL_DELETE(pools, pool);
    handle_delete(pool);
}

static CUresult place_of(const CUmemLocation *location, CUmemAllocationType type, int *place)
{
    REQUIRE(type != CU_MEM_ALLOCATION_TYPE_MANAGED, CUDA_ERROR_NOT_SUPPORTED);
    REQUIRE_VALUE(location && type == CU_MEM_ALLOCATION_TYPE_PINNED);
    return location_place(location, place);
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    ENTER();
    REQUIRE_VALUE(pool && properties);
    int place;
    TRY(place_of(&properties->location, properties->allocType, &place));
    *pool = pool_new(place);
    if (properties->maxSize)
        (*pool)->max_bytes = round_up(properties->maxSize, BLOCK_BYTES);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolDestroy(CUmemoryPool pool)
{
    ENTER();
    REQUIRE_VALUE(pool_is_live(pool) && !pool->is_default);
    if (chosen_pools[pool->place - HOST] == pool)
        chosen_pools[pool->place - HOST] = NULL;
    pool->is_destroyed = true;
    pool_retire_if_unused(pool);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t keep)
{
    ENTER();
    REQUIRE_VALUE(pool_is_live(pool));
    TRY(capture_refuse_unsafe());
    trim(pool, keep);
    return CUDA_SUCCESS;
}

static bool is_reuse_policy(CUmemPool_attribute attribute)
{
    return attribute >= CU_MEMPOOL_ATTR_REUSE_FOLLOW_EVENT_DEPENDENCIES &&
           attribute <= CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    ENTER();
    REQUIRE_VALUE(pool_is_live(pool) && value);
    TRY(capture_refuse_unsafe());
    if (is_reuse_policy(attribute)) {
        *(int *)value = pool->reuses[attribute];
        return CUDA_SUCCESS;
    }
    const cuuint64_t sizes[] = {
        [CU_MEMPOOL_ATTR_RELEASE_THRESHOLD] = pool->threshold,
        [CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT] = pool->reserved,
        [CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH] = pool->reserved_high,
        [CU_MEMPOOL_ATTR_USED_MEM_CURRENT] = pool->used,
        [CU_MEMPOOL_ATTR_USED_MEM_HIGH] = pool->used_high,
    };
    REQUIRE_VALUE(attribute > 0 && attribute < sizeof sizes / sizeof *sizes);
    *(cuuint64_t *)value = sizes[attribute];
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    ENTER();
    REQUIRE_VALUE(pool_is_live(pool) && value);
    TRY(capture_refuse_unsafe());
    if (is_reuse_policy(attribute))
        pool->reuses[attribute] = *(int *)value != 0;
    else if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        pool->threshold = *(cuuint64_t *)value;
    else if (attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH && *(cuuint64_t *)value == 0)
        pool->reserved_high = pool->reserved;
    else if (attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH && *(cuuint64_t *)value == 0)
        pool->used_high = pool->used;
    else
        return CUDA_ERROR_INVALID_VALUE;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc *access, size_t count)
{
    ENTER();
    REQUIRE_VALUE(pool_is_live(pool));
    TRY(access_apply(&pool->reached_by, access, count));
    struct region *region;
    DL_FOREACH(pool->regions, region)
        region->reached_by = pool->reached_by;
    return CUDA_SUCCESS;
}

CUresult cuMemGetDefaultMemPool(CUmemoryPool *pool, CUmemLocation *location,
                                CUmemAllocationType type)
{
    ENTER();
    int place;
    REQUIRE_VALUE(pool);
    TRY(place_of(location, type, &place));
    *pool = default_pool(place);
    return CUDA_SUCCESS;
}

CUresult cuMemGetMemPool(CUmemoryPool *pool, CUmemLocation *location, CUmemAllocationType type)
{
    ENTER();
    TRY(cuMemGetDefaultMemPool(pool, location, type));
    *pool = pool_current((*pool)->place);
    return CUDA_SUCCESS;
}

CUresult cuMemSetMemPool(CUmemLocation *location, CUmemAllocationType type, CUmemoryPool pool)
{
    ENTER();
    int place;
    TRY(place_of(location, type, &place));
    REQUIRE_VALUE(pool_is_live(pool) && pool->place == place);
    chosen_pools[place - HOST] = pool;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device)
{
    CUmemLocation location = {CU_MEM_LOCATION_TYPE_DEVICE, device};
    return cuMemGetDefaultMemPool(pool, &location, CU_MEM_ALLOCATION_TYPE_PINNED);
}

CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice device)
{
    CUmemLocation location = {CU_MEM_LOCATION_TYPE_DEVICE, device};
    return cuMemGetMemPool(pool, &location, CU_MEM_ALLOCATION_TYPE_PINNED);
}

CUresult cuDeviceSetMemPool(CUdevice device, CUmemoryPool pool)
{
    CUmemLocation location = {CU_MEM_LOCATION_TYPE_DEVICE, device};
    return cuMemSetMemPool(&location, CU_MEM_ALLOCATION_TYPE_PINNED, pool);
}
