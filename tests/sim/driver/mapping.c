/*
 * Reserved addresses and what is mapped into them. Each reservation has a twin range, where the
 * host sees the mappings side by side as a device does.
 */
#include "physical.h"

#include <sys/mman.h>

struct reservation {
    CUdeviceptr base;
    CUdeviceptr twin;
    size_t bytes;
    struct reservation *prev, *next;
};

static struct reservation *reservations;

static struct reservation *reservation_around(CUdeviceptr address, size_t bytes)
{
    struct reservation *reservation;
    DL_FOREACH(reservations, reservation) {
        size_t offset = address - reservation->base;
        if (offset < reservation->bytes && bytes <= reservation->bytes - offset)
            break;
    }
    return reservation;
}

static bool is_granular(CUdeviceptr address, size_t bytes)
{
    return bytes > 0 && address % BLOCK_BYTES == 0 && bytes % BLOCK_BYTES == 0;
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t bytes, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags)
{
    ENTER();
    REQUIRE_VALUE(address && is_granular(hint, bytes) && flags == 0);
    REQUIRE_VALUE((alignment & (alignment - 1)) == 0);
    CUdeviceptr base = pages_reserve(bytes, alignment > BLOCK_BYTES ? alignment : BLOCK_BYTES);
    REQUIRE(base, CUDA_ERROR_OUT_OF_MEMORY);
    /* The spare block keeps the twins of adjacent reservations apart. */
    CUdeviceptr twin = pages_reserve(bytes + BLOCK_BYTES, BLOCK_BYTES);
    if (!twin) {
        pages_release(base, bytes);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }

    struct reservation *reservation = sim_calloc(1, sizeof *reservation);
    *reservation = (struct reservation){.base = base, .twin = twin, .bytes = bytes};
    DL_APPEND(reservations, reservation);
    *address = base;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes)
{
    ENTER();
    struct reservation *reservation = reservation_around(address, bytes);
    REQUIRE_VALUE(reservation && reservation->bytes == bytes);
    REQUIRE_VALUE(!region_overlapping(address, bytes));
    pages_release(reservation->base, bytes);
    pages_release(reservation->twin, bytes + BLOCK_BYTES);
    DL_DELETE(reservations, reservation);
    free(reservation);
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    ENTER();
    struct physical *physical = physical_of(handle);
    const struct reservation *reservation = reservation_around(address, bytes);
    REQUIRE_VALUE(physical && reservation && is_granular(address, bytes) && flags == 0);
    REQUIRE_VALUE(offset == 0 && bytes <= physical->bytes && !region_overlapping(address, bytes));

    struct region *region = region_add(REGION_MAPPING, address, bytes, physical->place);
    region->reached_by = 0;
    region->view = (char *)(reservation->twin + (address - reservation->base));
    region->borrows_view = true;
    region->poisoned = physical->poisoned;
    region->source = physical;
    physical_map(physical, region->view, bytes);
    physical->mappings++;
    return CUDA_SUCCESS;
}

static struct region *mapping_at(CUdeviceptr address)
{
    return region_at(address, REGION_MAPPING);
}

static bool is_whole_mappings(CUdeviceptr address, size_t bytes)
{
    size_t covered = 0;
    while (covered < bytes && mapping_at(address + covered))
        covered += mapping_at(address + covered)->bytes;
    return bytes > 0 && covered == bytes;
}

static void make_faulting(void *pages, size_t bytes)
{
    if (mmap(pages, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1,
             0) == MAP_FAILED)
        sim_abort("the host cannot unmap %zu bytes: %m", bytes);
}

/* It does not wait, so queued work that still needs the range will fault. */
CUresult cuMemUnmap(CUdeviceptr address, size_t bytes)
{
    ENTER();
    REQUIRE_VALUE(is_whole_mappings(address, bytes));
    for (CUdeviceptr end = address + bytes; address < end;) {
        struct region *region = mapping_at(address);
        struct physical *physical = region->source;
        make_faulting(region->view, region->bytes);
        if (physical->place == HOST)
            make_faulting((void *)address, region->bytes);
        address += region->bytes;
        region_remove(region);
        physical->mappings--;
        physical_free_if_unused(physical);
    }
    return CUDA_SUCCESS;
}

static CUresult set_host_access(struct region *region, CUmemAccess_flags flags)
{
    REQUIRE(region->place == HOST, CUDA_ERROR_NOT_SUPPORTED);
    if (flags == CU_MEM_ACCESS_FLAGS_PROT_NONE) {
        make_faulting((void *)region->base, region->bytes);
        return CUDA_SUCCESS;
    }
    physical_poison_all(region->source);
    physical_map(region->source, (void *)region->base, region->bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t bytes, const CUmemAccessDesc *access,
                        size_t count)
{
    ENTER();
    REQUIRE_VALUE(count > 0 && is_whole_mappings(address, bytes));
    for (CUdeviceptr end = address + bytes; address < end;) {
        struct region *region = mapping_at(address);
        TRY(access_apply(&region->reached_by, access, count));
        for (size_t i = 0; i < count; i++)
            if (access[i].location.type != CU_MEM_LOCATION_TYPE_DEVICE)
                TRY(set_host_access(region, access[i].flags));
        address += region->bytes;
    }
    return CUDA_SUCCESS;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address)
{
    ENTER();
    const struct region *region = region_overlapping((CUdeviceptr)address, 1);
    REQUIRE_VALUE(handle && region && region->kind == REGION_MAPPING);
    struct physical *physical = region->source;
    physical->references++;
    *handle = (CUmemGenericAllocationHandle)physical;
    return CUDA_SUCCESS;
}
