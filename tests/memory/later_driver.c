/*
 * Preloaded after the shim, it makes the simulator a driver with a kind of location that no header
 * has yet. That kind is device memory.
 */
#include <cuda.h>
#include <dlfcn.h>

#define LATER_TYPE 99
#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static void translate(CUmemLocation *location)
{
    if (location->type == LATER_TYPE)
        location->type = CU_MEM_LOCATION_TYPE_DEVICE;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t bytes,
                     const CUmemAllocationProp *properties, unsigned long long flags)
{
    CUmemAllocationProp known = *properties;
    translate(&known.location);
    return NEXT(cuMemCreate)(handle, bytes, &known, flags);
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    CUmemPoolProps known = *properties;
    translate(&known.location);
    return NEXT(cuMemPoolCreate)(pool, &known);
}

CUresult cuMemGetDefaultMemPool(CUmemoryPool *pool, CUmemLocation *location,
                                CUmemAllocationType type)
{
    CUmemLocation known = *location;
    translate(&known);
    return NEXT(cuMemGetDefaultMemPool)(pool, &known, type);
}

/* Every allocation node is given back as one of the later kind. */
CUresult cuGraphMemAllocNodeGetParams(CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS *params)
{
    CUresult status = NEXT(cuGraphMemAllocNodeGetParams)(node, params);
    params->poolProps.location.type = LATER_TYPE;
    return status;
}
