#include "routes.h"

#include "taking.h"

#include <err.h>
#include <stdio.h>
#include <string.h>

#define ROW_BYTES 4096

__typeof__(cuMemAllocAsync) cuMemAllocAsync_ptsz;
__typeof__(cuMemAllocFromPoolAsync) cuMemAllocFromPoolAsync_ptsz;
__typeof__(cuMemFreeAsync) cuMemFreeAsync_ptsz;

static int take_linear(size_t bytes, uint64_t *handle)
{
    return (int)CUDA(cuMemAlloc)((CUdeviceptr *)handle, bytes);
}

static int give_linear(uint64_t handle, size_t bytes)
{
    (void)bytes;
    return (int)CUDA(cuMemFree)(handle);
}

/* Rows of one element, which the driver pads 128 times over. */
static int take_pitched(size_t bytes, uint64_t *handle)
{
    size_t pitch;
    return (int)CUDA(cuMemAllocPitch)((CUdeviceptr *)handle, &pitch, 4, bytes / 512, 4);
}

static int take_managed(size_t bytes, uint64_t *handle)
{
    return (int)CUDA(cuMemAllocManaged)((CUdeviceptr *)handle, bytes, CU_MEM_ATTACH_GLOBAL);
}

static int take_async(size_t bytes, uint64_t *handle)
{
    return (int)CUDA(cuMemAllocAsync)((CUdeviceptr *)handle, bytes, NULL);
}

static int give_async(uint64_t handle, size_t bytes)
{
    (void)bytes;
    MUST(cuMemFreeAsync, handle, NULL);
    return (int)CUDA(cuStreamSynchronize)(NULL);
}

static int take_async_per_thread(size_t bytes, uint64_t *handle)
{
    return (int)CUDA(cuMemAllocAsync_ptsz)((CUdeviceptr *)handle, bytes, NULL);
}

static int give_per_thread(uint64_t handle, size_t bytes)
{
    (void)bytes;
    MUST(cuMemFreeAsync_ptsz, handle, NULL);
    return (int)CUDA(cuCtxSynchronize)();
}

static CUmemoryPool own_pool(void)
{
    static __thread CUmemoryPool pool;
    if (!pool)
        pool = client_create_pool(CU_MEM_LOCATION_TYPE_DEVICE, client_device());
    return pool;
}

static int take_from_pool(size_t bytes, uint64_t *handle)
{
    return (int)CUDA(cuMemAllocFromPoolAsync)((CUdeviceptr *)handle, bytes, own_pool(), NULL);
}

static int take_from_pool_per_thread(size_t bytes, uint64_t *handle)
{
    return (int)CUDA(cuMemAllocFromPoolAsync_ptsz)((CUdeviceptr *)handle, bytes, own_pool(), NULL);
}

static int take_virtual(size_t bytes, uint64_t *handle)
{
    CUmemGenericAllocationHandle physical;
    CUmemAllocationProp properties =
        client_physical_properties(CU_MEM_LOCATION_TYPE_DEVICE, client_device());
    int status = (int)CUDA(cuMemCreate)(&physical, bytes, &properties, 0);
    if (status == 0) {
        *handle = client_map(physical, bytes);
        MUST(cuMemRelease, physical);
    }
    return status;
}

static int give_virtual(uint64_t handle, size_t bytes)
{
    MUST(cuMemUnmap, handle, bytes);
    return (int)CUDA(cuMemAddressFree)(handle, bytes);
}

static int take_array(size_t bytes, uint64_t *handle)
{
    CUDA_ARRAY_DESCRIPTOR shape = {ROW_BYTES / 16, bytes / ROW_BYTES, CU_AD_FORMAT_FLOAT, 4};
    return (int)CUDA(cuArrayCreate)((CUarray *)handle, &shape);
}

static CUDA_ARRAY3D_DESCRIPTOR volume_of(size_t bytes)
{
    return (CUDA_ARRAY3D_DESCRIPTOR){ROW_BYTES / 2, 256, bytes / MIB, CU_AD_FORMAT_HALF, 1, 0};
}

static int take_volume(size_t bytes, uint64_t *handle)
{
    CUDA_ARRAY3D_DESCRIPTOR shape = volume_of(bytes);
    return (int)CUDA(cuArray3DCreate)((CUarray *)handle, &shape);
}

