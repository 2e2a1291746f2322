/* Memory that both the host and the devices can touch: pinned, registered and managed. */
#include "driver.h"

#include <unistd.h>

static int charged_place(enum region_kind kind, CUcontext context)
{
    return kind == REGION_MANAGED && sim_settings()->managed_is_resident ? context->device : HOST;
}

/* Allocates the pages too, unless `*pointer` brings the caller's own. */
static CUresult add(CUcontext context, enum region_kind kind, void **pointer, size_t bytes)
{
    context = context->owner;
    int payer = charged_place(kind, context);
    size_t charged = round_up(bytes, payer == HOST ? (size_t)getpagesize() : BLOCK_BYTES);
    TRY(capture_refuse_unsafe());
    REQUIRE(capacity_take(payer, charged), CUDA_ERROR_OUT_OF_MEMORY);
    if (kind != REGION_REGISTERED)
        *pointer = pages_poisoned(bytes);

    struct region *region = region_add(kind, (CUdeviceptr)*pointer, bytes,
                                       kind == REGION_MANAGED ? context->device : HOST);
    region->reached_by = ALL_DEVICES;
    region->view = *pointer;
    region->borrows_view = true;
    region->charged = charged;
    region->context = context;
    DL_APPEND(context->regions, region);
    region_trace("alloc", region);
    return CUDA_SUCCESS;
}

void host_free(struct region *region)
{
    region_trace("free", region);
    capacity_give_back(charged_place(region->kind, region->context), region->charged);
    if (region->kind != REGION_REGISTERED)
        pages_release(region->base, region->bytes);
    region_remove(region);
}

CUresult cuMemHostAlloc(void **pointer, size_t bytes, unsigned int flags)
{
    const unsigned known =
        CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED;
    ENTER_CONTEXT(context);
    REQUIRE_VALUE(pointer && !(flags & ~known));
    if (bytes > 0)
        return add(context, REGION_PINNED, pointer, bytes);
    *pointer = NULL;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocHost(void **pointer, size_t bytes)
{
    return cuMemHostAlloc(pointer, bytes, 0);
}

CUresult cuMemFreeHost(void *pointer)
{
    ENTER();
    if (!pointer)
        return CUDA_SUCCESS;
    struct region *region = region_at((CUdeviceptr)pointer, REGION_PINNED);
    REQUIRE_VALUE(region);
    TRY(free_synchronize(region->context));
    host_free(region);
    return CUDA_SUCCESS;
}

CUresult cuMemHostRegister(void *pointer, size_t bytes, unsigned int flags)
{
    ENTER_CONTEXT(context);
    REQUIRE_VALUE(pointer && bytes > 0 && flags <= 0xf);
    const struct region *known = region_overlapping((CUdeviceptr)pointer, bytes);
    REQUIRE_VALUE(!known || known->kind == REGION_REGISTERED);
    REQUIRE(!known, CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    return add(context, REGION_REGISTERED, &pointer, bytes);
}

CUresult cuMemHostUnregister(void *pointer)
{
    ENTER_CONTEXT(context);
    struct region *region = region_at((CUdeviceptr)pointer, REGION_REGISTERED);
    REQUIRE(region, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
    TRY(free_synchronize(region->context));
    host_free(region);
    return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *address, void *pointer, unsigned int flags)
{
    ENTER_CONTEXT(context);
    const struct region *region = region_overlapping((CUdeviceptr)pointer, 1);
    REQUIRE_VALUE(address && flags == 0 && region);
    REQUIRE_VALUE(region->kind == REGION_PINNED || region->kind == REGION_REGISTERED);
    *address = (CUdeviceptr)pointer;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned int flags)
{
    ENTER_CONTEXT(context);
    REQUIRE_VALUE(address && bytes > 0);
    REQUIRE_VALUE(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST);
    void *pointer;
    TRY(add(context, REGION_MANAGED, &pointer, bytes));
    *address = (CUdeviceptr)pointer;
    return CUDA_SUCCESS;
}

/* Advice and prefetches move nothing here, so checking them is all there is to do. */
static CUresult check_hint(CUdeviceptr address, size_t bytes, CUmemLocation location)
{
    const struct region *region = region_overlapping(address, 1);
    REQUIRE_VALUE(region && region->kind == REGION_MANAGED);
    REQUIRE_VALUE(bytes > 0 && region_covers(address, bytes));
    REQUIRE_VALUE(location.type != CU_MEM_LOCATION_TYPE_DEVICE_LOCALITY_DOMAIN);
    int place;
    return location_place(&location, &place);
}

static CUmemLocation location_of(CUdevice device)
{
    if (device == CU_DEVICE_CPU)
        return (CUmemLocation){CU_MEM_LOCATION_TYPE_HOST, .id = 0};
    return (CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, .id = device};
}

CUresult cuMemAdvise_v2(CUdeviceptr address, size_t bytes, CUmem_advise advice,
                        CUmemLocation location)
{
    ENTER_CONTEXT(context);
    REQUIRE_VALUE(advice >= CU_MEM_ADVISE_SET_READ_MOSTLY &&
                  advice <= CU_MEM_ADVISE_UNSET_ACCESSED_BY);
    bool has_location =
        advice == CU_MEM_ADVISE_SET_PREFERRED_LOCATION || advice >= CU_MEM_ADVISE_SET_ACCESSED_BY;
    return check_hint(address, bytes, has_location ? location : location_of(CU_DEVICE_CPU));
}

CUresult cuMemAdvise(CUdeviceptr address, size_t bytes, CUmem_advise advice, CUdevice device)
{
    return cuMemAdvise_v2(address, bytes, advice, location_of(device));
}

CUresult cuMemPrefetchAsync_v2(CUdeviceptr address, size_t bytes, CUmemLocation location,
                               unsigned int flags, CUstream stream)
{
    ENTER_STREAM(stream);
    REQUIRE_VALUE(flags == 0);
    TRY(capture_refuse(stream));
    return check_hint(address, bytes, location);
}

CUresult cuMemPrefetchAsync(CUdeviceptr address, size_t bytes, CUdevice device, CUstream stream)
{
    return cuMemPrefetchAsync_v2(address, bytes, location_of(device), 0, stream);
}
