/* Memory pools: their settings, and how much they keep reserved. */
#include "pool.h"

static CUmemoryPool pools;
static CUmemoryPool growing;

/* A location and a type of memory, which together have a default pool and a current one. */
struct home {
    int place;
    bool is_managed;
    CUmemoryPool by_default, chosen;
};

/* For managed memory that prefers no place. */
#define ANYWHERE (HOST - 1)
/* For a location that is no locality domain, or is a card's only one. */
#define WHOLE (-1)

static struct home *home_at(int place, int domain, bool is_managed)
{
    static struct home homes[2][MAX_CARDS - ANYWHERE][MAX_DOMAINS - WHOLE];
    struct home *home = &homes[is_managed][place - ANYWHERE][domain - WHOLE];
    home->place = place;
    home->is_managed = is_managed;
    return home;
}

static CUmemoryPool pool_new(struct home *home)
{
    CUmemoryPool pool = handle_new(HANDLE_POOL, sizeof *pool);
    bool is_on_card =
        home->place >= 0 && (!home->is_managed || sim_settings()->managed_is_resident);
    pool->home = home;
    pool->is_managed = home->is_managed;
    pool->place = is_on_card ? home->place : HOST;
    pool->reached_by = home->is_managed ? ALL_DEVICES : is_on_card ? 1U << home->place : 0;
    pool->max_bytes = SIZE_MAX;
    for (size_t i = 0; i < sizeof pool->reuses / sizeof *pool->reuses; i++)
        pool->reuses[i] = true;
    DL_APPEND(pools, pool);
    return pool;
}

static CUmemoryPool default_pool(struct home *home)
{
    if (!home->by_default)
        home->by_default = pool_new(home);
    return home->by_default;
}

static CUmemoryPool current_pool(struct home *home)
{
    return home->chosen ? home->chosen : default_pool(home);
}

CUmemoryPool pool_current(CUdevice device)
{
    return current_pool(home_at(device, WHOLE, false));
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

static CUresult find_home(const CUmemLocation *location, CUmemAllocationType type,
                          struct home **home)
{
    bool is_managed =
        type == CU_MEM_ALLOCATION_TYPE_MANAGED && sim_settings()->driver_version >= 13000;
    REQUIRE_VALUE(location && (is_managed || type == CU_MEM_ALLOCATION_TYPE_PINNED));
    int place = ANYWHERE;
    if (!is_managed || location->type != CU_MEM_LOCATION_TYPE_NONE)
        TRY(location_place(location, &place));
    bool is_domain = location->type == CU_MEM_LOCATION_TYPE_DEVICE_LOCALITY_DOMAIN;
    REQUIRE_VALUE(!is_domain || !is_managed);
    bool is_part = is_domain && sim_settings()->locality_domains > 1;
    *home = home_at(place, is_part ? location->localized.localityDomainId : WHOLE, is_managed);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    ENTER();
    REQUIRE_VALUE(pool && properties);
    struct home *home;
    TRY(find_home(&properties->location, properties->allocType, &home));
    REQUIRE_VALUE(!home->is_managed || (!properties->maxSize && !properties->handleTypes));
    *pool = pool_new(home);
    if (properties->maxSize)
        (*pool)->max_bytes = round_up(properties->maxSize, BLOCK_BYTES);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolDestroy(CUmemoryPool pool)
{
    ENTER();
    REQUIRE_VALUE(pool_is_live(pool) && pool != pool->home->by_default);
    if (pool->home->chosen == pool)
        pool->home->chosen = NULL;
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
    /* Pools came with CUDA 11.2, and their statistics with 11.3. */
    REQUIRE_VALUE(attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD ||
                  sim_settings()->driver_version >= 11030);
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
    struct home *home;
    REQUIRE_VALUE(pool);
    TRY(find_home(location, type, &home));
    *pool = default_pool(home);
    return CUDA_SUCCESS;
}

CUresult cuMemGetMemPool(CUmemoryPool *pool, CUmemLocation *location, CUmemAllocationType type)
{
    ENTER();
    TRY(cuMemGetDefaultMemPool(pool, location, type));
    *pool = current_pool((*pool)->home);
    return CUDA_SUCCESS;
}

CUresult cuMemSetMemPool(CUmemLocation *location, CUmemAllocationType type, CUmemoryPool pool)
{
    ENTER();
    struct home *home;
    TRY(find_home(location, type, &home));
    REQUIRE_VALUE(pool_is_live(pool) && pool->home == home);
    home->chosen = pool;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device)
{
    CUmemLocation location = {CU_MEM_LOCATION_TYPE_DEVICE, .id = device};
    return cuMemGetDefaultMemPool(pool, &location, CU_MEM_ALLOCATION_TYPE_PINNED);
}

CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice device)
{
    CUmemLocation location = {CU_MEM_LOCATION_TYPE_DEVICE, .id = device};
    return cuMemGetMemPool(pool, &location, CU_MEM_ALLOCATION_TYPE_PINNED);
}

CUresult cuDeviceSetMemPool(CUdevice device, CUmemoryPool pool)
{
    CUmemLocation location = {CU_MEM_LOCATION_TYPE_DEVICE, .id = device};
    return cuMemSetMemPool(&location, CU_MEM_ALLOCATION_TYPE_PINNED, pool);
}
