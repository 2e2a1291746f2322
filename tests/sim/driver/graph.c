/* Graphs. A node can depend only on older ones, so the order of their making is a valid one. */
#include "driver.h"

struct CUgraphNode_st {
    struct node node;
    CUgraph graph;
    CUgraphNode prev, next;
};

struct CUgraph_st {
    CUgraphNode nodes;
    size_t count;
};

struct CUgraphExec_st {
    int device;
    bool frees_on_launch;
    size_t count;
    struct node nodes[];
};

static struct node share(struct node node)
{
    node.work->references++;
    return node;
}

CUgraph graph_new(void)
{
    return handle_new(HANDLE_GRAPH, sizeof(struct CUgraph_st));
}

void graph_delete(CUgraph graph)
{
    CUgraphNode node, next;
    DL_FOREACH_SAFE(graph->nodes, node, next) {
        work_drop(node->node.work);
        handle_delete(node);
    }
    handle_delete(graph);
}

CUgraphNode graph_append(CUgraph graph, struct node node)
{
    if (!handle_is(graph, HANDLE_GRAPH))
        sim_abort("a graph was destroyed while a stream was capturing into it");
    CUgraphNode added = handle_new(HANDLE_NODE, sizeof *added);
    added->node = node;
    added->graph = graph;
    DL_APPEND(graph->nodes, added);
    graph->count++;
    return added;
}

