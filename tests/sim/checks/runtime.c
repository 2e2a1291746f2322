/*
 * The runtime's implicit contexts and errors, and the handles of cuBLAS and cuSOLVER. It is built
 * for each runtime, and CUDA 13's needs a GPUSIM_DRIVER_VERSION of its own major release.
 */
#include "common/check.h"
#include "runtime/registration.h"

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cusolverDn.h>

static size_t free_mib(void)
{
    size_t free_bytes, total;
    OK(cudaMemGetInfo(&free_bytes, &total));
    return free_bytes / MIB;
}

static bool has_context(int device)
{
    unsigned flags;
    int is_active;
    OK(cuDevicePrimaryCtxGetState(device, &flags, &is_active));
    return is_active;
}

static int current_device(void)
{
    int device;
    OK(cudaGetDevice(&device));
    return device;
}

static void round_trip(void)
{
    int word = 5, copy = 0;
    void *pointer;
    OK(cudaMalloc(&pointer, 4 * MIB));
    EQUAL(free_mib(), 1024 - 16 - 4);
    OK(cudaMemcpy(pointer, &word, sizeof word, cudaMemcpyHostToDevice));
    OK(cudaMemcpy(&copy, pointer, sizeof copy, cudaMemcpyDefault));
    EQUAL(copy, 5);
    OK(cudaFree(pointer));
    EQUAL(free_mib(), 1024 - 16);
    OK(cudaGetLastError());
}

CASE(data_makes_a_round_trip)
{
    round_trip();
}

CASE(every_kind_of_lookup_will_do)
{
    set("GPUSIM_PROC_ADDRESS", "private");
    set("GPUSIM_UNKNOWN_SYMBOL", "500");
    set("GPUSIM_DRIVER_VERSION", "13000");
    round_trip();
}

CASE(an_old_driver_is_refused)
{
    const bool is_13 = CUDART_VERSION >= 13000;
    set("GPUSIM_DRIVER_VERSION", is_13 ? "12090" : "11080");
    int version;
    EQUAL(cudaFree(NULL), cudaErrorInsufficientDriver);
    OK(cudaDriverGetVersion(&version));
    EQUAL(version, is_13 ? 12090 : 11080);
    OK(cudaRuntimeGetVersion(&version));
    EQUAL(version, CUDART_VERSION);
}

CASE(questions_about_devices_make_no_context)
{
    set("GPUSIM_CAPABILITY", "12.0");
    struct cudaDeviceProp properties;
    OK(cudaGetDeviceProperties(&properties, 0));
    EQUAL(properties.totalGlobalMem, GIB);
    EQUAL(properties.major, 12);
    EQUAL(properties.memoryPoolsSupported, 1);
    EQUAL(current_device(), 0);
    HOLDS(!has_context(0));
    OK(cudaFree(NULL));
    HOLDS(has_context(0));
}

CASE(the_last_error_is_told_once)
{
    void *pointer = &pointer;
    OK(cudaMalloc(&pointer, 0));
    EQUAL(pointer, NULL);
    EQUAL(cudaMalloc(&pointer, 2 * GIB), cudaErrorMemoryAllocation);
    OK(cudaDeviceSynchronize());
    EQUAL(cudaPeekAtLastError(), cudaErrorMemoryAllocation);
    EQUAL(cudaGetLastError(), cudaErrorMemoryAllocation);
    OK(cudaGetLastError());
}

CASE(a_reset_frees_memory_and_the_next_call_starts_again)
{
    set("GPUSIM_DEVICES", "2");
    OK(cudaSetDevice(1));
    OK(cudaMalloc(&(void *){0}, 100 * MIB));
    OK(cudaDeviceReset());
    HOLDS(!has_context(1));
    EQUAL(free_mib(), 1024 - 16);
    EQUAL(current_device(), 1);
    HOLDS(!has_context(0));
}

static void take_any_device(void)
{
    OK(cudaFree(NULL));
}

static void find_no_device(void)
{
    EQUAL(cudaFree(NULL), cudaErrorDevicesUnavailable);
}

CASE(with_no_device_chosen_the_first_free_one_is_taken)
{
    set_to_new_file("GPUSIM_STATE");
    set("GPUSIM_DEVICES", "2");
    set("GPUSIM_COMPUTE_MODE", "exclusive");
    set("GPUSIM_BUSY_STATUS", "101");
    pid_t first = hold_in_child(take_any_device), second = hold_in_child(take_any_device);
    in_child(find_no_device);
    end_child(second);
    take_any_device();
    EQUAL(current_device(), 1);
    EQUAL(cudaSetDevice(0), cudaErrorDevicesUnavailable);
    find_no_device();
    end_child(first);
}

CASE(pointers_are_told_apart)
{
    struct cudaPointerAttributes attributes;
    void *managed, *pinned;
    OK(cudaMallocManaged(&managed, 4, cudaMemAttachGlobal));
    OK(cudaMallocHost(&pinned, 4));
    OK(cudaPointerGetAttributes(&attributes, managed));
    EQUAL(attributes.type, cudaMemoryTypeManaged);
    OK(cudaPointerGetAttributes(&attributes, pinned));
    EQUAL(attributes.type, cudaMemoryTypeHost);
    OK(cudaPointerGetAttributes(&attributes, &attributes));
    EQUAL(attributes.type, cudaMemoryTypeUnregistered);
}

cudaError_t cudaMallocAsync_ptsz(void **pointer, size_t bytes, cudaStream_t stream);

