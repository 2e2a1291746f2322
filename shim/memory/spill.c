/*
 * Pinned host memory that a device can reach, in place of the device's own. It is not managed
 * memory, which a prefetch could move to the card and past the limit.
 */
#include "base/proc.h"
#include "memory/account.h"
#include "memory/allocation.h"
#include "vendor/driver.h"

static int spill_linear(struct gs_block *block)
{
    CUdeviceptr pointer = 0;
    block->route = GS_ROUTE_SPILLED;
    int status = gs_real_cuMemHostAlloc(GS_DRIVER, &block->host, block->bytes,
                                        CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
    if (status != CUDA_SUCCESS)
        return status;
    status = gs_real_cuMemHostGetDevicePointer_v2(GS_DRIVER, &pointer, block->host, 0);
    block->handle = pointer;
    if (status != CUDA_SUCCESS)
        gs_real_cuMemFreeHost(GS_DRIVER, block->host);
    return status;
}

static int create_at(struct gs_block *block, CUmemLocation location, int handle_types)
{
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, handle_types,
                                      .location = location};
    unsigned long long handle = 0;
    int status = gs_real_cuMemCreate(GS_DRIVER, &handle, block->bytes, &properties, 0);
    block->handle = handle;
    return status;
}

/* The handle types that were asked for are kept if they can be, since the caller may export it. */
static int spill_physical(struct gs_block *block, int handle_types)
{
    int node = 0;
    gs_real_cuDeviceGetAttribute(GS_DRIVER, &node, CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID, block->device);
    CUmemLocation nearest = {CU_MEM_LOCATION_TYPE_HOST_NUMA, .id = node < 0 ? 0 : node};
    int status = create_at(block, nearest, handle_types);
    if (status != CUDA_SUCCESS && handle_types)
        status = create_at(block, nearest, 0);
    if (status != CUDA_SUCCESS)
        status = create_at(block, (CUmemLocation){CU_MEM_LOCATION_TYPE_HOST, .id = 0}, 0);
    return status;
}

const char *gs_allocate_on_host(struct gs_allocation *allocation, uint64_t most_spilled)
{
    struct gs_block block = allocation->block;
    block.charged = 0;
    block.spilled = block.bytes;
    if (gs_device_is_integrated(block.device))
        return "an integrated GPU's memory is the host's, so there is nowhere else to spill it to";
    /* Pinned memory cannot be swapped out, so taking too much would get some process killed. */
    if (block.bytes > gs_host_memory_available())
        return "the host has too little memory available to spill it";
    if (!gs_account_reserve_spill(block.device, block.spilled, most_spilled))
        return "spilling it would pass the bound that `spill` sets";

    int status = GS_GUARDED(gs_block_abandon, &block,
                            block.route == GS_ROUTE_PHYSICAL
                                ? spill_physical(&block, allocation->handle_types)
                                : spill_linear(&block));
    if (status == CUDA_SUCCESS && gs_blocks_add(&block, 0)) {
        gs_account_confirm_spill();
        allocation->block = block;
        return NULL;
    }
    if (status == CUDA_SUCCESS)
        gs_block_free(&block, NULL);
    gs_block_refund(&block, NULL);
    return "the driver gave no host memory to spill it to";
}
