/* Spilled memory at work. Each case runs under a limit of 64 MiB, with room to spill. */
#include "gpushim.h"
#include "taking.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

#define BYTES (64 * MIB)
#define SAMPLE 4096

static uint64_t spilled(void)
{
    struct gpushim_usage usage;
    EXPECT_EQUAL(gpushim_get_usage(0, &usage, sizeof usage), GPUSHIM_OK);
    return usage.spilled;
}

static uint64_t used(void)
{
    struct gpushim_usage usage;
    EXPECT_EQUAL(gpushim_get_usage(0, &usage, sizeof usage), GPUSHIM_OK);
    return usage.used;
}

static CUdeviceptr take_spilled(void)
{
    CUdeviceptr pointer = (uintptr_t)client_allocate(BYTES);
    EXPECT_EQUAL(spilled(), BYTES);
    return pointer;
}

static void expect_filled(CUdeviceptr pointer, int value)
{
    unsigned char got[SAMPLE], wanted[SAMPLE];
    memset(wanted, value, sizeof wanted);
    MUST(cuMemcpyDtoH, got, pointer, sizeof got);
    EXPECT(memcmp(got, wanted, sizeof got) == 0);
}

/* The copy out of it is still queued at each free. */
static void every_free(char **arguments)
{
    (void)arguments;
    client_start(0);
    CUdeviceptr on_device = (uintptr_t)client_allocate(BYTES);
    CUstream stream = client_stream();
    for (int way = 1; way <= 3; way++) {
        CUdeviceptr pointer = take_spilled(), last = pointer + BYTES - SAMPLE;
        MUST(cuMemsetD8Async, last, (unsigned char)way, SAMPLE, stream);
        MUST(cuMemcpyDtoDAsync, on_device, last, SAMPLE, stream);
        if (way == 1) {
            MUST(cuMemFree, pointer);
        } else if (way == 2) {
            MUST(cuMemFreeAsync, pointer, stream);
        } else {
            MUST(cuStreamSynchronize, stream);
            MUST(cuMemFreeHost, (void *)pointer);
        }
        EXPECT_EQUAL(spilled(), 0);
        MUST(cuStreamSynchronize, stream);
        expect_filled(on_device, way);
    }
    take_spilled();
    MUST(cuDevicePrimaryCtxReset, 0);
    EXPECT_EQUAL(spilled(), 0);
}

/* Every copy and fill has both ends in the block, wherever its seams are. */
static void expect_whole_block_works(CUdeviceptr block, size_t bytes)
{
    unsigned char *wanted = client_host(bytes, 1), *got = client_host(bytes, 1);
    for (size_t i = 0; i < bytes; i++)
        wanted[i] = (unsigned char)(i % 253);
    MUST(cuMemcpyHtoD, block, wanted, bytes);
    MUST(cuMemcpyDtoD, block, block + bytes / 2, bytes / 2);
    memcpy(wanted, wanted + bytes / 2, bytes / 2);
    MUST(cuMemcpyDtoH, got, block, bytes);
    EXPECT(memcmp(got, wanted, bytes) == 0);

    MUST(cuMemsetD8, block + 1, 9, bytes - 2);
    memset(wanted + 1, 9, bytes - 2);
    MUST(cuMemsetD32Async, block + 8, 0x05050505, bytes / 4 - 4, NULL);
    memset(wanted + 8, 5, bytes - 16);
    MUST(cuMemcpyDtoHAsync, got, block, bytes, NULL);
    MUST(cuCtxSynchronize);
    EXPECT(memcmp(got, wanted, bytes) == 0);
    free(wanted);
    free(got);
}

/* Returns whether it says that it is the device's. If it does not, the CPU must reach it. */
static bool ask_about(CUdeviceptr address)
{
    unsigned type;
    MUST(cuPointerGetAttribute, &type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address);
    if (type == CU_MEMORYTYPE_HOST)
        *(volatile char *)address = 1;
    return type == CU_MEMORYTYPE_DEVICE;
}

