/* Spilled memory at work. Each case runs under a limit of 64 MiB, with room to spill. */
#include "gpushim.h"
#include "taking.h"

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

int main(int argc, char **argv)
{
    (void)argc;
    static const struct client_case cases[] = {
        {"every-free", every_free},
        {"virtual-memory", virtual_memory},
        {"export", export_both},
        {"during-a-capture", during_a_capture},
        {"free-beside-a-capture", free_beside_a_capture},
    };
    return client_main(argv, cases, COUNT(cases));
}
