/* What the limit takes for granted of the driver. Exit status 3 means that it is not so. */
#include "facts.h"

#include "taking.h"

#include <err.h>
#include <stdio.h>
#include <string.h>

#define GRAPH_BYTES (96 * MIB)

static CUstream capturing;

static bool capture_is_valid(void)
{
    CUstreamCaptureStatus state;
    MUST(cuStreamIsCapturing, capturing, &state);
    return state == CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

static void expect_harmless(const char *call, int status)
{
    if ((status && status != CUDA_ERROR_NOT_READY) || !capture_is_valid())
        errx(3, "%s gives status %d, and the capture %s", call, status,
             capture_is_valid() ? "is still valid" : "is invalidated");
}

#define HARMLESS(name, ...) expect_harmless(#name, (int)CUDA(name)(__VA_ARGS__))

/* Each call is in the capture mode in which the shim makes it. */
void ask_beside_capture(char **arguments)
{
    (void)arguments;
    client_start(0);
    CUmemoryPool pool;
    CUevent event;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    CUstream other = client_stream();
    client_create_pool(CU_MEM_LOCATION_TYPE_DEVICE, 0); /* a card with no pools ends here */
    capturing = client_stream();
    MUST(cuStreamBeginCapture, capturing, CU_STREAM_CAPTURE_MODE_GLOBAL);
    HARMLESS(cuDeviceGetDefaultMemPool, &pool, 0);
    HARMLESS(cuDeviceGetMemPool, &pool, 0);
    HARMLESS(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
    HARMLESS(cuEventRecord, event, other);

    MUST(cuThreadExchangeStreamCaptureMode, &mode);
    HARMLESS(cuEventQuery, event);
    HARMLESS(cuEventSynchronize, event);
    HARMLESS(cuMemPoolGetAttribute, pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &(uint64_t){0});
    HARMLESS(cuMemPoolTrimTo, pool, 0);
    MUST(cuThreadExchangeStreamCaptureMode, &mode);

    CUDA(cuStreamSynchronize)(capturing);
    if (capture_is_valid())
        errx(1, "not even a synchronise invalidates a capture");
    puts("the capture stays valid through them, and a synchronise invalidates it");
}

static size_t graph_memory(void)
{
    uint64_t bytes;
    MUST(cuDeviceGetGraphMemAttribute, 0, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &bytes);
    return bytes;
}

/* The shim reads the figure as soon as the upload returns. */
void ask_upload(char **arguments)
{
    (void)arguments;
    client_start(0);
    CUdeviceptr kept, freed;
    CUstream stream = client_stream();
    MUST(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    MUST(cuMemAllocAsync, &kept, GRAPH_BYTES / 3, stream);
    MUST(cuMemAllocAsync, &freed, GRAPH_BYTES - GRAPH_BYTES / 3, stream);
    MUST(cuMemsetD8Async, freed, 1, MIB, stream);
    MUST(cuMemFreeAsync, freed, stream);
    CUgraphExec executable = client_instantiate(stream);
    size_t before = graph_memory();
    MUST(cuGraphUpload, executable, stream);
    size_t uploaded = graph_memory();
    MUST(cuGraphLaunch, executable, stream);
    MUST(cuStreamSynchronize, stream);
    size_t launched = graph_memory();
    if (uploaded < GRAPH_BYTES || launched > uploaded)
        errx(3, "a graph of %zu bytes holds %zu after its upload, and %zu after its launch",
             GRAPH_BYTES, uploaded, launched);
    printf("it holds %zu bytes before, and %zu after either\n", before, uploaded);
}

/* Takes the step start, pool or context, and holds what that took until its input ends. */
void ask_idle(char **arguments)
{
    EXPECT(arguments[0]);
    MUST(cuInit, 0);
    if (strcmp(arguments[0], "pool") == 0)
        MUST(cuDeviceGetDefaultMemPool, &(CUmemoryPool){0}, 0);
    else if (strcmp(arguments[0], "context") == 0)
        client_start(0);
    printf("idle after %s\n", arguments[0]);
    getchar();
}
