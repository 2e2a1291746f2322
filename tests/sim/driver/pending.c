#include "driver.h"
CUresult pool_free_now(struct region *r)
{
    (void)r;
    return 1;
}
CUresult graph_memory_free(struct region *r, CUstream s)
{
    (void)r;
    (void)s;
    return 1;
}
void pools_release_excess(void)
{
}
void pools_yield(int p)
{
    (void)p;
}
void physical_collect(void)
{
}
void arrays_end(CUcontext c)
{
    (void)c;
}
void modules_end(CUcontext c)
{
    (void)c;
}
CUresult graph_allocation_node(struct node *n, CUDA_MEM_ALLOC_NODE_PARAMS *p)
{
    (void)n;
    (void)p;
    return 801;
}
CUresult graph_free_node(struct node *n, CUdeviceptr a)
{
    (void)n;
    (void)a;
    return 801;
}
CUDA_MEM_ALLOC_NODE_PARAMS graph_allocation_params(const struct graph_allocation *a)
{
    (void)a;
    return (CUDA_MEM_ALLOC_NODE_PARAMS){0};
}
CUresult graph_memory_reserve(const struct node *n, size_t c)
{
    (void)n;
    (void)c;
    return 0;
}
CUresult graph_memory_launch(const struct node *n, size_t c, bool f, struct work **w)
{
    (void)n;
    (void)c;
    (void)f;
    *w = work_new(0, 0, 0);
    return 0;
}
