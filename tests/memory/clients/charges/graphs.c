/* The memory of graphs. */
#include "charges.h"

#include <dlfcn.h>

/* It allocates and frees `mib` three times over. */
static void capture_scratch(size_t mib, CUstream stream)
{
    MUST(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    for (int round = 0; round < 3; round++)
        take_and_free(mib, stream);
}

static CUgraphExec graph_with_scratch(size_t mib, CUstream stream)
{
    capture_scratch(mib, stream);
    return client_instantiate(stream);
}

void graph_is_charged_for_its_peak(char **arguments)
{
    (void)arguments;
    client_start(0);
    CUstream stream = client_stream();
    CUgraphExec fits = graph_with_scratch(192, stream), other = graph_with_scratch(160, stream);
    CUgraphExec too_large = graph_with_scratch(LIMIT + 1, stream);
    EXPECT_USED(0);
    for (int round = 0; round < 6; round++)
        MUST(cuGraphLaunch, round % 2 ? fits : other, stream);
    EXPECT_USED(192);
    EXPECT_REFUSED(cuGraphUpload, too_large, stream);
    EXPECT_REFUSED(cuGraphLaunch, too_large, stream);

    void *block = client_allocate(128 * MIB);
    EXPECT_USED(128);
    EXPECT_REFUSED(cuGraphLaunch, fits, stream);
    MUST(cuMemFree, (uintptr_t)block);
    MUST(cuGraphLaunch, fits, stream);

    uint64_t most;
    MUST(cuDeviceGetGraphMemAttribute, 0, CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH, &most);
    EXPECT_EQUAL(most, 192 * MIB);
}

/* Ends the capture. The header gives the call's first name to its second variant. */
static int update(CUgraphExec executable, CUstream stream, bool by_first_variant)
{
    int (*first)(CUgraphExec, CUgraph, CUgraphNode *, CUgraphExecUpdateResult *) =
        dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGraphExecUpdate");
    CUgraph graph;
    CUgraphExecUpdateResultInfo info;
    MUST(cuStreamEndCapture, stream, &graph);
    int status = by_first_variant ? first(executable, graph, &info.errorNode, &info.result)
                                  : (int)CUDA(cuGraphExecUpdate)(executable, graph, &info);
    MUST(cuGraphDestroy, graph);
    return status;
}

void updated_graph(char **arguments)
{
    (void)arguments;
    client_start(0);
    CUstream stream = client_stream();
    CUgraphExec executable = graph_with_scratch(64, stream);
    MUST(cuGraphLaunch, executable, stream);
    for (int variant = 0; variant < 2; variant++) {
        capture_scratch(LIMIT + 64, stream);
        EXPECT_EQUAL(update(executable, stream, variant), CUDA_SUCCESS);
        EXPECT_REFUSED(cuGraphLaunch, executable, stream);

        MUST(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
        EXPECT_EQUAL(update(executable, stream, variant), CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
        EXPECT_REFUSED(cuGraphLaunch, executable, stream);

        capture_scratch(128, stream);
        EXPECT_EQUAL(update(executable, stream, variant), CUDA_SUCCESS);
        MUST(cuGraphLaunch, executable, stream);
        EXPECT_USED(128);
    }
    uint64_t most;
    MUST(cuDeviceGetGraphMemAttribute, 0, CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH, &most);
    EXPECT_EQUAL(most, 128 * MIB);
}