static int give_array(uint64_t handle, size_t bytes)
{
    (void)bytes;
    return (int)CUDA(cuArrayDestroy)((CUarray)handle);
}

static int take_mipmap(size_t bytes, uint64_t *handle)
{
    CUDA_ARRAY3D_DESCRIPTOR shape = volume_of(bytes);
    return (int)CUDA(cuMipmappedArrayCreate)((CUmipmappedArray *)handle, &shape, 1);
}

static int give_mipmap(uint64_t handle, size_t bytes)
{
    (void)bytes;
    return (int)CUDA(cuMipmappedArrayDestroy)((CUmipmappedArray)handle);
}

static void capture_allocation(size_t bytes, uint64_t *handle, CUstream stream)
{
    MUST(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    MUST(cuMemAllocAsync, (CUdeviceptr *)handle, bytes, stream);
}

static int launch_once(CUgraphExec executable, CUstream stream)
{
    int status = (int)CUDA(cuGraphLaunch)(executable, stream);
    MUST(cuStreamSynchronize, stream);
    MUST(cuGraphExecDestroy, executable);
    MUST(cuStreamDestroy, stream);
    return status;
}

static int take_by_graph(size_t bytes, uint64_t *handle)
{
    CUstream stream = client_stream();
    capture_allocation(bytes, handle, stream);
    return launch_once(client_instantiate(stream), stream);
}

/* A driver may refuse any update, and a program then instantiates the graph anew. */
static int take_by_updated_graph(size_t bytes, uint64_t *handle)
{
    CUstream stream = client_stream();
    CUgraph graph;
    CUgraphExecUpdateResultInfo info;
    capture_allocation(1, handle, stream);
    CUgraphExec executable = client_instantiate(stream);
    capture_allocation(bytes, handle, stream);
    MUST(cuStreamEndCapture, stream, &graph);
    if (CUDA(cuGraphExecUpdate)(executable, graph, &info) != CUDA_SUCCESS) {
        MUST(cuGraphExecDestroy, executable);
        MUST(cuGraphInstantiateWithFlags, &executable, graph, 0);
    }
    MUST(cuGraphDestroy, graph);
    return launch_once(executable, stream);
}

static int give_graph_memory(uint64_t handle, size_t bytes)
{
    client_must("give", give_async(handle, bytes));
    return (int)CUDA(cuDeviceGraphMemTrim)(client_device());
}

#ifndef CLIENT_LINKED
/* The variants from before CUDA 3.2, which cuGetProcAddress gives only to as old a caller. */
static void *exported(const char *name)
{
    return client_exported(name);
}
#else
static void *exported(const char *name)
{
    extern void old_allocate(void) __asm__("cuMemAlloc"), old_free(void) __asm__("cuMemFree");
    return strcmp(name, "cuMemAlloc") == 0 ? (void *)old_allocate : (void *)old_free;
}
#endif

static int take_32_bit(size_t bytes, uint64_t *handle)
{
    unsigned pointer = 0;
    int status = ((int (*)(unsigned *, unsigned))exported("cuMemAlloc"))(&pointer, (unsigned)bytes);
    *handle = pointer;
    return status;
}

static int give_32_bit(uint64_t handle, size_t bytes)
{
    (void)bytes;
    return ((int (*)(unsigned))exported("cuMemFree"))((unsigned)handle);
}

static const struct route routes[] = {
    {"linear", take_linear, give_linear},
    {"linear-32-bit", take_32_bit, give_32_bit},
    {"pitched", take_pitched, give_linear},
    {"managed", take_managed, give_linear},
    {"async", take_async, give_async},
    {"async-per-thread", take_async_per_thread, give_per_thread},
    {"pool", take_from_pool, give_async},
    {"pool-per-thread", take_from_pool_per_thread, give_per_thread},
    {"virtual", take_virtual, give_virtual},
    {"array", take_array, give_array},
    {"volume", take_volume, give_array},
    {"mipmap", take_mipmap, give_mipmap},
    {"graph", take_by_graph, give_graph_memory},
    {"updated-graph", take_by_updated_graph, give_graph_memory},
};

const struct route *route_named(const char *name)
{
    for (size_t i = 0; i < COUNT(routes); i++)
        if (strcmp(name, routes[i].name) == 0)
            return &routes[i];
    errx(2, "no route is called %s", name);
}

void routes_list(void)
{
    for (size_t i = 0; i < COUNT(routes); i++)
        puts(routes[i].name);
}
