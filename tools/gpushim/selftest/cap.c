/* Asks for more than the limit, by one route. A broken cap costs the card only those few blocks. */
#include "checks.h"

enum route {
    LINEAR,
    POOL,
    VIRTUAL
};

static int take(enum route route, unsigned long long *block)
{
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, .id = 0}};
    if (route == LINEAR)
        return TRY(cuMemAlloc_v2, block, SELFTEST_BLOCK);
    if (route == POOL)
        return TRY(cuMemAllocAsync, block, SELFTEST_BLOCK, NULL);
    return TRY(cuMemCreate, block, SELFTEST_BLOCK, &properties, 0);
}

static void give_back(enum route route, unsigned long long block)
{
    if (route == LINEAR) {
        MUST(cuMemFree_v2, block);
    } else if (route == POOL) {
        MUST(cuMemFreeAsync, block, NULL);
        MUST(cuCtxSynchronize);
    } else {
        MUST(cuMemRelease, block);
    }
}

/* Takes blocks until it is refused, gives them all back, and says how much they came to. */
static uint64_t fill(enum route route, bool may_be_refused)
{
    static const char *const calls[] = {"cuMemAlloc", "cuMemAllocAsync", "cuMemCreate"};
    unsigned long long blocks[SELFTEST_BLOCKS];
    int count = 0, status = CUDA_SUCCESS;
    while (count < SELFTEST_BLOCKS && (status = take(route, &blocks[count])) == CUDA_SUCCESS)
        count++;
    if (!may_be_refused || status != CUDA_ERROR_OUT_OF_MEMORY)
        worker_require(calls[route], status);
    for (int i = 0; i < count; i++)
        give_back(route, blocks[i]);
    return count * SELFTEST_BLOCK;
}

static void check_route(struct trial *trial, enum route route)
{
    trial->bytes = fill(route, !trial->is_control);
    if (trial->is_control || trial->bytes > SELFTEST_LIMIT)
        return;
    uint64_t again = fill(route, true);
    if (again != trial->bytes)
        worker_end(ENDED_WRONG, "%s was granted, and %s once that had been freed",
                   SIZE(trial->bytes), SIZE(again));
    size_t available, total;
    MUST(cuMemGetInfo_v2, &available, &total);
    if (total > SELFTEST_LIMIT || available > total)
        worker_end(ENDED_WRONG, "cuMemGetInfo tells of %s free of %s, beyond the limit",
                   SIZE(available), SIZE(total));
}

void selftest_cap_linear(struct trial *trial)
{
    check_route(trial, LINEAR);
}

void selftest_cap_pool(struct trial *trial)
{
    check_route(trial, POOL);
}

void selftest_cap_virtual(struct trial *trial)
{
    check_route(trial, VIRTUAL);
}
