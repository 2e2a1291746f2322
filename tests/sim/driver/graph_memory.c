/*
 * Memory that graphs allocate. A node has its address from the start, but the card is charged only
 * at upload or launch, for the graph's peak, and gets it back only at a trim.
 */
#include "driver.h"

struct graph_allocation {
    CUDA_MEM_ALLOC_NODE_PARAMS params;
    struct region *region;
    unsigned reached_by;
    /* As of the calls made so far, and as of the node that a dry run has reached. */
    bool is_live, is_live_in_dry_run;
    /* One for each piece of work that names it, and one while it is live. */
    int references;
};

struct graph_pool {
    size_t live, running_peak, reserved;
    size_t used_high, reserved_high;
};

static struct graph_pool pools[MAX_CARDS];
static size_t unfinished_uses;

static size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

static size_t used_of(const struct graph_pool *pool)
{
    return larger(pool->live, pool->running_peak);
}

static void drop(void *work)
{
    struct graph_allocation *allocation = work;
    if (--allocation->references > 0)
        return;
    pages_release(allocation->region->base, allocation->region->bytes);
    region_remove(allocation->region);
    free(allocation);
}

static int run_allocation(void *work)
{
    struct graph_allocation *allocation = work;
    region_forget_contents(allocation->region);
    allocation->region->reached_by = allocation->reached_by;
    return CUDA_SUCCESS;
}

static int run_free(void *work)
{
    struct graph_allocation *allocation = work;
    region_forget_contents(allocation->region);
    allocation->region->reached_by = 0;
    return CUDA_SUCCESS;
}

static struct node node_of(struct graph_allocation *allocation, CUgraphNodeType type)
{
    allocation->references++;
    int (*run)(void *) = type == CU_GRAPH_NODE_TYPE_MEM_ALLOC ? run_allocation : run_free;
    return (struct node){type, work_new(run, drop, allocation), allocation};
}

CUresult graph_allocation_node(struct node *node, CUDA_MEM_ALLOC_NODE_PARAMS *params)
{
    int device;
    TRY(location_place(&params->poolProps.location, &device));
    REQUIRE_VALUE(device != HOST && params->bytesize > 0);
    REQUIRE_VALUE(params->poolProps.allocType == CU_MEM_ALLOCATION_TYPE_PINNED);
    unsigned reached_by = 1U << device;
    TRY(access_apply(&reached_by, params->accessDescs, params->accessDescCount));
    params->dptr = pages_reserve(params->bytesize, STEP_BYTES);
    REQUIRE(params->dptr, CUDA_ERROR_OUT_OF_MEMORY);

    struct graph_allocation *allocation = sim_calloc(1, sizeof *allocation);
    allocation->params = *params;
    allocation->params.accessDescs = NULL;
    allocation->params.accessDescCount = 0;
    allocation->reached_by = reached_by;
    allocation->region = region_add(REGION_GRAPH, params->dptr, params->bytesize, device);
    allocation->region->reached_by = 0;
    allocation->region->charged = round_up(params->bytesize, STEP_BYTES);
    allocation->region->source = allocation;
    *node = node_of(allocation, CU_GRAPH_NODE_TYPE_MEM_ALLOC);
    return CUDA_SUCCESS;
}

CUresult graph_free_node(struct node *node, CUdeviceptr address)
{
    const struct region *region = region_at(address, REGION_GRAPH);
    REQUIRE_VALUE(region);
    *node = node_of(region->source, CU_GRAPH_NODE_TYPE_MEM_FREE);
    return CUDA_SUCCESS;
}

CUDA_MEM_ALLOC_NODE_PARAMS graph_allocation_params(const struct graph_allocation *allocation)
{
    return allocation->params;
}

/* Finds each device's peak. False if a node allocates what is live, or frees what is not. */
static bool dry_run(const struct node *nodes, size_t count, bool frees_first,
                    size_t peaks[MAX_CARDS])
{
    size_t live[MAX_CARDS];
    for (int device = 0; device < MAX_CARDS; device++)
        peaks[device] = live[device] = pools[device].live;
    for (size_t i = 0; i < count; i++)
        if (nodes[i].allocation)
            nodes[i].allocation->is_live_in_dry_run = nodes[i].allocation->is_live;

    bool is_valid = true;
    for (size_t i = 0; i < count; i++) {
        struct graph_allocation *allocation = nodes[i].allocation;
        bool allocates = nodes[i].type == CU_GRAPH_NODE_TYPE_MEM_ALLOC;
        if (!allocation)
            continue;
        if (allocation->is_live_in_dry_run == allocates) {
            is_valid &= allocates && frees_first;
            continue;
        }
        int device = allocation->region->place;
        allocation->is_live_in_dry_run = allocates;
        live[device] += allocates ? allocation->region->charged : -allocation->region->charged;
        peaks[device] = larger(peaks[device], live[device]);
    }
    return is_valid;
}

