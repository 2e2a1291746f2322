/*
 * There are two kinds. Plain host memory is the safer, but only newer drivers have it, and it
 * cannot be exported. Memory of a NUMA node is forbidden in some containers, and asking for it has
 * crashed drivers on hosts whose nodes differ in memory.
 */
#include "memory/host_chunks.h"

#include "base/proc.h"
#include "vendor/driver.h"

static const CUmemLocation plain_host = {CU_MEM_LOCATION_TYPE_HOST, .id = 0};

static CUmemLocation node_near(int device)
{
    int node = 0;
    gs_real_cuDeviceGetAttribute(GS_DRIVER, &node, CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID, device);
    return (CUmemLocation){CU_MEM_LOCATION_TYPE_HOST_NUMA,
                           .id = gs_host_node_with_memory(node < 0 ? 0 : node)};
}

static int create_at(unsigned long long *handle, uint64_t bytes, CUmemLocation location,
                     int handle_types)
{
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, handle_types,
                                      .location = location};
    return gs_real_cuMemCreate(GS_DRIVER, handle, bytes, &properties, 0);
}

int gs_create_host_chunk(unsigned long long *handle, uint64_t bytes, int device, int handle_types)
{
    if (handle_types && gs_host_has_one_node() &&
        create_at(handle, bytes, node_near(device), handle_types) == CUDA_SUCCESS)
        return CUDA_SUCCESS;
    int status = create_at(handle, bytes, plain_host, 0);
    if (status == CUDA_SUCCESS || status == CUDA_ERROR_OUT_OF_MEMORY)
        return status;
    if (handle_types && create_at(handle, bytes, node_near(device), handle_types) == CUDA_SUCCESS)
        return CUDA_SUCCESS;
    return create_at(handle, bytes, node_near(device), 0);
}

static bool give_access(uint64_t address, uint64_t bytes, CUmemLocation location)
{
    CUmemAccessDesc access = {location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    return gs_real_cuMemSetAccess(GS_DRIVER, address, bytes, &access, 1) == CUDA_SUCCESS;
}

void gs_let_cpu_reach(uint64_t address, uint64_t bytes, int device)
{
    if (!give_access(address, bytes, plain_host))
        give_access(address, bytes, node_near(device));
}
