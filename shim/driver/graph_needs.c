#include "driver/graph_needs.h"

#include "vendor/driver.h"

struct walk {
    struct gs_graph_needs *needs;
    uint64_t held[GS_MAX_DEVICES];
    uint64_t largest[GS_MAX_DEVICES];
    bool found;
    bool is_unreadable;
    bool is_out_of_order; /* the driver promises no order, though it tends to that of making */
};

static struct gs_graph_block *block_at(struct walk *walk, uint64_t pointer)
{
    struct gs_graph_block *block = NULL;
    walk->found = true;
    HASH_FIND(hh, walk->needs->blocks, &pointer, sizeof pointer, block);
    if (block || !(block = calloc(1, sizeof *block)))
        return block;
    block->pointer = pointer;
    HASH_ADD(hh, walk->needs->blocks, pointer, sizeof pointer, block);
    if (GS_HASH_WAS_ADDED(block))
        return block;
    free(block);
    return NULL;
}

static void note_allocation(struct walk *walk, void *node)
{
    CUDA_MEM_ALLOC_NODE_PARAMS params = {0};
    if (gs_real_cuGraphMemAllocNodeGetParams(GS_DRIVER, node, &params) != CUDA_SUCCESS) {
        walk->is_unreadable = true;
        return;
    }
    const CUmemLocation *location = &params.poolProps.location;
    struct gs_graph_block *block = block_at(walk, params.dptr);
    int device = gs_location_device(location);
    if (device == GS_UNKNOWN_LOCATION)
        walk->needs->unknown_location_type = location->type;
    walk->is_unreadable |= !block || device == GS_UNKNOWN_LOCATION;
    if (!block || !gs_is_device(device))
        return;
    block->device = device;
    block->bytes = params.bytesize;
    walk->is_out_of_order |= block->balance++ != 0;
    walk->held[device] = gs_add_saturating(walk->held[device], block->bytes);
    walk->largest[device] = gs_max(walk->largest[device], block->bytes);
    walk->needs->peak[device] = gs_max(walk->needs->peak[device], walk->held[device]);
}

static void note_free(struct walk *walk, void *node)
{
    CUdeviceptr pointer = 0;
    if (gs_real_cuGraphMemFreeNodeGetParams(GS_DRIVER, node, &pointer) != CUDA_SUCCESS)
        return;
    struct gs_graph_block *block = block_at(walk, pointer);
    if (block && block->balance-- > 0)
        walk->held[block->device] = gs_sub_saturating(walk->held[block->device], block->bytes);
}

static void walk_graph(struct walk *walk, void *graph)
{
    size_t count = 0;
    walk->is_unreadable |= gs_real_cuGraphGetNodes(GS_DRIVER, graph, NULL, &count) != CUDA_SUCCESS;
    void **nodes = count ? calloc(count, sizeof *nodes) : NULL;
    if (!nodes || gs_real_cuGraphGetNodes(GS_DRIVER, graph, nodes, &count) != CUDA_SUCCESS) {
        walk->is_unreadable |= count > 0;
        count = 0;
    }
    for (size_t i = 0; i < count; i++) {
        int type = -1;
        void *child = NULL;
        walk->is_unreadable |=
            gs_real_cuGraphNodeGetType(GS_DRIVER, nodes[i], &type) != CUDA_SUCCESS;
        if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
            note_allocation(walk, nodes[i]);
        else if (type == CU_GRAPH_NODE_TYPE_MEM_FREE)
            note_free(walk, nodes[i]);
        else if (type == CU_GRAPH_NODE_TYPE_GRAPH &&
                 gs_real_cuGraphChildGraphNodeGetGraph(GS_DRIVER, nodes[i], &child) == CUDA_SUCCESS)
            walk_graph(walk, child);
        else
            walk->is_unreadable |= type == CU_GRAPH_NODE_TYPE_GRAPH;
    }
    free(nodes);
}

static void drop_blocks(struct gs_graph_needs *needs, bool all)
{
    struct gs_graph_block *block, *next;
    HASH_ITER(hh, needs->blocks, block, next) {
        if (all || !block->balance) {
            /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow uthash's links. */
            HASH_DEL(needs->blocks, block);
            free(block);
        }
    }
}

bool gs_graph_needs_read(struct gs_graph_needs *needs, void *graph)
{
    *needs = (struct gs_graph_needs){0};
    struct walk walk = {.needs = needs};
    walk_graph(&walk, graph);
    if (walk.is_out_of_order)
        memcpy(needs->peak, walk.largest, sizeof needs->peak);
    drop_blocks(needs, false);
    /* Any need at all has the driver asked what the graph took. */
    int device;
    if (walk.is_unreadable) {
        if (!gs_current_device(&device))
            device = 0;
        needs->peak[device] = gs_max(needs->peak[device], 1);
    }
    return walk.found || walk.is_unreadable;
}

void gs_graph_needs_free(struct gs_graph_needs *needs)
{
    drop_blocks(needs, true);
}
