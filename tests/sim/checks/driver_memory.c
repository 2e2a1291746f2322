/* Linear, host, managed and array memory, and the memory of contexts and kernels. */
#include "common/check.h"
#include "gpusim.h"

#include <stdio.h>
#include <sys/resource.h>

CASE(large_requests_take_whole_blocks)
{
    start();
    CUdeviceptr address = allocate(2 * MIB + 1);
    EQUAL(address % (2 * MIB), 0);
    EQUAL(taken_mib(), 4);
    OK(cuMemFree(address));
    EQUAL(taken_mib(), 0);
}

CASE(small_requests_share_a_block_until_it_is_empty)
{
    start();
    CUdeviceptr first = allocate(1), second = allocate(MIB);
    EQUAL(second - first, 512);
    OK(cuMemFree(second));
    EQUAL(taken_mib(), 2);
    OK(cuMemFree(first));
    EQUAL(taken_mib(), 0);
}

CASE(the_card_is_finite)
{
    set("GPUSIM_MEMORY", "64M");
    start();
    CUdeviceptr address;
    EQUAL(cuMemAlloc(&address, 48 * MIB + 1), CUDA_ERROR_OUT_OF_MEMORY);
    EQUAL(cuMemAlloc(&address, SIZE_MAX), CUDA_ERROR_OUT_OF_MEMORY);
    allocate(48 * MIB);
    EQUAL(cuMemAlloc(&address, 1), CUDA_ERROR_OUT_OF_MEMORY);
}

CASE(bad_calls_get_their_own_status)
{
    CUdeviceptr address;
    EQUAL(cuMemAlloc(&address, 1), CUDA_ERROR_NOT_INITIALIZED);
    OK(cuInit(0));
    EQUAL(cuMemAlloc(&address, 1), CUDA_ERROR_INVALID_CONTEXT);
    start();
    EQUAL(cuMemAlloc(&address, 0), CUDA_ERROR_INVALID_VALUE);
    EQUAL(cuMemAlloc(NULL, 1), CUDA_ERROR_INVALID_VALUE);
    address = allocate(1024);
    EQUAL(cuMemFree(address + 512), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemFree(address));
    EQUAL(cuMemFree(address), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemFree(0));
}

CASE(device_memory_faults_on_the_host_and_has_exact_bounds)
{
    start();
    CUdeviceptr address = allocate(512), neighbour = allocate(100);
    HOLDS(faults_on_host(address));
    HOLDS(gpusim_resolve((void *)neighbour, 100));
    HOLDS(!gpusim_resolve((void *)neighbour, 101));
    HOLDS(!gpusim_resolve((void *)address, 513));
    EQUAL(cuMemsetD8(neighbour, 0, 101), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemFree(neighbour));
    HOLDS(!gpusim_resolve((void *)neighbour, 1));
}

CASE(new_memory_is_poisoned_also_at_an_old_address)
{
    start();
    allocate(4);
    CUdeviceptr address = allocate(4);
    OK(cuMemsetD32(address, 7, 1));
    EQUAL(read_word(address), 7);
    OK(cuMemFree(address));
    EQUAL(allocate(4), address);
    EQUAL(read_word(address), POISON);
}

static size_t peak_resident_bytes(void)
{
    struct rusage usage;
    OK(getrusage(RUSAGE_SELF, &usage));
    return usage.ru_maxrss * KIB;
}

CASE(a_large_card_costs_no_ram)
{
    set("GPUSIM_MEMORY", "80G");
    start();
    CUdeviceptr address = allocate(79 * GIB);
    EQUAL(read_word(address + 78 * GIB), POISON);
    int *pinned;
    OK(cuMemAllocHost((void **)&pinned, GIB + 4));
    EQUAL(pinned[GIB / 8], POISON);
    EQUAL(pinned[GIB / 4], POISON);
    HOLDS(peak_resident_bytes() < 256 * MIB);
}

