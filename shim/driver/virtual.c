/* Virtual memory management. No context owns it, and its properties name the device. */
#include "budget/account.h"
#include "budget/physical.h"
#include "driver/finish.h"
#include "vendor/driver.h"

static bool is_whole_granules(const CUmemAllocationProp *properties, size_t bytes)
{
    size_t granule = 0;
    int status = gs_real_cuMemGetAllocationGranularity(gs_driver(), &granule, properties,
                                                       CU_MEM_ALLOC_GRANULARITY_MINIMUM);
    return status == CUDA_SUCCESS ? !granule || bytes % granule == 0
                                  : status != CUDA_ERROR_INVALID_VALUE;
}

static int create(struct gs_allocation *allocation, unsigned long long *handle, size_t bytes,
                  const CUmemAllocationProp *properties, unsigned long long flags)
{
    bool looks_right =
        handle && !flags && properties->type == CU_MEM_ALLOCATION_TYPE_PINNED &&
        (!gs_account_is_limited(allocation->block.device) || is_whole_granules(properties, bytes));
    if (looks_right && !gs_allocation_reserve(allocation))
        return CUDA_ERROR_OUT_OF_MEMORY;
    int status = gs_real_cuMemCreate(gs_driver(), handle, bytes, properties, flags);
    allocation->block.handle = status == CUDA_SUCCESS && handle ? *handle : 0;
    if (status == CUDA_SUCCESS && !gs_allocation_reserve(allocation)) {
        gs_real_cuMemRelease(gs_driver(), allocation->block.handle);
        status = CUDA_ERROR_OUT_OF_MEMORY;
    }
    if (gs_allocation_conclude(allocation, status) == CUDA_SUCCESS)
        gs_physical_enter(&allocation->block);
    return status;
}

int gs_hook_cuMemCreate(struct gs_call *call, unsigned long long *handle, size_t bytes,
                        const void *properties, unsigned long long flags)
{
    const CUmemLocation *location =
        properties ? &((const CUmemAllocationProp *)properties)->location : NULL;
    struct gs_allocation allocation = {.block.bytes = bytes};
    allocation.has_device =
        location && location->type == CU_MEM_LOCATION_TYPE_DEVICE && gs_is_device(location->id);
    allocation.block.device = allocation.has_device ? location->id : 0;
    int status = allocation.has_device
                     ? create(&allocation, handle, bytes, properties, flags)
                     : gs_real_cuMemCreate(call->library, handle, bytes, properties, flags);
    return gs_finish_allocation(call, status, &allocation);
}

int gs_hook_cuMemRelease(struct gs_call *call, unsigned long long handle)
{
    struct gs_physical *physical = gs_physical_take(handle);
    int status = gs_real_cuMemRelease(call->library, handle);
    gs_physical_settle(physical, status == CUDA_SUCCESS);
    return status;
}

int gs_hook_cuMemRetainAllocationHandle(struct gs_call *call, unsigned long long *handle,
                                        void *address)
{
    int status = gs_real_cuMemRetainAllocationHandle(call->library, handle, address);
    if (status == CUDA_SUCCESS && handle)
        gs_physical_retain(*handle, (uintptr_t)address);
    return status;
}

int gs_hook_cuMemMap(struct gs_call *call, CUdeviceptr address, size_t bytes, size_t offset,
                     unsigned long long handle, unsigned long long flags)
{
    struct gs_mapping *mapping = gs_mapping_new(address, bytes, handle);
    int status = gs_real_cuMemMap(call->library, address, bytes, offset, handle, flags);
    gs_mappings_settle(mapping, status == CUDA_SUCCESS);
    return status;
}

int gs_hook_cuMemUnmap(struct gs_call *call, CUdeviceptr address, size_t bytes)
{
    struct gs_mapping *list = gs_mappings_take(address, bytes);
    int status = gs_real_cuMemUnmap(call->library, address, bytes);
    gs_mappings_settle(list, status != CUDA_SUCCESS);
    return status;
}