static void expect_one_block(CUdeviceptr block, size_t bytes, CUdeviceptr address)
{
    CUdeviceptr start, first, same;
    size_t size, range;
    CUcontext context, current;
    unsigned long long id, id_of_start;
    CUpointer_attribute attributes[] = {
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE,
        CU_POINTER_ATTRIBUTE_DEVICE_POINTER, CU_POINTER_ATTRIBUTE_CONTEXT,
        CU_POINTER_ATTRIBUTE_BUFFER_ID};
    MUST(cuPointerGetAttributes, COUNT(attributes), attributes,
         (void *[]){&first, &range, &same, &context, &id}, address);
    MUST(cuPointerGetAttribute, &id_of_start, CU_POINTER_ATTRIBUTE_BUFFER_ID, block);
    MUST(cuMemGetAddressRange, &start, &size, address);
    MUST(cuCtxGetCurrent, &current);
    EXPECT(start == block && first == block && same == address);
    EXPECT(size == bytes && range == bytes && context == current && id == id_of_start);
}

/* A request of 80 MiB less a little. The argument says how much of it must be on the host. */
static void shortfall(char **arguments)
{
    size_t bytes = 80 * MIB - SAMPLE, on_host = client_size(arguments[0]);
    client_start(0);
    for (int way = 1; way <= 3; way++) {
        bool is_range = on_host < bytes || (way == 2 && !getenv("NO_HOST_CHUNKS"));
        CUdeviceptr block;
        if (way == 2)
            MUST(cuMemAllocAsync, &block, bytes, NULL);
        else
            MUST(cuMemAlloc, &block, bytes);
        EXPECT_EQUAL(spilled(), is_range ? on_host : bytes);
        EXPECT_EQUAL(used(), 80 * MIB - on_host);
        expect_whole_block_works(block, bytes);
        for (CUdeviceptr at = block + 5; at < block + bytes; at += 11 * MIB) {
            EXPECT_EQUAL(ask_about(at), is_range);
            expect_one_block(block, bytes, at);
        }
        MUST(cuMemsetD8Async, block, 1, bytes, NULL);
        if (way == 1)
            MUST(cuMemFree, block);
        else if (way == 2)
            MUST(cuMemFreeAsync, block, NULL);
        else
            MUST(cuDevicePrimaryCtxReset, 0);
        client_start(0);
        MUST(cuCtxSynchronize);
        EXPECT_EQUAL(spilled() + used(), 0);
    }
}

/* As PyTorch's expandable segments do, it maps three handles side by side. The second spills. */
static void own_seams(char **arguments)
{
    (void)arguments;
    client_start(0);
    size_t piece = 4 * MIB;
    CUdeviceptr start, rest = (uintptr_t)client_allocate(BYTES - piece);
    CUmemAllocationProp properties = client_physical_properties(CU_MEM_LOCATION_TYPE_DEVICE, 0);
    MUST(cuMemAddressReserve, &start, 3 * piece, 0, 0, 0);
    for (size_t i = 0; i < 3; i++) {
        CUmemGenericAllocationHandle handle;
        if (i == 2)
            MUST(cuMemFree, rest);
        MUST(cuMemCreate, &handle, piece, &properties, 0);
        MUST(cuMemMap, start + i * piece, piece, 0, handle, 0);
    }
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    MUST(cuMemSetAccess, start, 3 * piece, &access, 1);
    EXPECT_EQUAL(spilled(), piece);
    expect_whole_block_works(start, 3 * piece);
    EXPECT(ask_about(start + piece));
    *(volatile char *)(start + piece) = 1;

    /* A fill that is too long is refused whole. */
    EXPECT_EQUAL(CUDA(cuMemsetD8)(start + SAMPLE, 3, 3 * piece), CUDA_ERROR_INVALID_VALUE);
    expect_filled(start + SAMPLE, 5);
}

