/*
 * What is charged after each step, on routes where that takes more than a sum. Each case runs under
 * a limit of 256 MiB, and compares the shim's count with what the driver says.
 */
#include "charges.h"
#include "gpushim.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

uint64_t used_on(int device)
{
    struct gpushim_usage usage;
    EXPECT_EQUAL(gpushim_get_usage(device, &usage, sizeof usage), GPUSHIM_OK);
    EXPECT_EQUAL(usage.limit, LIMIT * MIB);
    return usage.used;
}

static CUmemoryPool caching_default_pool(void)
{
    CUmemoryPool pool;
    client_start(0);
    MUST(cuDeviceGetDefaultMemPool, &pool, 0);
    client_keep_cached(pool);
    return pool;
}

static uint64_t most_reserved(CUmemoryPool pool)
{
    uint64_t bytes;
    MUST(cuMemPoolGetAttribute, pool, CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH, &bytes);
    return bytes;
}

void take_and_free(size_t mib, CUstream stream)
{
    CUdeviceptr pointer;
    MUST(cuMemAllocAsync, &pointer, mib * MIB, stream);
    MUST(cuMemFreeAsync, pointer, stream);
}

static void cache_is_charged_and_reused(char **arguments)
{
    (void)arguments;
    CUmemoryPool pool = caching_default_pool();
    for (int round = 0; round < 10; round++) {
        take_and_free(LIMIT - round, NULL);
        MUST(cuCtxSynchronize);
        EXPECT_USED(LIMIT);
    }
    CUdeviceptr pointer;
    EXPECT_REFUSED(cuMemAllocAsync, &pointer, (LIMIT + 1) * MIB, NULL);
    EXPECT_EQUAL(most_reserved(pool), LIMIT * MIB);
    MUST(cuMemPoolTrimTo, pool, 64 * MIB);
    EXPECT_USED(64);
}

/* Also where the stream has not got as far as the free. */
static void cache_yields_to_other_routes(char **arguments)
{
    (void)arguments;
    CUmemoryPool pool = caching_default_pool();
    CUmemoryPool other = client_create_pool(CU_MEM_LOCATION_TYPE_DEVICE, 0);
    CUdeviceptr pointer;
    take_and_free(LIMIT, client_stream());
    MUST(cuMemAlloc, &pointer, LIMIT * MIB);
    EXPECT_USED(LIMIT);
    MUST(cuMemFree, pointer);

    take_and_free(LIMIT, client_stream());
    MUST(cuMemAllocFromPoolAsync, &pointer, LIMIT * MIB, other, NULL);
    EXPECT_USED(LIMIT);
    EXPECT_EQUAL(most_reserved(pool), LIMIT * MIB);
}

/* The argument starts a member that prints two lines once it holds 100 MiB. */
static void cache_yields_after_a_member(char **arguments)
{
    caching_default_pool();
    char line[64];
    FILE *member = popen(arguments[0], "r");
    EXPECT(fgets(line, sizeof line, member) && fgets(line, sizeof line, member));
    take_and_free(128, NULL);
    MUST(cuCtxSynchronize);
    pclose(member);
    client_allocate(200 * MIB);
}

static void free_pending_on_another_stream(char **arguments)
{
    (void)arguments;
    CUmemoryPool pool = caching_default_pool();
    CUstream streams[] = {client_stream(), client_stream()};
    for (int round = 0; round < 6; round++)
        take_and_free(192, streams[round % 2]);
    EXPECT_EQUAL(most_reserved(pool), 192 * MIB);
}

static atomic_bool gate_is_open;

static void wait_at_gate(void *unused)
{
    (void)unused;
    while (!gate_is_open)
        usleep(1000);
}

/* A stream that waits for this thread, as a collective might, must not be waited for. */
static void other_work_is_not_awaited(char **arguments)
{
    (void)arguments;
    caching_default_pool();
    CUstream streams[] = {client_stream(), client_stream()};
    MUST(cuLaunchHostFunc, client_stream(), wait_at_gate, NULL);
    for (int round = 0; round < 6; round++)
        take_and_free(160, streams[round / 3]);
    client_allocate(LIMIT * MIB);
    gate_is_open = true;
}

