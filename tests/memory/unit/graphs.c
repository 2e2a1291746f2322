/* What a graph needs, for kinds of graph that the simulator does not make. */
#include "driver/graph_needs.h"
#include "vendor/driver.h"

#include <assert.h>

/* A graph is an array of these that ends with a type of 0. */
struct node {
    int type;
    CUdeviceptr pointer;
    size_t bytes;
    struct node *child;
};

#define TAKE(pointer, bytes)                                                                       \
    {                                                                                              \
        CU_GRAPH_NODE_TYPE_MEM_ALLOC, pointer, bytes, NULL                                         \
    }
#define GIVE(pointer)                                                                              \
    {                                                                                              \
        CU_GRAPH_NODE_TYPE_MEM_FREE, pointer, 0, NULL                                              \
    }
#define CHILD(graph)                                                                               \
    {                                                                                              \
        CU_GRAPH_NODE_TYPE_GRAPH, 0, 0, graph                                                      \
    }
#define GRAPH(...) ((struct node[]){__VA_ARGS__, {0}})

static int get_nodes(struct node *graph, void **nodes, size_t *count)
{
    for (*count = 0; graph[*count].type; ++*count)
        if (nodes)
            nodes[*count] = &graph[*count];
    return CUDA_SUCCESS;
}

static int get_type(const struct node *node, int *type)
{
    *type = node->type;
    return CUDA_SUCCESS;
}

static int get_allocation(const struct node *node, CUDA_MEM_ALLOC_NODE_PARAMS *params)
{
    params->poolProps.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    params->dptr = node->pointer;
    params->bytesize = node->bytes;
    return CUDA_SUCCESS;
}

static int get_freed(const struct node *node, CUdeviceptr *pointer)
{
    *pointer = node->pointer;
    return CUDA_SUCCESS;
}

static int get_child(const struct node *node, void **child)
{
    *child = node->child;
    return node->child ? CUDA_SUCCESS : CUDA_ERROR_UNKNOWN;
}

static int get_total(size_t *total)
{
    *total = 1000;
    return CUDA_SUCCESS;
}

static uint64_t peak_of(struct node *graph)
{
    struct gs_graph_needs needs;
    bool has_needs = gs_graph_needs_read(&needs, graph);
    gs_graph_needs_free(&needs);
    return has_needs ? needs.peak[0] : 0;
}

int main(void)
{
    GS_DRIVER->slots[GS_cuGraphGetNodes] = get_nodes;
    GS_DRIVER->slots[GS_cuGraphNodeGetType] = get_type;
    GS_DRIVER->slots[GS_cuGraphMemAllocNodeGetParams] = get_allocation;
    GS_DRIVER->slots[GS_cuGraphMemFreeNodeGetParams] = get_freed;
    GS_DRIVER->slots[GS_cuGraphChildGraphNodeGetGraph] = get_child;
    GS_DRIVER->slots[GS_cuDeviceTotalMem_v2] = get_total;

    assert(peak_of(GRAPH(TAKE(1, 10), GIVE(1), TAKE(2, 30))) == 30);
    assert(peak_of(GRAPH(TAKE(1, 10), CHILD(GRAPH(TAKE(2, 30), GIVE(2))), GIVE(1))) == 40);
    /* Nodes that are listed out of order prove only that the largest block is needed. */
    assert(peak_of(GRAPH(GIVE(1), TAKE(1, 10), TAKE(2, 30))) == 30);
    /* Any need at all has the driver asked afterwards what the graph took. */
    assert(peak_of(GRAPH(CHILD(NULL))) == 1);
    return 0;
}