CASE(per_thread_variants_reach_the_threads_own_stream)
{
    cudaGraph_t graph;
    size_t nodes;
    OK(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
    OK(cudaMallocAsync_ptsz(&(void *){0}, 4, NULL));
    OK(cudaStreamEndCapture(cudaStreamPerThread, &graph));
    OK(cudaGraphGetNodes(graph, NULL, &nodes));
    EQUAL(nodes, 1);
}

CASE(the_peak_of_graph_memory_can_be_read_and_reset)
{
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    void *pointer;
    OK(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
    OK(cudaMallocAsync(&pointer, 4, cudaStreamPerThread));
    OK(cudaFreeAsync(pointer, cudaStreamPerThread));
    OK(cudaStreamEndCapture(cudaStreamPerThread, &graph));
    OK(cudaGraphInstantiate(&exec, graph, 0));
    OK(cudaGraphLaunch(exec, cudaStreamPerThread));
    OK(cudaDeviceSynchronize());
    OK(cudaDeviceGraphMemTrim(0));

    cuuint64_t bytes;
    OK(cudaDeviceGetGraphMemAttribute(0, cudaGraphMemAttrReservedMemHigh, &bytes));
    EQUAL(bytes, 32 * MIB);
    OK(cudaDeviceSetGraphMemAttribute(0, cudaGraphMemAttrReservedMemHigh, &(cuuint64_t){0}));
    OK(cudaDeviceGetGraphMemAttribute(0, cudaGraphMemAttrReservedMemHigh, &bytes));
    EQUAL(bytes, 0);
}

CASE(a_registered_kernel_is_loaded_once_in_each_context)
{
    static const char kernel;
    const dim3 one = {1, 1, 1};
    EQUAL(cudaLaunchKernel(&kernel, one, one, NULL, 0, NULL), cudaErrorInvalidDeviceFunction);
    __cudaRegisterFunction(NULL, &kernel, NULL, "scale", -1, NULL, NULL, NULL, NULL, NULL);
    for (int round = 0; round < 2; round++) {
        cudaFunction_t function;
        OK(cudaGetFuncBySymbol(&function, &kernel));
        OK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
        OK(cudaLaunchKernel(&kernel, one, one, NULL, 0, NULL));
        OK(cudaLaunchKernel(&kernel, one, one, NULL, 0, NULL));
        EQUAL(free_mib(), 1024 - 16 - 2);
        OK(cudaDeviceReset());
    }
}

CASE(occupancy_follows_the_limits_of_a_multiprocessor)
{
    static const char kernel;
    struct cudaDeviceProp card;
    int blocks;
    OK(cudaGetDeviceProperties(&card, 0));
    EQUAL(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, &kernel, 1, 0),
          cudaErrorInvalidDeviceFunction);
    __cudaRegisterFunction(NULL, &kernel, NULL, "scale", -1, NULL, NULL, NULL, NULL, NULL);
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, &kernel, 1, 0));
    EQUAL(blocks, card.maxBlocksPerMultiProcessor);
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, &kernel, 512, 0));
    EQUAL(blocks, card.maxThreadsPerMultiProcessor / 512);
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        &blocks, &kernel, 1, card.sharedMemPerMultiprocessor / 2, 0));
    EQUAL(blocks, 2);
}

CASE(a_capture_is_described_with_no_dependencies)
{
    enum cudaStreamCaptureStatus status;
    const cudaGraphNode_t *after;
    size_t count = 1;
    OK(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
#if CUDART_VERSION < 13000
    OK(cudaStreamGetCaptureInfo(cudaStreamPerThread, &status, NULL, NULL, &after, &count));
#else
    const cudaGraphEdgeData *edges;
    OK(cudaStreamGetCaptureInfo(cudaStreamPerThread, &status, NULL, NULL, &after, &edges, &count));
#endif
    EQUAL(status, cudaStreamCaptureStatusActive);
    EQUAL(count, 0);
}

#if CUDART_VERSION >= 13000
CASE(a_kernel_is_launched_by_its_handle)
{
    static const char address;
    const dim3 one = {1, 1, 1};
    cudaKernel_t kernel;
    EQUAL(__cudaGetKernel(&kernel, &address), cudaErrorInvalidDeviceFunction);
    __cudaRegisterFunction(NULL, &address, NULL, "scale", -1, NULL, NULL, NULL, NULL, NULL);
    OK(__cudaGetKernel(&kernel, &address));
    OK(__cudaLaunchKernel(kernel, one, one, NULL, 0, NULL));
    OK(cudaLaunchKernel(&address, one, one, NULL, 0, NULL));
    EQUAL(free_mib(), 1024 - 16 - 2);
}
#endif

static void starve_handles(cublasStatus_t blas_status, cusolverStatus_t solver_status)
{
    cublasHandle_t blas, no_blas;
    cusolverDnHandle_t solver, no_solver;
    OK(cublasCreate(&blas));
    OK(cusolverDnCreate(&solver));
    EQUAL(free_mib(), 1024 - 16 - 2 * 8);
    OK(cudaMalloc(&(void *){0}, free_mib() * MIB));
    EQUAL(cublasCreate(&no_blas), blas_status);
    EQUAL(cusolverDnCreate(&no_solver), solver_status);
    OK(cublasDestroy(blas));
    OK(cusolverDnDestroy(solver));
    EQUAL(free_mib(), 2 * 8);
}

CASE(library_handles_need_memory)
{
    starve_handles(CUBLAS_STATUS_ALLOC_FAILED, CUSOLVER_STATUS_ALLOC_FAILED);
}

CASE(library_handles_can_hide_why_they_failed)
{
    set("GPUSIM_HANDLE_STATUS", "vague");
    starve_handles(CUBLAS_STATUS_NOT_INITIALIZED, CUSOLVER_STATUS_INTERNAL_ERROR);
}
