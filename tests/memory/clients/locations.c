/*
 * Usage: locations ROUTE TYPE DEVICE DOMAIN
 * Takes blocks of 64 MiB at one location until one is refused, and frees them. The current device
 * is always 0. It prints how many it got and, under the shim, what the device was charged.
 */
#include "gpushim.h"
#include "taking.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BYTES (64 * MIB)

static const char *route;
static CUmemPoolProps wanted = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED};
static CUmemoryPool pool;

static bool is_route(const char *name)
{
    return strcmp(route, name) == 0;
}

static void find_pool(void)
{
    if (is_route("created-pool") || is_route("set-pool"))
        MUST(cuMemPoolCreate, &pool, &wanted);
    if (is_route("default-pool"))
        MUST(cuMemGetDefaultMemPool, &pool, &wanted.location, wanted.allocType);
    if (is_route("set-pool"))
        MUST(cuMemSetMemPool, &wanted.location, wanted.allocType, pool);
    if (is_route("current-pool") || is_route("set-pool"))
        MUST(cuMemGetMemPool, &pool, &wanted.location, wanted.allocType);
}

static int take_by_graph(unsigned long long *block)
{
    CUgraph graph;
    CUgraphNode node;
    CUgraphExec executable;
    CUDA_MEM_ALLOC_NODE_PARAMS params = {wanted, .bytesize = BYTES};
    MUST(cuGraphCreate, &graph, 0);
    MUST(cuGraphAddMemAllocNode, &node, graph, NULL, 0, &params);
    MUST(cuGraphMemAllocNodeGetParams, node, &params);
    MUST(cuGraphInstantiateWithFlags, &executable, graph, 0);
    *block = params.dptr;
    int status = CUDA(cuGraphLaunch)(executable, NULL);
    MUST(cuStreamSynchronize, NULL);
    MUST(cuGraphExecDestroy, executable);
    MUST(cuGraphDestroy, graph);
    return status;
}

static int take(unsigned long long *block)
{
    CUmemAllocationProp properties = {wanted.allocType, .location = wanted.location};
    if (pool)
        return CUDA(cuMemAllocFromPoolAsync)(block, BYTES, pool, NULL);
    return is_route("graph") ? take_by_graph(block)
                             : (int)CUDA(cuMemCreate)(block, BYTES, &properties, 0);
}

static void print_charge(const char *name, int device)
{
    struct gpushim_usage usage;
    if (gpushim_get_usage && gpushim_get_usage(device, &usage, sizeof usage) == GPUSHIM_OK)
        printf(" %s=%zu", name, (size_t)usage.used / MIB);
}

int main(int argc, char **argv)
{
    if (argc != 5)
        errx(2, "name a route, a type of location, a device and a domain");
    int device = (int)client_size(argv[3]), count = 0, status = 0;
    route = argv[1];
    wanted.location.type = (CUmemLocationType)client_size(argv[2]);
    wanted.location.localized.deviceId = (unsigned char)device;
    wanted.location.localized.localityDomainId = (unsigned char)client_size(argv[4]);
    client_start(0);
    find_pool();

    unsigned long long blocks[32];
    while (count < (int)COUNT(blocks) && !(status = take(&blocks[count])))
        count++;
    printf("granted=%d status=%d", count, status);
    print_charge("used_mib", device);
    while (count-- > 0)
        client_must("the free", (int)(is_route("physical") ? CUDA(cuMemRelease)(blocks[count])
                                                           : CUDA(cuMemFree)(blocks[count])));
    MUST(cuStreamSynchronize, NULL);
    if (is_route("graph"))
        MUST(cuDeviceGraphMemTrim, device);
    print_charge("left_mib", device);
    puts("");
    return 0;
}
