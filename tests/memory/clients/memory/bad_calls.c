#include "bad_calls.h"

#include "taking.h"

#include <stdio.h>

#define LARGE (512 * MIB)
#define SHOW(name, ...) printf("%s(%s): %d\n", #name, #__VA_ARGS__, (int)CUDA(name)(__VA_ARGS__))

static void on_linear_memory(void)
{
    CUdeviceptr pointer;
    size_t pitch;
    SHOW(cuMemAlloc, &pointer, 0);
    SHOW(cuMemAlloc, NULL, LARGE);
    SHOW(cuMemAlloc, &pointer, SIZE_MAX);
    SHOW(cuMemAllocPitch, &pointer, &pitch, LARGE, 1, 3);
    SHOW(cuMemAllocPitch, &pointer, NULL, LARGE, 1, 4);
    SHOW(cuMemAllocPitch, &pointer, &pitch, 0, LARGE, 4);
    SHOW(cuMemAllocManaged, &pointer, LARGE, 0);
    SHOW(cuMemAllocManaged, &pointer, 0, CU_MEM_ATTACH_GLOBAL);
    SHOW(cuMemFree, 0x1000);
    SHOW(cuMemFree, 0);
}

static void on_pools(void)
{
    CUdeviceptr pointer;
    CUstream gone = client_stream();
    MUST(cuStreamDestroy, gone);
    SHOW(cuMemAllocAsync, NULL, LARGE, NULL);
    SHOW(cuMemAllocAsync, &pointer, 0, NULL);
    SHOW(cuMemAllocAsync, &pointer, SIZE_MAX, NULL);
    SHOW(cuMemAllocAsync, &pointer, LARGE, gone);
    SHOW(cuMemAllocFromPoolAsync, &pointer, LARGE, NULL, NULL);
    SHOW(cuMemFreeAsync, 0x1000, NULL);
    SHOW(cuMemPoolDestroy, NULL);
    SHOW(cuGraphLaunch, NULL, NULL);
}

static void on_virtual_memory(void)
{
    CUmemGenericAllocationHandle handle;
    CUmemAllocationProp right = client_physical_properties(CU_MEM_LOCATION_TYPE_DEVICE, 0);
    CUmemAllocationProp no_device = client_physical_properties(CU_MEM_LOCATION_TYPE_DEVICE, 9);
    CUmemAllocationProp no_type = {.location = right.location};
    SHOW(cuMemCreate, &handle, LARGE + 1, &right, 0);
    SHOW(cuMemCreate, &handle, LARGE, &right, 1);
    SHOW(cuMemCreate, &handle, LARGE, &no_device, 0);
    SHOW(cuMemCreate, &handle, LARGE, &no_type, 0);
    SHOW(cuMemCreate, &handle, LARGE, NULL, 0);
    SHOW(cuMemCreate, NULL, LARGE, &right, 0);
    SHOW(cuMemRelease, 0);
    SHOW(cuMemUnmap, 0x200000, 2 * MIB);
}

static void on_arrays(void)
{
    CUarray array;
    CUDA_ARRAY_DESCRIPTOR three_channels = {16384, 16384, CU_AD_FORMAT_FLOAT, 3};
    CUDA_ARRAY_DESCRIPTOR no_format = {16384, 16384, 0, 1};
    CUDA_ARRAY_DESCRIPTOR too_wide = {SIZE_MAX, 16384, CU_AD_FORMAT_FLOAT, 1};
    SHOW(cuArrayCreate, &array, &three_channels);
    SHOW(cuArrayCreate, &array, &no_format);
    SHOW(cuArrayCreate, &array, &too_wide);
    SHOW(cuArrayCreate, &array, NULL);
    SHOW(cuArrayDestroy, NULL);
}

static void with_no_context(void)
{
    CUcontext context;
    CUdeviceptr pointer;
    MUST(cuCtxGetCurrent, &context);
    MUST(cuCtxSetCurrent, NULL);
    SHOW(cuMemAlloc, &pointer, LARGE);
    SHOW(cuMemAllocManaged, &pointer, LARGE, CU_MEM_ATTACH_GLOBAL);
    SHOW(cuMemAllocAsync, &pointer, LARGE, NULL);
    MUST(cuCtxSetCurrent, context);
}

void make_bad_calls(char **words)
{
    (void)words;
    size_t size;
    on_linear_memory();
    on_pools();
    on_virtual_memory();
    on_arrays();
    with_no_context();
    SHOW(cuMemGetInfo, NULL, &size);
    SHOW(cuDeviceTotalMem, &size, 99);
}
