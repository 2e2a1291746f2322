/* Pools of managed memory, and those of a driver that keeps no statistics. */
#include "charges.h"

enum origin {
    CREATED,
    BY_DEFAULT,
    CURRENT,
    ORIGINS
};

static CUmemoryPool managed_pool(enum origin origin, CUmemLocationType type, int id)
{
    CUmemoryPool pool;
    CUmemPoolProps wanted = {CU_MEM_ALLOCATION_TYPE_MANAGED, .location = {type, .id = id}};
    if (origin == CREATED)
        MUST(cuMemPoolCreate, &pool, &wanted);
    else if (origin == BY_DEFAULT)
        MUST(cuMemGetDefaultMemPool, &pool, &wanted.location, wanted.allocType);
    else
        MUST(cuMemGetMemPool, &pool, &wanted.location, wanted.allocType);
    return pool;
}

/* Takes the whole limit of `device` from the pool, on the current context's stream, and frees it.
 */
static void fill_and_empty(CUmemoryPool pool, int device)
{
    CUdeviceptr first, second, refused;
    MUST(cuMemAllocFromPoolAsync, &first, LIMIT / 2 * MIB, pool, NULL);
    MUST(cuMemAllocFromPoolAsync, &second, LIMIT / 2 * MIB, pool, NULL);
    EXPECT_EQUAL(used_on(device), LIMIT * MIB);
    EXPECT_REFUSED(cuMemAllocFromPoolAsync, &refused, MIB, pool, NULL);
    MUST(cuMemFreeAsync, first, NULL);
    MUST(cuMemFree, second);
    MUST(cuCtxSynchronize);
    EXPECT_EQUAL(used_on(device), 0);
}

void managed_pools(char **arguments)
{
    (void)arguments;
    static const CUmemLocationType preferences[] = {
        CU_MEM_LOCATION_TYPE_DEVICE, CU_MEM_LOCATION_TYPE_HOST, CU_MEM_LOCATION_TYPE_NONE};
    client_start(0);
    for (size_t i = 0; i < COUNT(preferences); i++)
        for (enum origin origin = ORIGINS; origin-- > CREATED;) {
            CUmemoryPool pool = managed_pool(origin, preferences[i], 0);
            EXPECT(origin == CREATED || CUDA(cuMemPoolDestroy)(pool) == CUDA_ERROR_INVALID_VALUE);
            fill_and_empty(pool, 0);
        }

    CUdeviceptr pointer;
    CUmemoryPool caching = managed_pool(BY_DEFAULT, CU_MEM_LOCATION_TYPE_NONE, 0);
    client_keep_cached(caching);
    MUST(cuMemAllocFromPoolAsync, &pointer, LIMIT * MIB, caching, NULL);
    MUST(cuMemFree, pointer);
    EXPECT_USED(LIMIT);
    client_allocate(LIMIT * MIB);
}

/* With two devices. The pools are first seen on device 0, and then used on both. */
void managed_pool_of_no_device(char **arguments)
{
    (void)arguments;
    for (enum origin origin = CREATED; origin < ORIGINS; origin++) {
        client_start(0);
        fill_and_empty(managed_pool(origin, CU_MEM_LOCATION_TYPE_DEVICE, 1), 1);
        CUmemoryPool pool = managed_pool(origin, CU_MEM_LOCATION_TYPE_NONE, 0);
        fill_and_empty(pool, 0);
        client_start(1);
        fill_and_empty(pool, 1);
    }
}

/* With two devices, on the driver of CUDA 11.2. */
void unreadable_pool(char **arguments)
{
    (void)arguments;
    client_start(0);
    CUmemoryPool pool;
    CUdeviceptr pointer;
    MUST(cuDeviceGetDefaultMemPool, &pool, 0);
    EXPECT_EQUAL(
        CUDA(cuMemPoolGetAttribute)(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &(uint64_t){0}),
        CUDA_ERROR_INVALID_VALUE);
    fill_and_empty(pool, 0);
    fill_and_empty(client_create_pool(CU_MEM_LOCATION_TYPE_DEVICE, 1), 1);

    CUstream streams[] = {client_stream(), client_stream()};
    for (int round = 0; round < 4; round++)
        take_and_free(LIMIT, streams[round % 2]);
    MUST(cuCtxSynchronize);

    pool = client_create_pool(CU_MEM_LOCATION_TYPE_DEVICE, 0);
    MUST(cuMemAllocFromPoolAsync, &pointer, 64 * MIB, pool, NULL);
    MUST(cuMemPoolDestroy, pool);
    EXPECT_USED(64);
    MUST(cuMemFree, pointer);
    EXPECT_USED(0);
}
