/* Virtual memory management. No context owns it, and a location in its properties names the device.
 */
#include "base/figures.h"
#include "driver/serve.h"
#include "memory/account.h"
#include "memory/host_chunks.h"
#include "rescue/ladder.h"
#include "settings/settings.h"

void gs_warn_of_location(struct gs_call *call, const CUmemLocation *location)
{
    static atomic_flag said = ATOMIC_FLAG_INIT;
    if (gs_location_device(location) != GS_UNKNOWN_LOCATION || !gs_settings()->limit.is_set)
        return;
    struct gs_text why = GS_TEXT(128);
    gs_text_add(&why, "location type %d is unknown to this gpushim, so its memory may go uncounted",
                location->type);
    gs_record_notice(call, "unknown_location", why.data, &(struct gs_details){0});
    if (gs_may_intervene() && !atomic_flag_test_and_set(&said))
        gs_say(GS_QUIET, "THE LIMIT MAY NOT HOLD: %s", why.data);
}

/* 0 if the driver will not say. */
static size_t granule_of(const CUmemAllocationProp *properties, int *status)
{
    size_t granule = 0;
    *status = gs_real_cuMemGetAllocationGranularity(GS_DRIVER, &granule, properties,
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

static int call_driver(struct gs_allocation *allocation)
{
    const struct request *r = allocation->arguments;
    struct gs_block *block = &allocation->block;
    int status = gs_real_cuMemCreate(GS_DRIVER, r->handle, block->bytes, r->properties, r->flags);
    block->handle = status == CUDA_SUCCESS && r->handle ? *r->handle : 0;
    /* Where the size and arguments are right, XLA and NCCL go on with plainer properties. */
    if (status == CUDA_ERROR_INVALID_VALUE && has_valid_arguments(r) &&
        is_whole_granules(r->properties, block->bytes))
        allocation->outlook = GS_IS_A_PROBE;
    return status;
}

/*
 * PyTorch's first request asks for a fabric handle, and it takes any answer but an error about that
 * handle to mean that they work. So before such a request is refused or spilled, the driver judges
 * the handle's type on one granule. Returns its error, or else that memory is lacking.
 */
static int judge_fabric_handle(struct gs_allocation *allocation)
{
    static atomic_bool is_accepted[GS_MAX_DEVICES];
    const struct request *r = allocation->arguments;
    if (is_accepted[allocation->block.device] || !gs_may_intervene() ||
        !(allocation->handle_types & CU_MEM_HANDLE_TYPE_FABRIC))
        return CUDA_ERROR_OUT_OF_MEMORY;
    int status;
    size_t granule = granule_of(r->properties, &status);
    unsigned long long handle = 0;
    status = gs_real_cuMemCreate(GS_DRIVER, &handle, granule ? granule : GS_PAGE_BYTES,
                                 r->properties, 0);
    if (status == CUDA_ERROR_INVALID_VALUE)
        allocation->outlook = GS_IS_A_PROBE;
    if (status != CUDA_SUCCESS)
        return status;
    gs_real_cuMemRelease(GS_DRIVER, handle);
    is_accepted[allocation->block.device] = true;
    return CUDA_ERROR_OUT_OF_MEMORY;
}

int gs_hook_cuMemCreate(struct gs_call *call, unsigned long long *handle, size_t bytes,
                        const void *properties, unsigned long long flags)
{
    struct request r = {handle, properties, flags};
    struct gs_allocation allocation = {.block = {.route = GS_ROUTE_PHYSICAL, .bytes = bytes},
                                       .call_driver = call_driver,
                                       .arguments = &r,
                                       .find_other_error = judge_fabric_handle,
                                       .can_spill = handle};
    int device = properties ? gs_location_device(&r.properties->location) : -1;
    if (!properties || !gs_is_device(device)) {
        int status = gs_real_cuMemCreate(call->library, handle, bytes, properties, flags);
        if (status == CUDA_SUCCESS && properties)
            gs_warn_of_location(call, &r.properties->location);
        /* NCCL tries host memory at its start, which a container may forbid with any status. */
        if (status != CUDA_ERROR_OUT_OF_MEMORY &&
            (device == GS_ON_HOST || device == GS_UNKNOWN_LOCATION) && has_valid_arguments(&r))
            allocation.outlook = GS_IS_A_PROBE;
        return gs_record_pinning(call, status, &allocation);
    }
    allocation.has_device = true;
    allocation.block.device = device;
    allocation.handle_types = r.properties->requestedHandleTypes;
    allocation.looks_wrong =
        !has_valid_arguments(&r) ||
        (gs_account_is_limited(allocation.block.device) && !is_whole_granules(r.properties, bytes));
    int status = gs_serve_allocation(call, &allocation);
    if (handle && (allocation.block.spilled || allocation.was_undone))
        *handle = status == CUDA_SUCCESS ? allocation.block.handle : 0;
    return status;
}

int gs_hook_cuMemRelease(struct gs_call *call, unsigned long long handle)
{
    struct gs_block *block = gs_blocks_take(GS_PHYSICAL_HANDLES, handle, 0);
    return GS_FREE(block, gs_real_cuMemRelease(call->library, handle));
}

int gs_hook_cuMemRetainAllocationHandle(struct gs_call *call, unsigned long long *handle,
                                        void *address)
{
    int status = gs_real_cuMemRetainAllocationHandle(call->library, handle, address);
    if (status == CUDA_SUCCESS && handle)
        gs_blocks_retain(*handle, (uintptr_t)address);
    return status;
}

/* Only a mapping of the device's own memory, or of its spill, holds anything that is charged. */
int gs_hook_cuMemMap(struct gs_call *call, CUdeviceptr address, size_t bytes, size_t offset,
                     unsigned long long handle, unsigned long long flags)
{
    struct gs_block mapping = gs_block_for_mapping(address, bytes, handle);
    int status = GS_GUARDED(gs_block_abandon, &mapping,
                            gs_real_cuMemMap(call->library, address, bytes, offset, handle, flags));
    if (status == CUDA_SUCCESS && mapping.physical && !gs_blocks_add(&mapping, 0)) {
        gs_block_free(&mapping, NULL);
        status = CUDA_ERROR_OUT_OF_MEMORY;
    }
    if (status != CUDA_SUCCESS)
        gs_block_refund(&mapping, NULL);
    return status;
}

int gs_hook_cuMemUnmap(struct gs_call *call, CUdeviceptr address, size_t bytes)
{
    struct gs_block *mappings = gs_blocks_take_mappings(address, bytes);
    return GS_FREE(mappings, gs_real_cuMemUnmap(call->library, address, bytes));
}

struct grant {
    CUdeviceptr address;
    size_t bytes;
    const void *access;
    size_t count;
};

static int set_access(void *grant)
{
    const struct grant *g = grant;
    return gs_real_cuMemSetAccess(GS_DRIVER, g->address, g->bytes, g->access, g->count);
}

/* It takes the card's memory for page tables, and setting the same access twice changes nothing. */
int gs_hook_cuMemSetAccess(struct gs_call *call, CUdeviceptr address, size_t bytes,
                           const void *access, size_t count)
{
    struct grant grant = {address, bytes, access, count};
    int status = gs_climb_ladder(&(struct gs_rescue){call, &grant, .repeat = set_access},
                                 set_access(&grant));
    struct gs_block mapping;
    for (CUdeviceptr at = address;
         status == CUDA_SUCCESS && gs_account_most_spilled() && at - address < bytes &&
         gs_blocks_find(GS_MAPPINGS, at, &mapping);
         at = mapping.handle + mapping.bytes)
        if (mapping.spilled)
            gs_let_cpu_reach(mapping.handle, mapping.bytes, mapping.device);
    return status;
}