/* On a card with room for only one round's memory, the second would be refused by the card. */
static void pending_free_stays_charged(char **arguments)
{
    (void)arguments;
    client_start(0);
    CUstream stream = client_stream();
    CUdeviceptr pointer;
    for (int round = 0; round < 3; round++) {
        MUST(cuMemAlloc, &pointer, LIMIT * MIB);
        MUST(cuMemFreeAsync, pointer, stream);
    }
    for (int round = 0; round < 3; round++) {
        CUmemoryPool pool = client_create_pool(CU_MEM_LOCATION_TYPE_DEVICE, 0);
        MUST(cuMemAllocFromPoolAsync, &pointer, LIMIT * MIB, pool, stream);
        MUST(cuMemFreeAsync, pointer, stream);
        MUST(cuMemPoolDestroy, pool);
    }
    MUST(cuStreamSynchronize, stream);
    EXPECT_USED(0);
}

static void *take_a_quarter_often(void *context)
{
    MUST(cuCtxSetCurrent, context);
    CUstream stream = client_stream();
    for (int round = 0; round < 1500; round++) {
        take_and_free(LIMIT / 4, stream);
        MUST(cuStreamSynchronize, stream);
    }
    return NULL;
}

static void threads_that_just_fit(char **arguments)
{
    (void)arguments;
    CUcontext context = client_start(0);
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT(threads); i++)
        EXPECT_EQUAL(pthread_create(&threads[i], NULL, take_a_quarter_often, context), 0);
    for (size_t i = 0; i < COUNT(threads); i++)
        pthread_join(threads[i], NULL);
}

/* With 16 MiB taken, the limit falls in the middle of one of the pool's steps. */
static void last_step_is_not_handed_out(char **arguments)
{
    (void)arguments;
    caching_default_pool();
    client_allocate(16 * MIB);
    size_t count = 0;
    CUdeviceptr pointer;
    while (CUDA(cuMemAllocAsync)(&pointer, MIB, NULL) == CUDA_SUCCESS)
        count++;
    EXPECT_EQUAL(count, LIMIT - 16);
    EXPECT_USED(LIMIT + 16);
    EXPECT_REFUSED(cuMemAlloc, &pointer, 1);
}