CUresult graph_exchange_work(CUgraph original, CUgraph recaptured)
{
    REQUIRE(handle_is(original, HANDLE_GRAPH) && original->count == recaptured->count,
            CUDA_ERROR_GRAPH_RECAPTURE_FAILURE);
    for (CUgraphNode a = original->nodes, b = recaptured->nodes; a; a = a->next, b = b->next) {
        struct node before = a->node;
        REQUIRE(before.type == b->node.type, CUDA_ERROR_GRAPH_RECAPTURE_FAILURE);
        a->node = b->node;
        b->node = before;
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphCreate(CUgraph *graph, unsigned int flags)
{
    ENTER();
    REQUIRE_VALUE(graph && flags == 0);
    *graph = graph_new();
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph)
{
    ENTER();
    REQUIRE_VALUE(handle_is(graph, HANDLE_GRAPH));
    graph_delete(graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    ENTER();
    REQUIRE_VALUE(handle_is(graph, HANDLE_GRAPH) && count);
    CUgraphNode node = graph->nodes;
    for (size_t i = 0; nodes && i < *count; i++) {
        nodes[i] = node;
        node = node ? node->next : NULL;
    }
    if (!nodes || *count > graph->count)
        *count = graph->count;
    return CUDA_SUCCESS;
}

static CUresult make_node(struct node *node, CUgraphNodeParams *params)
{
    switch (params->type) {
    case CU_GRAPH_NODE_TYPE_EMPTY:
        *node = (struct node){.type = params->type, .work = work_new(NULL, NULL, NULL)};
        return CUDA_SUCCESS;
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        return graph_allocation_node(node, &params->alloc);
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        return graph_free_node(node, params->free.dptr);
    default:
        return CUDA_ERROR_NOT_SUPPORTED;
    }
}

CUresult cuGraphAddNode(CUgraphNode *added, CUgraph graph, const CUgraphNode *after, size_t count,
                        CUgraphNodeParams *params)
{
    ENTER();
    REQUIRE_VALUE(added && params && handle_is(graph, HANDLE_GRAPH) && (after || count == 0));
    for (size_t i = 0; i < count; i++)
        REQUIRE_VALUE(handle_is(after[i], HANDLE_NODE) && after[i]->graph == graph);
    struct node node;
    TRY(make_node(&node, params));
    *added = graph_append(graph, node);
    return CUDA_SUCCESS;
}

CUresult cuGraphAddNode_v2(CUgraphNode *added, CUgraph graph, const CUgraphNode *after,
                           const CUgraphEdgeData *edges, size_t count, CUgraphNodeParams *params)
{
    (void)edges;
    return cuGraphAddNode(added, graph, after, count, params);
}

CUresult cuGraphAddMemAllocNode(CUgraphNode *added, CUgraph graph, const CUgraphNode *after,
                                size_t count, CUDA_MEM_ALLOC_NODE_PARAMS *params)
{
    REQUIRE_VALUE(params);
    CUgraphNodeParams general = {.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC, .alloc = *params};
    TRY(cuGraphAddNode(added, graph, after, count, &general));
    params->dptr = general.alloc.dptr;
    return CUDA_SUCCESS;
}

CUresult cuGraphAddMemFreeNode(CUgraphNode *added, CUgraph graph, const CUgraphNode *after,
                               size_t count, CUdeviceptr address)
{
    CUgraphNodeParams general = {.type = CU_GRAPH_NODE_TYPE_MEM_FREE, .free = {address}};
    return cuGraphAddNode(added, graph, after, count, &general);
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type)
{
    ENTER();
    REQUIRE_VALUE(handle_is(node, HANDLE_NODE) && type);
    *type = node->node.type;
    return CUDA_SUCCESS;
}

static bool is_node_of(CUgraphNode node, CUgraphNodeType type)
{
    return handle_is(node, HANDLE_NODE) && node->node.type == type;
}

CUresult cuGraphMemAllocNodeGetParams(CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS *params)
{
    ENTER();
    REQUIRE_VALUE(is_node_of(node, CU_GRAPH_NODE_TYPE_MEM_ALLOC) && params);
    *params = graph_allocation_params(node->node.allocation);
    return CUDA_SUCCESS;
}

CUresult cuGraphMemFreeNodeGetParams(CUgraphNode node, CUdeviceptr *address)
{
    ENTER();
    REQUIRE_VALUE(is_node_of(node, CU_GRAPH_NODE_TYPE_MEM_FREE) && address);
    *address = graph_allocation_params(node->node.allocation).dptr;
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *exec, CUgraph graph, unsigned long long flags)
{
    ENTER_CONTEXT(context);
    REQUIRE_VALUE(exec && handle_is(graph, HANDLE_GRAPH));
    REQUIRE(capacity_take(context->device, sim_settings()->graph_memory), CUDA_ERROR_OUT_OF_MEMORY);
    CUgraphExec made = handle_new(HANDLE_EXEC, sizeof *made + graph->count * sizeof(struct node));
    made->device = context->device;
    made->frees_on_launch = flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    CUgraphNode node;
    DL_FOREACH(graph->nodes, node)
        made->nodes[made->count++] = share(node->node);
    *exec = made;
    return CUDA_SUCCESS;
}

static CUgraphExecUpdateResultInfo compare(CUgraphExec exec, CUgraph graph)
{
    if (exec->count != graph->count)
        return (CUgraphExecUpdateResultInfo){.result = CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED};
    CUgraphNode node = graph->nodes;
    for (size_t i = 0; i < exec->count; i++, node = node->next)
        if (node->node.type != exec->nodes[i].type)
            return (CUgraphExecUpdateResultInfo){CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED,
                                                 .errorNode = node};
    return (CUgraphExecUpdateResultInfo){.result = CU_GRAPH_EXEC_UPDATE_SUCCESS};
}

/* The header sets no limit on how a memory node may change. Queued launches keep the old nodes. */
CUresult cuGraphExecUpdate(CUgraphExec exec, CUgraph graph, CUgraphExecUpdateResultInfo *info)
{
    ENTER();
    REQUIRE_VALUE(info);
    *info = (CUgraphExecUpdateResultInfo){.result = CU_GRAPH_EXEC_UPDATE_ERROR};
    REQUIRE_VALUE(handle_is(exec, HANDLE_EXEC) && handle_is(graph, HANDLE_GRAPH));
    *info = compare(exec, graph);
    REQUIRE(info->result == CU_GRAPH_EXEC_UPDATE_SUCCESS, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    CUgraphNode node = graph->nodes;
    for (size_t i = 0; i < exec->count; i++, node = node->next) {
        work_drop(exec->nodes[i].work);
        exec->nodes[i] = share(node->node);
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec exec)
{
    ENTER();
    REQUIRE_VALUE(handle_is(exec, HANDLE_EXEC));
    for (size_t i = 0; i < exec->count; i++)
        work_drop(exec->nodes[i].work);
    capacity_give_back(exec->device, sim_settings()->graph_memory);
    handle_delete(exec);
    return CUDA_SUCCESS;
}

CUresult cuGraphUpload(CUgraphExec exec, CUstream stream)
{
    ENTER_STREAM(stream);
    REQUIRE_VALUE(handle_is(exec, HANDLE_EXEC));
    TRY(capture_refuse(stream));
    return graph_memory_reserve(exec->nodes, exec->count);
}

CUresult cuGraphLaunch(CUgraphExec exec, CUstream stream)
{
    ENTER_STREAM(stream);
    REQUIRE_VALUE(handle_is(exec, HANDLE_EXEC));
    TRY(capture_refuse(stream));
    struct work *completion;
    TRY(graph_memory_launch(exec->nodes, exec->count, exec->frees_on_launch, &completion));
    for (size_t i = 0; i < exec->count; i++)
        queue_push(stream, share(exec->nodes[i]).work);
    queue_push(stream, completion);
    sim_trace("graph-launch nodes=%zu", exec->count);
    return CUDA_SUCCESS;
}