static void wait_for_post(void *semaphore)
{
    sem_wait(semaphore);
}

/* The stream is held up until after the free, and still has a copy to make from the block. */
static void late_free(char **arguments)
{
    (void)arguments;
    static sem_t gate;
    client_start(0);
    CUdeviceptr on_device = (uintptr_t)client_allocate(BYTES), block;
    CUstream stream = client_stream();
    sem_init(&gate, 0, 0);
    MUST(cuMemAllocAsync, &block, BYTES, stream);
    MUST(cuLaunchHostFunc, stream, wait_for_post, &gate);
    MUST(cuMemsetD8Async, block, 4, SAMPLE, stream);
    MUST(cuMemcpyDtoDAsync, on_device, block, SAMPLE, stream);
    MUST(cuMemFreeAsync, block, stream);
    EXPECT_EQUAL(spilled(), BYTES);
    sem_post(&gate);
    MUST(cuStreamSynchronize, stream);
    EXPECT_EQUAL(spilled(), 0);
    expect_filled(on_device, 4);
}

/* Another stream is held up all through, and a refusal finds the memory of a late free. */
static void free_beside_work(char **arguments)
{
    (void)arguments;
    static sem_t gates[2];
    client_start(0);
    CUstream streams[] = {client_stream(), client_stream()};
    CUdeviceptr range, on_host;
    size_t pitch;
    for (size_t i = 0; i < COUNT(streams); i++)
        sem_init(&gates[i], 0, 0);
    MUST(cuMemAllocAsync, &range, 80 * MIB, streams[0]);
    MUST(cuMemAllocAsync, &on_host, BYTES, streams[0]);
    MUST(cuLaunchHostFunc, streams[1], wait_for_post, &gates[1]);
    MUST(cuMemFreeAsync, on_host, streams[0]);
    EXPECT_EQUAL(spilled(), 24 * MIB);
    sem_post(&gates[1]);

    MUST(cuLaunchHostFunc, streams[0], wait_for_post, &gates[0]);
    MUST(cuMemFreeAsync, range, streams[0]);
    sem_post(&gates[0]);
    while (CUDA(cuStreamQuery)(streams[0]) != CUDA_SUCCESS)
        continue;
    MUST(cuMemAllocPitch, &range, &pitch, MIB, 64, 4);
}

/* The card has room for them all. */
static void other_pools(char **arguments)
{
    (void)arguments;
    client_start(0);
    CUmemPoolProps properties = {CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, .id = 0},
                                 .maxSize = 32 * MIB};
    CUmemoryPool small, exported;
    CUdeviceptr block;
    MUST(cuMemPoolCreate, &small, &properties);
    EXPECT_EQUAL(CUDA(cuMemAllocFromPoolAsync)(&block, BYTES, small, NULL),
                 CUDA_ERROR_OUT_OF_MEMORY);
    properties.handleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    properties.maxSize = 0;
    MUST(cuMemPoolCreate, &exported, &properties);
    client_allocate(1000 * MIB);
    EXPECT_EQUAL(CUDA(cuMemAllocFromPoolAsync)(&block, BYTES, exported, NULL),
                 CUDA_ERROR_OUT_OF_MEMORY);
    MUST(cuMemAllocFromPoolAsync, &block, BYTES, client_create_pool(CU_MEM_LOCATION_TYPE_DEVICE, 0),
         NULL);
    EXPECT_EQUAL(spilled(), BYTES);
}