static void room_during_a_capture(char **arguments)
{
    (void)arguments;
    caching_default_pool();
    CUstream plain = client_stream(), capturing = client_stream();
    CUdeviceptr pointer;
    take_and_free(LIMIT, plain);
    MUST(cuStreamBeginCapture, capturing, CU_STREAM_CAPTURE_MODE_RELAXED);
    MUST(cuMemAlloc, &pointer, MIB);
    EXPECT_REFUSED(cuMemAlloc, &pointer, LIMIT * MIB);
    client_instantiate(capturing);

    MUST(cuStreamBeginCapture, capturing, CU_STREAM_CAPTURE_MODE_GLOBAL);
    EXPECT_EQUAL(CUDA(cuMemAlloc)(&pointer, LIMIT * MIB), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

static void *ask_for_sizes(void *context)
{
    size_t free, total;
    MUST(cuCtxSetCurrent, context);
    MUST(cuMemGetInfo, &free, &total);
    EXPECT_EQUAL(free, (LIMIT - 64) * MIB);
    return NULL;
}

/* The answer needs the pool's attributes, which a capture forbids every thread to read. */
static void sizes_during_a_capture(char **arguments)
{
    (void)arguments;
    caching_default_pool();
    CUstream capturing = client_stream();
    CUcontext context;
    pthread_t monitor;
    take_and_free(64, capturing);
    MUST(cuCtxGetCurrent, &context);
    MUST(cuStreamBeginCapture, capturing, CU_STREAM_CAPTURE_MODE_GLOBAL);
    ask_for_sizes(context);
    EXPECT_EQUAL(pthread_create(&monitor, NULL, ask_for_sizes, context), 0);
    pthread_join(monitor, NULL);
    client_instantiate(capturing);

    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
    MUST(cuThreadExchangeStreamCaptureMode, &mode);
    EXPECT_EQUAL(mode, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

static void destroyed_pool(char **arguments)
{
    (void)arguments;
    client_start(0);
    CUmemoryPool pool = client_create_pool(CU_MEM_LOCATION_TYPE_DEVICE, 0);
    CUdeviceptr first, second;
    MUST(cuDeviceSetMemPool, 0, pool);
    MUST(cuMemAllocAsync, &first, 32 * MIB, NULL);
    MUST(cuMemAllocFromPoolAsync, &second, 32 * MIB, pool, NULL);
    MUST(cuMemPoolDestroy, pool);
    EXPECT_USED(64);
    MUST(cuMemFree, first);
    EXPECT(used_on(0) >= 32 * MIB);
    MUST(cuMemFreeAsync, second, NULL);
    MUST(cuCtxSynchronize);
    EXPECT_USED(0);
}

static void host_is_not_charged(char **arguments)
{
    (void)arguments;
    client_start(0);
    CUdeviceptr pointer;
    CUmemGenericAllocationHandle handle;
    CUmemAllocationProp host = client_physical_properties(CU_MEM_LOCATION_TYPE_HOST_NUMA, 0);
    MUST(cuMemCreate, &handle, 2 * MIB * LIMIT, &host, 0);
    MUST(cuMemAllocFromPoolAsync, &pointer, 2 * MIB * LIMIT,
         client_create_pool(CU_MEM_LOCATION_TYPE_HOST_NUMA, 0), NULL);
    EXPECT_USED(0);
}

/* The context is on device 0 throughout. */
static void owner_is_charged(char **arguments)
{
    (void)arguments;
    client_start(1);
    CUstream stream_of_1 = client_stream();
    client_start(0);
    CUdeviceptr pointer;
    CUmemoryPool default_of_1;
    CUmemGenericAllocationHandle handle;
    CUmemAllocationProp on_1 = client_physical_properties(CU_MEM_LOCATION_TYPE_DEVICE, 1);
    MUST(cuDeviceGetDefaultMemPool, &default_of_1, 1);
    MUST(cuMemAllocAsync, &pointer, 64 * MIB, stream_of_1);
    MUST(cuMemAllocFromPoolAsync, &pointer, 64 * MIB, default_of_1, NULL);
    MUST(cuMemAllocFromPoolAsync, &pointer, 64 * MIB,
         client_create_pool(CU_MEM_LOCATION_TYPE_DEVICE, 1), NULL);
    MUST(cuMemCreate, &handle, 64 * MIB, &on_1, 0);
    EXPECT_REFUSED(cuMemCreate, &handle, 2 * MIB, &on_1, 0);
    EXPECT_EQUAL(used_on(1), LIMIT * MIB);
    EXPECT_USED(0);
}

static CUmemGenericAllocationHandle create_physical(size_t mib)
{
    CUmemGenericAllocationHandle handle;
    CUmemAllocationProp properties = client_physical_properties(CU_MEM_LOCATION_TYPE_DEVICE, 0);
    MUST(cuMemCreate, &handle, mib * MIB, &properties, 0);
    return handle;
}

static void released_and_unmapped(char **arguments)
{
    (void)arguments;
    client_start(0);
    CUmemGenericAllocationHandle handle = create_physical(64), again;
    CUdeviceptr first = client_map(handle, 64 * MIB), second = client_map(handle, 64 * MIB);
    MUST(cuMemRelease, handle);
    MUST(cuMemUnmap, first, 64 * MIB);
    EXPECT(CUDA(cuMemUnmap)(second, 32 * MIB) != CUDA_SUCCESS);
    EXPECT_USED(64);
    MUST(cuMemRetainAllocationHandle, &again, (void *)(second + MIB));
    MUST(cuMemUnmap, second, 64 * MIB);
    EXPECT_USED(64);
    MUST(cuMemRelease, again);
    EXPECT_USED(0);
}

static void one_unmap_for_several(char **arguments)
{
    (void)arguments;
    client_start(0);
    CUdeviceptr range;
    MUST(cuMemAddressReserve, &range, 64 * MIB, 0, 0, 0);
    for (size_t piece = 0; piece < 4; piece++) {
        CUmemGenericAllocationHandle handle = create_physical(16);
        MUST(cuMemMap, range + piece * 16 * MIB, 16 * MIB, 0, handle, 0);
        EXPECT(CUDA(cuMemMap)(range, 16 * MIB, 0, handle, 0) != CUDA_SUCCESS);
        MUST(cuMemRelease, handle);
    }
    MUST(cuMemUnmap, range + 16 * MIB, 48 * MIB);
    EXPECT_USED(16);
}

/* NVIDIA's rule: virtual and pool memory outlive the context. */
static void reset_frees_only_its_own(char **arguments)
{
    (void)arguments;
    client_start(0);
    CUdeviceptr pointer;
    CUarray array;
    CUDA_ARRAY_DESCRIPTOR shape = {1024, 1024, CU_AD_FORMAT_FLOAT, 1};
    MUST(cuArrayCreate, &array, &shape);
    MUST(cuMemAllocManaged, &pointer, MIB, CU_MEM_ATTACH_GLOBAL);
    MUST(cuMemAllocAsync, &pointer, 32 * MIB, NULL);
    create_physical(16);
    EXPECT_USED(4 + 2 + 32 + 16);
    MUST(cuDevicePrimaryCtxReset, 0);
    EXPECT_USED(32 + 16);
}

static void array_shapes(char **arguments)
{
    (void)arguments;
    client_start(0);
    CUarray array;
    CUmipmappedArray mipmap;
    CUDA_ARRAY3D_DESCRIPTOR shape = {2048, 2048, 0, CU_AD_FORMAT_FLOAT, 4, 0};
    MUST(cuMipmappedArrayCreate, &mipmap, &shape, 3);
    EXPECT_USED(64 + 16 + 4);
    shape.Width = 65536;
    shape.Flags = CUDA_ARRAY3D_DEFERRED_MAPPING;
    MUST(cuArray3DCreate, &array, &shape);
    EXPECT_USED(64 + 16 + 4);
    for (int count = 0; count < 16; count++)
        MUST(cuArrayCreate, &array, (&(CUDA_ARRAY_DESCRIPTOR){4, 4, CU_AD_FORMAT_FLOAT, 1}));
    EXPECT_USED(64 + 16 + 4 + 1);
}

/* The header gives these names to their later variants. */
static void variants_of_32_bits(char **arguments)
{
    (void)arguments;
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    int (*pitched)(unsigned *, unsigned *, unsigned, unsigned, unsigned) =
        dlsym(driver, "cuMemAllocPitch");
    int (*get_info)(unsigned *, unsigned *) = dlsym(driver, "cuMemGetInfo");
    int (*get_total)(unsigned *, int) = dlsym(driver, "cuDeviceTotalMem");
    unsigned pointer, pitch, free, total, rows = 160 * MIB / 512;
    size_t wide_free, wide_total;
    client_start(0);
    EXPECT_EQUAL(pitched(&pointer, &pitch, 4, rows, 4), CUDA_SUCCESS);
    EXPECT_USED(160);
    EXPECT_EQUAL(pitched(&pointer, &pitch, 4, rows, 4), CUDA_ERROR_OUT_OF_MEMORY);
    MUST(cuMemGetInfo, &wide_free, &wide_total);
    EXPECT_EQUAL(get_info(&free, &total), CUDA_SUCCESS);
    EXPECT(free == wide_free && total == wide_total);
    EXPECT_EQUAL(get_total(&total, 0), CUDA_SUCCESS);
    EXPECT_EQUAL(total, LIMIT * MIB);
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct client_case cases[] = {
        {"cache-is-charged-and-reused", cache_is_charged_and_reused},
        {"cache-yields-to-other-routes", cache_yields_to_other_routes},
        {"cache-yields-after-a-member", cache_yields_after_a_member},
        {"free-pending-on-another-stream", free_pending_on_another_stream},
        {"last-step-is-not-handed-out", last_step_is_not_handed_out},
        {"room-during-a-capture", room_during_a_capture},
        {"sizes-during-a-capture", sizes_during_a_capture},
        {"other-work-is-not-awaited", other_work_is_not_awaited},
        {"pending-free-stays-charged", pending_free_stays_charged},
        {"threads-that-just-fit", threads_that_just_fit},
        {"destroyed-pool", destroyed_pool},
        {"host-is-not-charged", host_is_not_charged},
        {"owner-is-charged", owner_is_charged},
        {"released-and-unmapped", released_and_unmapped},
        {"one-unmap-for-several", one_unmap_for_several},
        {"reset-frees-only-its-own", reset_frees_only_its_own},
        {"variants-of-32-bits", variants_of_32_bits},
        {"array-shapes", array_shapes},
        {"graph-is-charged-for-its-peak", graph_is_charged_for_its_peak},
        {"updated-graph", updated_graph},
        {"managed-pools", managed_pools},
        {"managed-pool-of-no-device", managed_pool_of_no_device},
        {"unreadable-pool", unreadable_pool},
        {"last-detach", last_detach},
        {"green-context-ends", green_context_ends},
        {"green-context-is-reset", green_context_is_reset},
        {"green-context-spills", green_context_spills},
        {"free-pending-on-a-green-stream", free_pending_on_a_green_stream},
    };
    return client_main(argv, cases, COUNT(cases));
}