CASE(without_computing_only_bounds_are_checked)
{
    set("GPUSIM_COMPUTE", "off");
    start();
    CUdeviceptr address = allocate(512 * MIB);
    OK(cuMemsetD8(address, 1, 512 * MIB));
    EQUAL(read_word(address), 0);
    EQUAL(cuMemsetD8(address, 1, 512 * MIB + 1), CUDA_ERROR_INVALID_VALUE);
    HOLDS(!gpusim_computes() && peak_resident_bytes() < 256 * MIB);
}

CASE(pitched_memory_is_charged_by_its_pitch)
{
    start();
    CUdeviceptr address;
    size_t pitch;
    EQUAL(cuMemAllocPitch(&address, &pitch, 4, 8192, 2), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemAllocPitch(&address, &pitch, 4, 8192, 4));
    EQUAL(pitch, 512);
    EQUAL(taken_mib(), 4);
}

CASE(the_old_names_deal_in_32_bits)
{
    set("GPUSIM_MEMORY", "8G");
    start();
    CUresult (*old_allocate)(unsigned *, unsigned), (*old_free)(unsigned);
    CUresult (*old_info)(unsigned *, unsigned *);
    OK(cuGetProcAddress("cuMemAlloc", (void **)&old_allocate, 3000, 0, NULL));
    OK(cuGetProcAddress("cuMemFree", (void **)&old_free, 3000, 0, NULL));
    OK(cuGetProcAddress("cuMemGetInfo", (void **)&old_info, 3000, 0, NULL));
    unsigned words[3] = {0, 0, 7};
    OK(old_info(&words[0], &words[1]));
    EQUAL(words[1], UINT32_MAX);
    OK(old_allocate(&words[1], 6 * MIB));
    EQUAL(words[2], 7);
    EQUAL(read_word(words[1]), POISON);
    EQUAL(taken_mib(), 6);
    OK(old_free(words[1]));
    EQUAL(taken_mib(), 0);
}

CASE(managed_memory_can_exceed_the_card)
{
    start();
    CUdeviceptr address;
    unsigned is_managed;
    OK(cuMemAllocManaged(&address, 2 * GIB, CU_MEM_ATTACH_GLOBAL));
    EQUAL(taken_mib(), 0);
    *(int *)address = 5;
    EQUAL(read_word(address), 5);
    OK(cuPointerGetAttribute(&is_managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, address));
    HOLDS(is_managed);
    OK(cuMemPrefetchAsync(address, MIB, 0, NULL));
    EQUAL(cuMemPrefetchAsync(allocate(MIB), MIB, 0, NULL), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemFree(address));
}

CASE(resident_managed_memory_cannot)
{
    set("GPUSIM_MANAGED", "resident");
    start();
    CUdeviceptr address;
    EQUAL(cuMemAllocManaged(&address, 2 * GIB, CU_MEM_ATTACH_GLOBAL), CUDA_ERROR_OUT_OF_MEMORY);
    OK(cuMemAllocManaged(&address, 8 * MIB, CU_MEM_ATTACH_GLOBAL));
    EQUAL(taken_mib(), 8);
    OK(cuMemFree(address));
    EQUAL(taken_mib(), 0);
}

CASE(pinned_memory_is_the_hosts_and_has_its_own_free)
{
    set("GPUSIM_HOST_MEMORY", "8M");
    start();
    void *pinned, *more;
    CUdeviceptr address;
    unsigned type;
    OK(cuMemHostAlloc(&pinned, 6 * MIB, CU_MEMHOSTALLOC_DEVICEMAP));
    EQUAL(taken_mib(), 0);
    EQUAL(cuMemAllocHost(&more, 6 * MIB), CUDA_ERROR_OUT_OF_MEMORY);
    OK(cuMemHostGetDevicePointer(&address, pinned, 0));
    EQUAL(gpusim_resolve((void *)address, 6 * MIB), pinned);
    OK(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address));
    EQUAL(type, CU_MEMORYTYPE_HOST);
    EQUAL(cuMemFree(address), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemFreeHost(pinned));
    OK(cuMemAllocHost(&more, 6 * MIB));
}