static void virtual_memory(char **arguments)
{
    (void)arguments;
    client_start(0);
    client_allocate(BYTES);
    CUmemGenericAllocationHandle handle;
    CUmemAllocationProp properties = client_physical_properties(CU_MEM_LOCATION_TYPE_DEVICE, 0);
    properties.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    MUST(cuMemCreate, &handle, BYTES, &properties, 0);
    CUdeviceptr address = client_map(handle, BYTES);
    MUST(cuMemRelease, handle);
    MUST(cuMemsetD8, address, 7, SAMPLE);
    expect_filled(address, 7);
    EXPECT_EQUAL(spilled(), BYTES);
    MUST(cuMemUnmap, address, BYTES);
    EXPECT_EQUAL(spilled(), 0);
}

CUresult cuIpcGetMemHandle(void *handle, CUdeviceptr pointer);

static void export_both(char **arguments)
{
    (void)arguments;
    client_start(0);
    char handle[64];
    CUDA(cuIpcGetMemHandle)(handle, (uintptr_t)client_allocate(BYTES));
    EXPECT(CUDA(cuIpcGetMemHandle)(handle, take_spilled() + MIB) != CUDA_SUCCESS);
}

static void during_a_capture(char **arguments)
{
    (void)arguments;
    client_start(0);
    client_allocate(BYTES);
    CUstream stream = client_stream();
    CUdeviceptr pointer;
    MUST(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_RELAXED);
    EXPECT_EQUAL(CUDA(cuMemAlloc)(&pointer, BYTES), CUDA_ERROR_OUT_OF_MEMORY);
    client_instantiate(stream);
    take_spilled();

    MUST(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_RELAXED);
    MUST(cuDevicePrimaryCtxReset, 0);
    client_start(0);
    client_allocate(BYTES);
    take_spilled();
}

/* A stream-ordered free is no harm to another stream's capture. */
static void free_beside_a_capture(char **arguments)
{
    (void)arguments;
    client_start(0);
    client_allocate(BYTES);
    CUdeviceptr pointer = take_spilled();
    CUstream capturing = client_stream(), other = client_stream();
    MUST(cuStreamBeginCapture, capturing, CU_STREAM_CAPTURE_MODE_GLOBAL);
    MUST(cuMemFreeAsync, pointer, other);
    client_instantiate(capturing);
    EXPECT_EQUAL(spilled(), 0);
}

static void *spill_and_free(void *unused)
{
    client_start(0);
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    MUST(cuThreadExchangeStreamCaptureMode, &mode);
    CUdeviceptr block = (uintptr_t)client_allocate(80 * MIB);
    MUST(cuMemsetD8Async, block, 1, 80 * MIB, client_stream());
    MUST(cuMemFree, block);
    return unused;
}

/* The free cannot wait for the context, so the block stays until the capture is over. */
static void beside_a_capture(char **arguments)
{
    (void)arguments;
    client_start(0);
    CUstream stream = client_stream();
    pthread_t thread;
    MUST(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    pthread_create(&thread, NULL, spill_and_free, NULL);
    pthread_join(thread, NULL);
    EXPECT(spilled() > 0);
    client_instantiate(stream);
    MUST(cuCtxSynchronize);
    EXPECT_EQUAL(spilled(), 0);

    client_allocate(BYTES);
    MUST(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_RELAXED);
    MUST(cuStreamDestroy, stream);
    MUST(cuMemFree, take_spilled());
    client_start(1);
    MUST(cuStreamBeginCapture, client_stream(), CU_STREAM_CAPTURE_MODE_RELAXED);
    client_start(0);
    MUST(cuMemFree, take_spilled());
    EXPECT_EQUAL(spilled(), 0);
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct client_case cases[] = {
        {"every-free", every_free},
        {"shortfall", shortfall},
        {"own-seams", own_seams},
        {"late-free", late_free},
        {"free-beside-work", free_beside_work},
        {"other-pools", other_pools},
        {"beside-a-capture", beside_a_capture},
        {"virtual-memory", virtual_memory},
        {"export", export_both},
        {"during-a-capture", during_a_capture},
        {"free-beside-a-capture", free_beside_a_capture},
    };
    return client_main(argv, cases, COUNT(cases));
}
