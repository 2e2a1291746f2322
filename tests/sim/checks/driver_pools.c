/* Stream-ordered pools and the memory of graphs. */
#include "common/check.h"
#include "gpusim.h"

static CUmemoryPool default_pool(void)
{
    CUmemoryPool pool;
    OK(cuDeviceGetDefaultMemPool(&pool, 0));
    return pool;
}

static size_t pool_mib(CUmemPool_attribute attribute)
{
    cuuint64_t bytes;
    OK(cuMemPoolGetAttribute(default_pool(), attribute, &bytes));
    return bytes / MIB;
}

static void set_threshold(cuuint64_t bytes)
{
    OK(cuMemPoolSetAttribute(default_pool(), CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &bytes));
}

static CUdeviceptr allocate_on(CUstream stream, size_t bytes)
{
    CUdeviceptr address;
    OK(cuMemAllocAsync(&address, bytes, stream));
    return address;
}

static CUmemPoolProps properties_at(CUmemLocationType type, int id)
{
    return (CUmemPoolProps){.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                            .location = {type, .id = id}};
}

CASE(a_pool_grows_in_steps_and_shrinks_at_a_synchronise)
{
    start();
    CUdeviceptr address = allocate_on(NULL, 33 * MIB);
    EQUAL(taken_mib(), 64);
    EQUAL(pool_mib(CU_MEMPOOL_ATTR_USED_MEM_CURRENT), 33);
    OK(cuMemFreeAsync(address, NULL));
    EQUAL(cuMemFreeAsync(address, NULL), CUDA_ERROR_INVALID_VALUE);
    EQUAL(pool_mib(CU_MEMPOOL_ATTR_USED_MEM_CURRENT), 0);
    OK(cuMemPoolTrimTo(default_pool(), 0));
    EQUAL(pool_mib(CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT), 64);
    OK(cuStreamSynchronize(NULL));
    EQUAL(taken_mib(), 0);
    EQUAL(pool_mib(CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH), 64);
}

static void cache(size_t bytes)
{
    set_threshold(UINT64_MAX);
    OK(cuMemFree(allocate_on(NULL, bytes)));
    OK(cuCtxSynchronize());
    EQUAL(taken_mib(), bytes / MIB);
}

CASE(cached_memory_serves_only_its_pool)
{
    start();
    cache(640 * MIB);
    CUdeviceptr address;
    EQUAL(cuMemAlloc(&address, 640 * MIB), CUDA_ERROR_OUT_OF_MEMORY);
    OK(cuMemFree(allocate_on(NULL, 600 * MIB)));
    EQUAL(taken_mib(), 640);
    OK(cuMemPoolTrimTo(default_pool(), 100 * MIB));
    EQUAL(taken_mib(), 128);
    set_threshold(64 * MIB);
    OK(cuCtxSynchronize());
    EQUAL(taken_mib(), 64);
}

CASE(a_yielding_pool_gives_way)
{
    set("GPUSIM_POOL_YIELD", "on");
    start();
    cache(640 * MIB);
    allocate(640 * MIB);
    EQUAL(pool_mib(CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT), 0);
}

CASE(a_stream_reuses_its_own_frees_at_once)
{
    start();
    CUstream own = new_stream(0), other = new_stream(0);
    CUdeviceptr copy = allocate(4), address = allocate_on(own, 64 * MIB);
    OK(cuMemsetD32Async(address, 9, 1, own));
    OK(cuMemcpyDtoDAsync(copy, address, 4, own));
    OK(cuMemFreeAsync(address, own));
    EQUAL(allocate_on(own, 64 * MIB), address);
    OK(cuMemFreeAsync(address, own));
    CUdeviceptr half = allocate_on(own, 32 * MIB);
    EQUAL(pool_mib(CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT), 64);
    allocate_on(other, 32 * MIB);
    EQUAL(pool_mib(CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT), 96);
    EQUAL(read_word(copy), 9);
    EQUAL(read_word(half), POISON);
    HOLDS(!gpusim_resolve((void *)address, 1));
}