static CUresult reserve(const size_t peaks[MAX_CARDS])
{
    for (int device = 0; device < MAX_CARDS; device++) {
        struct graph_pool *pool = &pools[device];
        size_t target = round_up(peaks[device], POOL_STEP_BYTES);
        if (target <= pool->reserved)
            continue;
        REQUIRE(capacity_take(device, target - pool->reserved), CUDA_ERROR_OUT_OF_MEMORY);
        pool->reserved = target;
        pool->reserved_high = larger(pool->reserved_high, target);
    }
    return CUDA_SUCCESS;
}

CUresult graph_memory_reserve(const struct node *nodes, size_t count)
{
    size_t peaks[MAX_CARDS];
    dry_run(nodes, count, true, peaks);
    return reserve(peaks);
}

/* The caller holds a reference of its own, through a node. */
static void set_live(struct graph_allocation *allocation, bool is_live)
{
    const struct region *region = allocation->region;
    if (allocation->is_live == is_live)
        return;
    allocation->is_live = is_live;
    allocation->references += is_live ? 1 : -1;
    pools[region->place].live += is_live ? region->charged : -region->charged;
    region_trace(is_live ? "alloc" : "free", region);
}

static void finish_use(void *work)
{
    (void)work;
    if (--unfinished_uses > 0)
        return;
    for (int device = 0; device < MAX_CARDS; device++)
        pools[device].running_peak = 0;
}

/* The memory counts as used until `completion` has been dropped. */
CUresult graph_memory_launch(const struct node *nodes, size_t count, bool frees_first,
                             struct work **completion)
{
    size_t peaks[MAX_CARDS];
    REQUIRE_VALUE(dry_run(nodes, count, frees_first, peaks));
    TRY(reserve(peaks));
    for (size_t i = 0; i < count; i++)
        if (nodes[i].allocation)
            set_live(nodes[i].allocation, nodes[i].type == CU_GRAPH_NODE_TYPE_MEM_ALLOC);
    for (int device = 0; device < MAX_CARDS; device++) {
        pools[device].running_peak = larger(pools[device].running_peak, peaks[device]);
        pools[device].used_high = larger(pools[device].used_high, peaks[device]);
    }
    unfinished_uses++;
    *completion = work_new(NULL, finish_use, NULL);
    return CUDA_SUCCESS;
}

/* With no stream, it is freed at once. */
CUresult graph_memory_free(struct region *region, CUstream stream)
{
    struct graph_allocation *allocation = region->source;
    bool is_captured = stream && stream->capture;
    REQUIRE_VALUE(is_captured || allocation->is_live);
    struct node node = node_of(allocation, CU_GRAPH_NODE_TYPE_MEM_FREE);
    if (is_captured) {
        graph_append(capture_next_node(stream), node);
        return CUDA_SUCCESS;
    }

    struct work *completion;
    TRY(graph_memory_launch(&node, 1, false, &completion));
    if (stream) {
        queue_push(stream, node.work);
        queue_push(stream, completion);
    } else {
        run_free(allocation);
        work_drop(node.work);
        work_drop(completion);
    }
    return CUDA_SUCCESS;
}

CUresult cuDeviceGraphMemTrim(CUdevice device)
{
    ENTER();
    REQUIRE_DEVICE(device);
    size_t target = round_up(used_of(&pools[device]), POOL_STEP_BYTES);
    capacity_give_back(device, pools[device].reserved - target);
    pools[device].reserved = target;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute, void *value)
{
    ENTER();
    REQUIRE_DEVICE(device);
    const cuuint64_t sizes[] = {
        [CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT] = used_of(&pools[device]),
        [CU_GRAPH_MEM_ATTR_USED_MEM_HIGH] = pools[device].used_high,
        [CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT] = pools[device].reserved,
        [CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH] = pools[device].reserved_high,
    };
    REQUIRE_VALUE(value && attribute < sizeof sizes / sizeof *sizes);
    *(cuuint64_t *)value = sizes[attribute];
    return CUDA_SUCCESS;
}

CUresult cuDeviceSetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute, void *value)
{
    ENTER();
    REQUIRE_DEVICE(device);
    REQUIRE_VALUE(value && *(cuuint64_t *)value == 0);
    if (attribute == CU_GRAPH_MEM_ATTR_USED_MEM_HIGH)
        pools[device].used_high = used_of(&pools[device]);
    else if (attribute == CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH)
        pools[device].reserved_high = pools[device].reserved;
    else
        return CUDA_ERROR_INVALID_VALUE;
    return CUDA_SUCCESS;
}