CASE(pageable_memory_is_unknown_until_it_is_registered)
{
    static char buffer[4096];
    start();
    CUdeviceptr base;
    size_t bytes;
    HOLDS(!gpusim_resolve(buffer, 1));
    EQUAL(cuPointerGetAttribute(&bytes, CU_POINTER_ATTRIBUTE_RANGE_SIZE, (CUdeviceptr)buffer),
          CUDA_ERROR_INVALID_VALUE);
    OK(cuMemHostRegister(buffer, sizeof buffer, 0));
    EQUAL(cuMemHostRegister(buffer + 8, 8, 0), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    OK(cuMemGetAddressRange(&base, &bytes, (CUdeviceptr)buffer + 9));
    EQUAL(base, buffer);
    EQUAL(bytes, sizeof buffer);
    OK(cuMemHostUnregister(buffer));
    HOLDS(!gpusim_resolve(buffer, 1));
}

CASE(arrays_take_more_than_their_elements)
{
    start();
    CUarray array;
    OK(cuArrayCreate(&array, &(CUDA_ARRAY_DESCRIPTOR){1, 8192, CU_AD_FORMAT_FLOAT, 1}));
    EQUAL(taken_mib(), 4);
    OK(cuArrayDestroy(array));
    EQUAL(cuArrayDestroy(array), CUDA_ERROR_INVALID_HANDLE);
    EQUAL(taken_mib(), 0);

    CUmipmappedArray mipmap;
    CUDA_ARRAY3D_DESCRIPTOR shape = {2048, 2048, 0, CU_AD_FORMAT_FLOAT, 1, 0};
    OK(cuMipmappedArrayCreate(&mipmap, &shape, 3));
    EQUAL(taken_mib(), 16 + 4 + 1);
    OK(cuMipmappedArrayDestroy(mipmap));
    EQUAL(taken_mib(), 0);
    shape.Depth = 64;
    EQUAL(cuArray3DCreate(&array, &shape), CUDA_ERROR_OUT_OF_MEMORY);
}

CASE(sparse_and_deferred_arrays_take_nothing)
{
    start();
    CUarray sparse, deferred;
    CUDA_ARRAY_MEMORY_REQUIREMENTS needs;
    CUDA_ARRAY3D_DESCRIPTOR shape = {1024, 1024, 2, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_SPARSE};
    OK(cuArray3DCreate(&sparse, &shape));
    shape.Flags = CUDA_ARRAY3D_DEFERRED_MAPPING;
    OK(cuArray3DCreate(&deferred, &shape));
    EQUAL(taken_mib(), 0);
    EQUAL(cuArrayGetMemoryRequirements(&needs, sparse, 0), CUDA_ERROR_INVALID_VALUE);
    OK(cuArrayGetMemoryRequirements(&needs, deferred, 0));
    EQUAL(needs.size, 8 * MIB);
}

static CUresult launch(const char *name)
{
    static CUmodule module;
    CUfunction function;
    if (!module)
        OK(cuModuleLoadData(&module, ""));
    OK(cuModuleGetFunction(&function, module, name));
    return cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
}

static void fill_card_after_one_kernel(void)
{
    start();
    OK(launch("first"));
    EQUAL(taken_mib(), 2);
    allocate(1006 * MIB);
    OK(launch("first"));
}

CASE(a_first_launch_needs_memory)
{
    fill_card_after_one_kernel();
    EQUAL(launch("second"), CUDA_ERROR_OUT_OF_MEMORY);
    OK(cuCtxSynchronize());
}

CASE(a_starved_launch_can_kill_the_context_later)
{
    set("GPUSIM_KERNEL_STATUS", "719");
    fill_card_after_one_kernel();
    OK(launch("second"));
    EQUAL(cuCtxSynchronize(), CUDA_ERROR_LAUNCH_FAILED);
    EQUAL(launch("first"), CUDA_ERROR_LAUNCH_FAILED);
}

CASE(the_trace_has_a_line_for_each_call)
{
    const char *path = set_to_new_file("GPUSIM_TRACE");
    start();
    CUdeviceptr address = allocate(100);
    OK(launch("scale"));
    OK(cuMemFree(address));

    char expected[256], actual[256] = "";
    snprintf(expected, sizeof expected,
             "context-begin device=0\nalloc linear device=0 bytes=100 address=%#llx\n"
             "launch scale\nfree linear device=0 bytes=100 address=%#llx\n",
             address, address);
    FILE *trace = fopen(path, "r");
    EQUAL(fread(actual, 1, sizeof actual - 1, trace), strlen(expected));
    fclose(trace);
    OK(strcmp(actual, expected));
}

CASE(a_context_takes_with_it_all_but_pool_and_virtual_memory)
{
    CUcontext primary = start(), context;
    CUdeviceptr pooled;
    CUarray array;
    CUmemGenericAllocationHandle handle;
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, .id = 0}};
    OK(cuCtxCreate(&context, 0, 0));
    EQUAL(taken_mib(), 16);
    allocate(100);
    allocate(10 * MIB);
    OK(launch("any"));
    OK(cuArrayCreate(&array, &(CUDA_ARRAY_DESCRIPTOR){1024, 1024, CU_AD_FORMAT_FLOAT, 1}));
    OK(cuMemAllocAsync(&pooled, MIB, NULL));
    OK(cuMemCreate(&handle, 4 * MIB, &properties, 0));
    OK(cuCtxDestroy(context));
    OK(cuCtxGetCurrent(&context));
    EQUAL(context, primary);
    EQUAL(taken_mib(), 32 + 4);
}

