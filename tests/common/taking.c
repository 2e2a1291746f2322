#include "taking.h"

int client_device(void)
{
    CUdevice device;
    MUST(cuCtxGetDevice, &device);
    return device;
}

CUmemAllocationProp client_physical_properties(CUmemLocationType type, int id)
{
    return (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {type, .id = id}};
}

CUdeviceptr client_map(CUmemGenericAllocationHandle handle, size_t bytes)
{
    CUdeviceptr address;
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, .id = client_device()},
                              CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    MUST(cuMemAddressReserve, &address, bytes, 0, 0, 0);
    MUST(cuMemMap, address, bytes, 0, handle, 0);
    MUST(cuMemSetAccess, address, bytes, &access, 1);
    return address;
}

CUmemoryPool client_create_pool(CUmemLocationType type, int id)
{
    CUmemoryPool pool;
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {type, .id = id}};
    MUST(cuMemPoolCreate, &pool, &properties);
    return pool;
}

void client_keep_cached(CUmemoryPool pool)
{
    MUST(cuMemPoolSetAttribute, pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(uint64_t){UINT64_MAX});
}

CUstream client_stream(void)
{
    CUstream stream;
    MUST(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    return stream;
}

CUgreenCtx client_green_context(int device)
{
    CUdevResource whole;
    CUdevResourceDesc description;
    CUgreenCtx green;
    MUST(cuDeviceGetDevResource, device, &whole, CU_DEV_RESOURCE_TYPE_SM);
    MUST(cuDevResourceGenerateDesc, &description, &whole, 1);
    MUST(cuGreenCtxCreate, &green, description, device, CU_GREEN_CTX_DEFAULT_STREAM);
    return green;
}

CUstream client_green_stream(CUgreenCtx green)
{
    CUstream stream;
    MUST(cuGreenCtxStreamCreate, &stream, green, CU_STREAM_NON_BLOCKING, 0);
    return stream;
}

CUgraphExec client_instantiate(CUstream stream)
{
    CUgraph graph;
    CUgraphExec executable;
    MUST(cuStreamEndCapture, stream, &graph);
    MUST(cuGraphInstantiateWithFlags, &executable, graph, 0);
    MUST(cuGraphDestroy, graph);
    return executable;
}
