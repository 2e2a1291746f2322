/* Asks for more than the limit, by one route. A broken cap costs the card only those few blocks. */
#include "worker.h"

struct route {
    const char *call;
    int (*take)(unsigned long long *block);
    void (*give)(unsigned long long block);
};

static int take_linear(unsigned long long *block)
{
    return TRY(cuMemAlloc_v2, block, SELFTEST_BLOCK);
}

static void give_linear(unsigned long long block)
{
    MUST(cuMemFree_v2, block);
}

static int take_from_pool(unsigned long long *block)
{
    return TRY(cuMemAllocAsync, block, SELFTEST_BLOCK, NULL);
}

static void give_to_pool(unsigned long long block)
{
    MUST(cuMemFreeAsync, block, NULL);
    MUST(cuCtxSynchronize);
}

static int take_virtual(unsigned long long *block)
{
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    return TRY(cuMemCreate, block, SELFTEST_BLOCK, &properties, 0);
}

static void give_virtual(unsigned long long block)
{
    MUST(cuMemRelease, block);
}

/* Gives back all that it was granted, and says how much that was. */
static uint64_t fill(const struct route *route, bool may_be_refused)
{
    unsigned long long blocks[SELFTEST_BLOCKS];
    int count = 0, status = CUDA_SUCCESS;
    while (count < SELFTEST_BLOCKS && (status = route->take(&blocks[count])) == CUDA_SUCCESS)
        count++;
    if (!may_be_refused || status != CUDA_ERROR_OUT_OF_MEMORY)
        worker_require(route->call, status);
    for (int i = 0; i < count; i++)
        route->give(blocks[i]);
    return count * SELFTEST_BLOCK;
}

static void check_route(struct trial *trial, const struct route *route)
{
    trial->bytes = fill(route, !trial->is_control);
    if (trial->is_control || trial->bytes > SELFTEST_LIMIT)
        return;
    uint64_t again = fill(route, true);
    if (again != trial->bytes)
        worker_end(ENDED_WRONG, "%s was granted, and %s once that had been freed",
                   gs_readable_size(trial->bytes).text, gs_readable_size(again).text);
    size_t available, total;
    MUST(cuMemGetInfo_v2, &available, &total);
    if (total > SELFTEST_LIMIT || available > total)
        worker_end(ENDED_WRONG, "cuMemGetInfo tells of %s free of %s, beyond the limit",
                   gs_readable_size(available).text, gs_readable_size(total).text);
}

void selftest_cap_linear(struct trial *trial)
{
    check_route(trial, &(struct route){"cuMemAlloc", take_linear, give_linear});
}

void selftest_cap_pool(struct trial *trial)
{
    check_route(trial, &(struct route){"cuMemAllocAsync", take_from_pool, give_to_pool});
}

void selftest_cap_virtual(struct trial *trial)
{
    check_route(trial, &(struct route){"cuMemCreate", take_virtual, give_virtual});
}
