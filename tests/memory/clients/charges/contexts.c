/* The rarer ways for a context to end. */
#include "charges.h"

/* A context that is on the stack twice is still current after its end. */
void last_detach(char **arguments)
{
    (void)arguments;
    client_start(0);
    client_allocate(16 * MIB);
    for (int pushes = 0; pushes < 2; pushes++) {
        CUcontext context;
        MUST(cuCtxCreate, &context, 0, 0);
        if (pushes)
            MUST(cuCtxPushCurrent, context);
        client_allocate(64 * MIB);
        MUST(cuCtxAttach, &context, 0);
        MUST(cuCtxDetach, context);
        EXPECT_USED(16 + 64);
        MUST(cuCtxDetach, context);
        EXPECT_USED(16);
    }
}

static CUcontext enter(CUgreenCtx green)
{
    CUcontext context;
    MUST(cuCtxFromGreenCtx, &context, green);
    MUST(cuCtxPushCurrent, context);
    return context;
}

static CUdeviceptr allocate_in(CUgreenCtx green, size_t mib)
{
    CUcontext context = enter(green);
    CUdeviceptr pointer = (uintptr_t)client_allocate(mib * MIB);
    MUST(cuCtxPopCurrent, &context);
    return pointer;
}

/* Its memory lasts as long as the primary context, which the last green one may take with it. */
void green_context_ends(char **arguments)
{
    (void)arguments;
    client_start(0);
    CUgreenCtx first = client_green_context(0), last = client_green_context(0);
    client_allocate(16 * MIB);
    allocate_in(first, 32);
    allocate_in(last, 64);
    MUST(cuDevicePrimaryCtxRelease, 0);
    MUST(cuGreenCtxDestroy, first);
    EXPECT(CUDA(cuGreenCtxDestroy)(first) != CUDA_SUCCESS);
    EXPECT_USED(16 + 32 + 64);
    MUST(cuGreenCtxDestroy, last);
    EXPECT_USED(0);
}

/* With two devices. */
void green_context_is_reset(char **arguments)
{
    (void)arguments;
    client_start(0);
    CUgreenCtx destroyed = client_green_context(0);
    allocate_in(destroyed, 32);
    MUST(cuGreenCtxDestroy, destroyed);
    allocate_in(client_green_context(0), 64);
    allocate_in(client_green_context(1), 16);
    MUST(cuDevicePrimaryCtxReset, 0);
    EXPECT_USED(0);
    EXPECT_EQUAL(used_on(1), 16 * MIB);
}

/* With `spill`, which an open capture would turn off, and whose free waits for a context. */
void green_context_spills(char **arguments)
{
    (void)arguments;
    client_start(0);
    CUgreenCtx green = client_green_context(0);
    CUdeviceptr spilled = allocate_in(green, LIMIT + 1);
    MUST(cuStreamBeginCapture, client_green_stream(green), CU_STREAM_CAPTURE_MODE_RELAXED);
    MUST(cuGreenCtxDestroy, green);
    MUST(cuMemFree, spilled);
    client_allocate((LIMIT + 1) * MIB);
}

/* With two devices, and the other one's context current. */
void free_pending_on_a_green_stream(char **arguments)
{
    (void)arguments;
    client_start(0);
    client_start(1);
    CUgreenCtx green = client_green_context(0);
    CUstream stream = client_green_stream(green);
    take_and_free(64, stream);
    EXPECT_USED(64);
    MUST(cuStreamSynchronize, stream);

    MUST(cuMemFreeAsync, allocate_in(green, 128), stream);
    EXPECT_USED(128);
    MUST(cuStreamDestroy, stream);
    MUST(cuGreenCtxDestroy, green);
    EXPECT_USED(0);
}