CASE(a_primary_context_ends_at_a_reset_or_the_last_release)
{
    CUcontext first = start();
    CUdeviceptr address = allocate(10 * MIB);
    unsigned flags;
    int is_active;
    OK(cuDevicePrimaryCtxReset(0));
    EQUAL(cuMemAlloc(&address, 1), CUDA_ERROR_CONTEXT_IS_DESTROYED);
    HOLDS(!gpusim_resolve((void *)address, 1));
    EQUAL(start(), first);
    OK(cuDevicePrimaryCtxRelease(0));
    OK(cuDevicePrimaryCtxGetState(0, &flags, &is_active));
    HOLDS(is_active);
    OK(cuDevicePrimaryCtxRelease(0));
    OK(cuDevicePrimaryCtxGetState(0, &flags, &is_active));
    HOLDS(!is_active);
}

CASE(a_green_context_holds_the_primary_which_owns_its_memory)
{
    start();
    CUdevResource whole;
    CUdevResourceDesc description;
    CUgreenCtx green;
    CUcontext context;
    CUevent event;
    OK(cuDeviceGetDevResource(0, &whole, CU_DEV_RESOURCE_TYPE_SM));
    OK(cuDevResourceGenerateDesc(&description, &whole, 1));
    OK(cuGreenCtxCreate(&green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    OK(cuCtxFromGreenCtx(&context, green));
    OK(cuDevicePrimaryCtxRelease(0));
    OK(cuCtxPushCurrent(context));
    allocate(32 * MIB);
    OK(cuEventCreate(&event, 0));
    OK(cuCtxPopCurrent(NULL));
    EQUAL(cuEventRecord(event, NULL), CUDA_ERROR_INVALID_HANDLE);

    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuGreenCtxDestroy(green));
    EQUAL(taken_mib(), 32);
    EQUAL(cuEventQuery(event), CUDA_ERROR_INVALID_HANDLE);
    EQUAL(cuGreenCtxDestroy(green), CUDA_ERROR_CONTEXT_IS_DESTROYED);
}
