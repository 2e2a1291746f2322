/* Virtual memory management. No context owns it, and its properties name the device. */
#include "base/figures.h"
#include "driver/finish.h"
#include "memory/account.h"
#include "memory/physical.h"
#include "record/record.h"
#include "rescue/spill.h"
#include "settings/settings.h"
#include "vendor/driver.h"

/* 0 if the driver will not say. */
static size_t granule_of(const CUmemAllocationProp *properties, int *status)
{
    size_t granule = 0;
    *status = gs_real_cuMemGetAllocationGranularity(gs_driver(), &granule, properties,
                                                    CU_MEM_ALLOC_GRANULARITY_MINIMUM);
    return *status == CUDA_SUCCESS ? granule : 0;
}

static bool is_whole_granules(const CUmemAllocationProp *properties, size_t bytes)
{
    int status;
    size_t granule = granule_of(properties, &status);
    return granule ? bytes % granule == 0 : status != CUDA_ERROR_INVALID_VALUE;
}

struct request {
    unsigned long long *handle;
    const CUmemAllocationProp *properties;
    unsigned long long flags;
};

static bool has_valid_arguments(const struct request *r)
{
    return r->handle && !r->flags && r->properties->type == CU_MEM_ALLOCATION_TYPE_PINNED;
}

static bool looks_right(const struct request *r, const struct gs_block *block)
{
    return has_valid_arguments(r) && (!gs_account_is_limited(block->device) ||
                                      is_whole_granules(r->properties, block->bytes));
}

static int create(struct gs_allocation *allocation, const struct request *r)
{
    struct gs_block *block = &allocation->block;
    if (looks_right(r, block) && !gs_allocation_reserve(allocation))
        return CUDA_ERROR_OUT_OF_MEMORY;
    int status = gs_real_cuMemCreate(gs_driver(), r->handle, block->bytes, r->properties, r->flags);
    block->handle = status == CUDA_SUCCESS && r->handle ? *r->handle : 0;
    if (status == CUDA_SUCCESS && !gs_allocation_reserve(allocation)) {
        gs_real_cuMemRelease(gs_driver(), block->handle);
        status = CUDA_ERROR_OUT_OF_MEMORY;
    }
    if (gs_allocation_conclude(allocation, status) != CUDA_SUCCESS || gs_physical_enter(block))
        return status;
    gs_real_cuMemRelease(gs_driver(), block->handle);
    return gs_allocation_abandon(allocation);
}

/*
 * PyTorch's first request asks for a fabric handle, and it takes any answer but an error about that
 * handle to mean that they work. So before such a request is refused or spilled, the driver judges
 * the handle's type on one granule. Returns its error, or else that memory is lacking.
 */
static int judge_fabric_handle(const struct request *r, int device)
{
    static atomic_bool is_accepted[GS_MAX_DEVICES];
    if (is_accepted[device])
        return CUDA_ERROR_OUT_OF_MEMORY;
    int status;
    size_t granule = granule_of(r->properties, &status);
    unsigned long long handle = 0;
    status = gs_real_cuMemCreate(gs_driver(), &handle, granule ? granule : GS_PAGE_BYTES,
                                 r->properties, 0);
    if (status != CUDA_SUCCESS)
        return status;
    gs_real_cuMemRelease(gs_driver(), handle);
    is_accepted[device] = true;
    return CUDA_ERROR_OUT_OF_MEMORY;
}

static int create_on_device(struct gs_allocation *allocation, const void *request)
{
    const struct request *r = request;
    int status = create(allocation, r);
    if (status == CUDA_ERROR_OUT_OF_MEMORY && gs_may_intervene() &&
        r->properties->requestedHandleTypes & CU_MEM_HANDLE_TYPE_FABRIC)
        status = judge_fabric_handle(r, allocation->block.device);
    if (status != CUDA_ERROR_OUT_OF_MEMORY)
        allocation->refused_by = GS_REFUSED_BY_NONE;
    /* Where the size and arguments are right, XLA and NCCL go on with plainer properties. */
    if (status == CUDA_ERROR_INVALID_VALUE && has_valid_arguments(r) &&
        is_whole_granules(r->properties, allocation->block.bytes))
        allocation->outlook = GS_IS_A_PROBE;
    return status;
}

static int create_on_host(struct gs_block *block, const void *request)
{
    const struct request *r = request;
    int status = r->handle ? gs_spill_physical(block, r->properties) : CUDA_ERROR_INVALID_VALUE;
    if (status == CUDA_SUCCESS)
        *r->handle = block->handle;
    return status;
}

int gs_hook_cuMemCreate(struct gs_call *call, unsigned long long *handle, size_t bytes,
                        const void *properties, unsigned long long flags)
{
    struct request r = {handle, properties, flags};
    struct gs_allocation allocation = {.block.bytes = bytes};
    if (!properties || r.properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE ||
        !gs_is_device(r.properties->location.id)) {
        int status = gs_real_cuMemCreate(call->library, handle, bytes, properties, flags);
        /* NCCL tries host memory at its start, which a container may forbid with any status. */
        if (status != CUDA_ERROR_OUT_OF_MEMORY && properties &&
            r.properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE && has_valid_arguments(&r))
            allocation.outlook = GS_IS_A_PROBE;
        return gs_record_pinning(call, status, &allocation);
    }
    allocation.has_device = true;
    allocation.block.device = r.properties->location.id;
    return gs_serve_allocation(call, &allocation,
                               &(struct gs_second_chance){create_on_device, create_on_host, &r});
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
    if (!mapping)
        return CUDA_ERROR_OUT_OF_MEMORY;
    int status = gs_real_cuMemMap(call->library, address, bytes, offset, handle, flags);
    if (status == CUDA_SUCCESS && !gs_mapping_enter(mapping)) {
        gs_real_cuMemUnmap(call->library, address, bytes);
        status = CUDA_ERROR_OUT_OF_MEMORY;
    }
    if (status != CUDA_SUCCESS)
        gs_mappings_settle(mapping, false);
    return status;
}

int gs_hook_cuMemUnmap(struct gs_call *call, CUdeviceptr address, size_t bytes)
{
    struct gs_mapping *list = gs_mappings_take(address, bytes);
    int status = gs_real_cuMemUnmap(call->library, address, bytes);
    gs_mappings_settle(list, status != CUDA_SUCCESS);
    return status;
}
