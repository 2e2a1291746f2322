/* cuMemCreate, mappings, and descriptors that share them. */
#include "common/check.h"
#include "gpusim.h"

#include <unistd.h>

#define PIECE (4 * MIB)
#define DESCRIPTOR CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR

static CUresult try_create(CUmemGenericAllocationHandle *handle, size_t bytes,
                           CUmemLocationType type, CUmemAllocationHandleType shared_as)
{
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .requestedHandleTypes = shared_as,
                                      .location = {type, .id = 0}};
    return cuMemCreate(handle, bytes, &properties, 0);
}

static CUmemGenericAllocationHandle create(void)
{
    CUmemGenericAllocationHandle handle;
    OK(try_create(&handle, PIECE, CU_MEM_LOCATION_TYPE_DEVICE, DESCRIPTOR));
    return handle;
}

static CUdeviceptr reserve(size_t pieces)
{
    CUdeviceptr address;
    OK(cuMemAddressReserve(&address, pieces * PIECE, 0, 0, 0));
    return address;
}

static void grant(CUdeviceptr address, CUmemLocationType type)
{
    CUmemAccessDesc access = {{type, .id = 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    OK(cuMemSetAccess(address, PIECE, &access, 1));
}

static CUdeviceptr map(CUdeviceptr address, CUmemGenericAllocationHandle handle)
{
    OK(cuMemMap(address, PIECE, 0, handle, 0));
    grant(address, CU_MEM_LOCATION_TYPE_DEVICE);
    return address;
}

CASE(memory_goes_when_it_is_both_released_and_unmapped)
{
    start();
    CUmemGenericAllocationHandle handle = create(), retained;
    CUdeviceptr address = map(reserve(1), handle);
    OK(cuMemRelease(handle));
    EQUAL(cuMemRelease(handle), CUDA_ERROR_INVALID_VALUE);
    EQUAL(read_word(address), POISON);
    OK(cuMemRetainAllocationHandle(&retained, (void *)(address + 100)));
    EQUAL(retained, handle);
    OK(cuMemUnmap(address, PIECE));
    EQUAL(taken_mib(), 4);
    OK(cuMemRelease(retained));
    EQUAL(taken_mib(), 0);
    OK(cuMemAddressFree(address, PIECE));
}

CASE(mappings_alias_and_adjoin)
{
    start();
    CUmemGenericAllocationHandle handle = create();
    CUdeviceptr first = map(reserve(3), handle), second = map(first + PIECE, handle);
    OK(cuMemsetD32(second - 4, 6, 2));
    EQUAL(read_word(first), 6);
    EQUAL(read_word(second + PIECE - 4), 6);
    HOLDS(faults_on_host(first));
    HOLDS(!gpusim_resolve((void *)first, 2 * PIECE + 1));
    OK(cuMemRelease(handle));
    EQUAL(taken_mib(), 4);
    OK(cuMemUnmap(first, 2 * PIECE));
    EQUAL(taken_mib(), 0);
}

CASE(the_rules_of_mapping_hold)
{
    start();
    CUmemGenericAllocationHandle handle = create(), other;
    CUdeviceptr address = reserve(2);
    EQUAL(try_create(&other, MIB, CU_MEM_LOCATION_TYPE_DEVICE, 0), CUDA_ERROR_INVALID_VALUE);
    EQUAL(try_create(&other, GIB, CU_MEM_LOCATION_TYPE_DEVICE, 0), CUDA_ERROR_OUT_OF_MEMORY);
    EQUAL(cuMemMap(address, 2 * MIB, 2 * MIB, handle, 0), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemMap(address, PIECE, 0, handle, 0));
    HOLDS(!gpusim_resolve((void *)address, 1));
    EQUAL(cuMemMap(address + 2 * MIB, PIECE, 0, handle, 0), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemUnmap(address, 2 * MIB), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemAddressFree(address, 2 * PIECE), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemFree(address), CUDA_ERROR_INVALID_VALUE);
}

CASE(an_unmap_does_not_wait)
{
    start();
    CUdeviceptr address = map(reserve(1), create());
    OK(cuMemsetD32(address, 0, 1));
    OK(cuMemUnmap(address, PIECE));
    EQUAL(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
}

CASE(host_locations_leave_the_card_alone)
{
    start();
    CUmemGenericAllocationHandle handle;
    EQUAL(try_create(&handle, PIECE, CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT, 0),
          CUDA_ERROR_INVALID_VALUE);
    EQUAL(try_create(&handle, PIECE, CU_MEM_LOCATION_TYPE_HOST, DESCRIPTOR),
          CUDA_ERROR_INVALID_VALUE);
    OK(try_create(&handle, PIECE, CU_MEM_LOCATION_TYPE_HOST_NUMA, 0));
    EQUAL(taken_mib(), 0);
    CUdeviceptr address = map(reserve(1), handle);
    HOLDS(faults_on_host(address));
    grant(address, CU_MEM_LOCATION_TYPE_HOST_NUMA);
    EQUAL(*(int *)address, POISON);
    *(int *)address = 3;
    EQUAL(read_word(address), 3);
}

CASE(a_descriptor_and_an_import_keep_memory_alive)
{
    start();
    CUmemGenericAllocationHandle handle = create(), imported;
    CUdeviceptr address = map(reserve(1), handle);
    int descriptor;
    OK(cuMemsetD32(address, 8, 1));
    OK(cuCtxSynchronize());
    OK(cuMemExportToShareableHandle(&descriptor, handle, DESCRIPTOR, 0));
    OK(cuMemUnmap(address, PIECE));
    OK(cuMemRelease(handle));
    EQUAL(taken_mib(), 4);

    OK(cuMemImportFromShareableHandle(&imported, (void *)(intptr_t)descriptor, DESCRIPTOR));
    OK(close(descriptor));
    EQUAL(taken_mib(), 4);
    EQUAL(read_word(map(address, imported)), 8);
    EQUAL(read_word(address + 4), POISON);
    OK(cuMemRelease(imported));
    OK(cuMemUnmap(address, PIECE));
    EQUAL(taken_mib(), 0);
}

static void refuse_fabric_handles(CUresult status)
{
    CUmemGenericAllocationHandle handle;
    start();
    EQUAL(try_create(&handle, PIECE, CU_MEM_LOCATION_TYPE_DEVICE, CU_MEM_HANDLE_TYPE_FABRIC),
          status);
    EQUAL(try_create(&handle, 2 * GIB, CU_MEM_LOCATION_TYPE_DEVICE, CU_MEM_HANDLE_TYPE_FABRIC),
          status);
    EQUAL(taken_mib(), 0);
}

CASE(a_fabric_handle_is_not_permitted_whatever_its_size)
{
    refuse_fabric_handles(CUDA_ERROR_NOT_PERMITTED);
}

CASE(a_fabric_handle_can_be_unsupported_instead)
{
    set("GPUSIM_FABRIC_STATUS", "801");
    refuse_fabric_handles(CUDA_ERROR_NOT_SUPPORTED);
}
