/*
 * The later ways to begin a capture. Under a limit of 64 MiB with room to spill, a second block of
 * that size shows whether the shim rescues: it must not while this thread is capturing.
 */
#include "taking.h"

#define BYTES (64 * MIB)

static bool is_rescued(void)
{
    CUdeviceptr pointer;
    return CUDA(cuMemAlloc)(&pointer, BYTES) == CUDA_SUCCESS &&
           CUDA(cuMemFree)(pointer) == CUDA_SUCCESS;
}

static int begin_recapture(CUstream stream)
{
    CUgraph graph;
    MUST(cuGraphCreate, &graph, 0);
    return CUDA(cuStreamBeginRecaptureToGraph)(stream, CU_STREAM_CAPTURE_MODE_RELAXED, graph, NULL,
                                               NULL);
}

static int end_capture(CUstream stream)
{
    return CUDA(cuStreamEndCapture)(stream, &(CUgraph){0});
}

static int begin_to_cig(CUstream stream)
{
    CUstreamCigParam list = {STREAM_CIG_DATA_TYPE_VULKAN_COMMAND_BUFFER_HANDLE_NV, &list};
    return CUDA(cuStreamBeginCaptureToCig)(stream, &(CUstreamCigCaptureParams){&list});
}

static int end_to_cig(CUstream stream)
{
    return CUDA(cuStreamEndCaptureToCig)(stream);
}

static void check(int (*begin)(CUstream), int (*end)(CUstream))
{
    client_start(0);
    client_allocate(BYTES);
    CUstream stream = client_stream(), other = client_stream();
    EXPECT(is_rescued());
    EXPECT_EQUAL(begin(stream), CUDA_SUCCESS);
    EXPECT(!is_rescued());
    EXPECT(begin(stream) != CUDA_SUCCESS);
    EXPECT_EQUAL(end(stream), CUDA_SUCCESS);
    EXPECT(is_rescued());

    /* Neither its end nor an end too many closes another capture. */
    MUST(cuStreamBeginCapture, other, CU_STREAM_CAPTURE_MODE_RELAXED);
    EXPECT_EQUAL(begin(stream), CUDA_SUCCESS);
    EXPECT_EQUAL(end(stream), CUDA_SUCCESS);
    EXPECT(end(stream) != CUDA_SUCCESS);
    EXPECT(!is_rescued());
    EXPECT_EQUAL(end_capture(other), CUDA_SUCCESS);
    EXPECT(is_rescued());
}

static void recapture(char **arguments)
{
    (void)arguments;
    check(begin_recapture, end_capture);

    /* A recapture that does not match its graph fails, and is over all the same. */
    CUstream stream = client_stream();
    EXPECT_EQUAL(begin_recapture(stream), CUDA_SUCCESS);
    MUST(cuMemAllocAsync, &(CUdeviceptr){0}, MIB, stream);
    EXPECT_EQUAL(end_capture(stream), CUDA_ERROR_GRAPH_RECAPTURE_FAILURE);
    EXPECT(is_rescued());
}

static void to_cig(char **arguments)
{
    (void)arguments;
    check(begin_to_cig, end_to_cig);
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct client_case cases[] = {{"recapture", recapture}, {"to-cig", to_cig}};
    return client_main(argv, cases, COUNT(cases));
}