CASE(a_full_pool_waits_for_the_frees_of_other_streams)
{
    start();
    CUstream first = new_stream(0), second = new_stream(0);
    CUdeviceptr address = allocate_on(first, 640 * MIB);
    EQUAL(cuMemAllocAsync(&(CUdeviceptr){0}, 640 * MIB, second), CUDA_ERROR_OUT_OF_MEMORY);
    EQUAL(cuMemAllocAsync(&(CUdeviceptr){0}, SIZE_MAX, second), CUDA_ERROR_OUT_OF_MEMORY);
    OK(cuMemFreeAsync(address, first));
    allocate_on(second, 640 * MIB);
    EQUAL(taken_mib(), 640);
}

CASE(a_plain_free_of_pool_memory_does_not_wait)
{
    start();
    CUdeviceptr address = allocate_on(NULL, 4);
    OK(cuMemsetD32Async(address, 0, 1, NULL));
    OK(cuMemFree(address));
    EQUAL(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
}

CASE(linear_memory_can_be_freed_in_stream_order)
{
    start();
    OK(cuMemFreeAsync(allocate(8 * MIB), NULL));
    EQUAL(taken_mib(), 8);
    OK(cuCtxSynchronize());
    EQUAL(taken_mib(), 0);
}

CASE(a_destroyed_pool_lasts_until_its_last_free)
{
    start();
    CUmemoryPool pool;
    CUmemPoolProps properties = properties_at(CU_MEM_LOCATION_TYPE_DEVICE, 0);
    properties.maxSize = 8 * MIB;
    OK(cuMemPoolCreate(&pool, &properties));
    OK(cuDeviceSetMemPool(0, pool));
    CUdeviceptr address = allocate_on(NULL, 6 * MIB), more;
    EQUAL(cuMemAllocAsync(&more, 6 * MIB, NULL), CUDA_ERROR_OUT_OF_MEMORY);
    OK(cuMemPoolDestroy(pool));
    EQUAL(taken_mib(), 8);
    OK(cuMemFreeAsync(address, NULL));
    OK(cuCtxSynchronize());
    EQUAL(taken_mib(), 0);
    OK(cuDeviceGetMemPool(&pool, 0));
    EQUAL(pool, default_pool());
}

CASE(the_streams_device_or_the_pool_says_where_memory_comes_from)
{
    set("GPUSIM_DEVICES", "2");
    start();
    CUcontext second;
    OK(cuCtxCreate(&second, 0, 1));
    CUstream stream = new_stream(0);
    OK(cuCtxPopCurrent(NULL));
    int device;
    OK(cuPointerGetAttribute(&device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, allocate_on(stream, 1)));
    EQUAL(device, 1);

    CUmemoryPool pool;
    CUdeviceptr address;
    CUmemPoolProps properties = properties_at(CU_MEM_LOCATION_TYPE_HOST_NUMA, 0);
    OK(cuMemPoolCreate(&pool, &properties));
    OK(cuMemAllocFromPoolAsync(&address, MIB, pool, NULL));
    HOLDS(!faults_on_host(address));
    EQUAL(taken_mib(), 0);
}

static size_t graph_mib(CUgraphMem_attribute attribute)
{
    cuuint64_t bytes;
    OK(cuDeviceGetGraphMemAttribute(0, attribute, &bytes));
    return bytes / MIB;
}

static CUgraphExec instantiate(CUgraph graph, unsigned long long flags)
{
    CUgraphExec exec;
    OK(cuGraphInstantiateWithFlags(&exec, graph, flags));
    OK(cuGraphDestroy(graph));
    return exec;
}

CASE(a_graph_is_charged_its_peak_from_launch_to_trim)
{
    start();
    CUstream stream = new_stream(0);
    CUgraph graph;
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    for (int i = 0; i < 2; i++) {
        CUdeviceptr address = allocate_on(stream, 64 * MIB);
        OK(cuMemsetD32Async(address, 0, 1, stream));
        OK(cuMemFreeAsync(address, stream));
    }
    OK(cuStreamEndCapture(stream, &graph));
    CUgraphExec exec = instantiate(graph, 0);
    EQUAL(taken_mib(), 0);
    OK(cuGraphLaunch(exec, stream));
    OK(cuGraphLaunch(exec, stream));
    OK(cuDeviceGraphMemTrim(0));
    EQUAL(graph_mib(CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT), 64);
    OK(cuStreamSynchronize(stream));
    EQUAL(graph_mib(CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT), 0);
    EQUAL(graph_mib(CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT), 64);
    EQUAL(pool_mib(CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH), 0);
    EQUAL(taken_mib(), 64);
    OK(cuDeviceGraphMemTrim(0));
    EQUAL(taken_mib(), 0);
}

static CUgraphExec allocating_graph(size_t bytes, unsigned long long flags, CUdeviceptr *address)
{
    CUgraph graph;
    CUgraphNode node;
    CUDA_MEM_ALLOC_NODE_PARAMS params = {.poolProps = properties_at(CU_MEM_LOCATION_TYPE_DEVICE, 0),
                                         .bytesize = bytes};
    OK(cuGraphCreate(&graph, 0));
    OK(cuGraphAddMemAllocNode(&node, graph, NULL, 0, &params));
    *address = params.dptr;
    return instantiate(graph, flags);
}

CASE(a_graphs_allocation_outlives_it)
{
    start();
    CUdeviceptr address;
    CUgraphExec exec = allocating_graph(32 * MIB, 0, &address);
    HOLDS(!gpusim_resolve((void *)address, 1));
    OK(cuGraphLaunch(exec, NULL));
    EQUAL(cuGraphLaunch(exec, NULL), CUDA_ERROR_INVALID_VALUE);
    OK(cuGraphExecDestroy(exec));
    EQUAL(read_word(address), POISON);
    OK(cuDeviceGraphMemTrim(0));
    EQUAL(taken_mib(), 32);
    OK(cuMemFree(address));
    OK(cuDeviceGraphMemTrim(0));
    EQUAL(taken_mib(), 0);
}

CASE(a_graph_can_free_at_each_launch)
{
    start();
    CUdeviceptr address;
    CUgraphExec exec =
        allocating_graph(32 * MIB, CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH, &address);
    OK(cuGraphUpload(exec, NULL));
    EQUAL(taken_mib(), 32);
    OK(cuGraphLaunch(exec, NULL));
    OK(cuGraphLaunch(exec, NULL));
    EQUAL(taken_mib(), 32);
}

CASE(a_graph_runs_out_of_memory_only_at_launch)
{
    start();
    CUdeviceptr address;
    EQUAL(cuGraphLaunch(allocating_graph(2 * GIB, 0, &address), NULL), CUDA_ERROR_OUT_OF_MEMORY);
    EQUAL(taken_mib(), 0);
}

CASE(an_update_takes_a_graph_with_the_same_nodes)
{
    start();
    CUdeviceptr address;
    CUgraph graph;
    CUgraphNode node;
    CUgraphExecUpdateResultInfo info;
    CUgraphExec exec = allocating_graph(32 * MIB, 0, &address);
    CUDA_MEM_ALLOC_NODE_PARAMS params = {.poolProps = properties_at(CU_MEM_LOCATION_TYPE_DEVICE, 0),
                                         .bytesize = 64 * MIB};
    OK(cuGraphCreate(&graph, 0));
    EQUAL(cuGraphExecUpdate(exec, graph, &info), CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    EQUAL(info.result, CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED);
    OK(cuGraphAddMemAllocNode(&node, graph, NULL, 0, &params));
    OK(cuGraphExecUpdate(exec, graph, &info));
    OK(cuGraphDestroy(graph));
    OK(cuGraphLaunch(exec, NULL));
    EQUAL(taken_mib(), 64);

    OK(cuGraphCreate(&graph, 0));
    OK(cuGraphAddMemFreeNode(&node, graph, NULL, 0, params.dptr));
    EQUAL(cuGraphExecUpdate(exec, graph, &info), CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    HOLDS(info.result == CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED && info.errorNode == node);
}

CASE(a_managed_pool_is_apart_from_the_devices_own_and_open_to_the_host)
{
    set("GPUSIM_DRIVER_VERSION", "13000");
    start();
    CUmemoryPool managed;
    CUdeviceptr address;
    CUmemLocation location = {CU_MEM_LOCATION_TYPE_DEVICE, .id = 0};
    OK(cuMemGetDefaultMemPool(&managed, &location, CU_MEM_ALLOCATION_TYPE_MANAGED));
    EQUAL(cuDeviceSetMemPool(0, managed), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemAllocFromPoolAsync(&address, 64 * MIB, managed, NULL));
    HOLDS(!faults_on_host(address));
    EQUAL(taken_mib(), 0);
}
