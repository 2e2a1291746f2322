#include "memory.h"

#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

CUresult client_allocate(struct client_range *range, size_t bytes)
{
    CUdeviceptr address = 0;
    CUresult status = bytes ? client_driver()->cuMemAlloc_v2(&address, bytes) : CUDA_SUCCESS;
    *range = (struct client_range){0};
    if (status == CUDA_SUCCESS)
        *range = (struct client_range){(void *)address, bytes};
    return status;
}

void client_free(struct client_range *range)
{
    if (range->address)
        client_driver()->cuMemFree_v2((CUdeviceptr)range->address);
    *range = (struct client_range){0};
}

bool client_still_owns(struct client_range range, const struct client_context *owner)
{
    unsigned long long id;
    return range.address && client_driver()->gpusim_resolve(range.address, range.bytes) &&
           client_driver()->cuCtxGetId(owner->handle, &id) == CUDA_SUCCESS && id == owner->id;
}

char *client_view(struct client_range range, const char *what)
{
    char *view = client_driver()->gpusim_resolve(range.address, range.bytes);
    if (!view)
        client_violation("%s (%zu bytes at %p) is not within one live allocation", what,
                         range.bytes, range.address);
    return view;
}

bool client_overlap(struct client_range a, struct client_range b)
{
    uintptr_t a_start = (uintptr_t)a.address, b_start = (uintptr_t)b.address;
    return a.bytes && b.bytes && a_start < b_start + b.bytes && b_start < a_start + a.bytes;
}

bool client_is_aligned(const void *address, size_t alignment)
{
    return (uintptr_t)address % alignment == 0;
}

void client_scribble(void *view, size_t bytes)
{
    memset(view, 0xff, bytes);
}

CUresult client_enqueue(CUstream stream, int (*run)(void *), const void *work, size_t bytes)
{
    void *copy = malloc(bytes);
    if (!copy)
        return CUDA_ERROR_OUT_OF_MEMORY;
    memcpy(copy, work, bytes);
    return (CUresult)client_driver()->gpusim_enqueue(stream, run, free, copy);
}

struct idle_kernel {
    const char *name;
    struct client_range operands[CLIENT_MAX_OPERANDS];
};

static int check_operands(void *work)
{
    const struct idle_kernel *kernel = work;
    char what[128];
    snprintf(what, sizeof what, "an operand of %s", kernel->name);
    for (int i = 0; i < CLIENT_MAX_OPERANDS; i++)
        if (kernel->operands[i].bytes)
            client_view(kernel->operands[i], what);
    return CUDA_SUCCESS;
}

CUresult client_launch_idle(CUstream stream, const char *name, const struct client_range *operands,
                            size_t count)
{
    struct idle_kernel kernel = {.name = name};
    assert(count <= CLIENT_MAX_OPERANDS);
    memcpy(kernel.operands, operands, count * sizeof *operands);
    CUresult status = client_enqueue(stream, check_operands, &kernel, sizeof kernel);
    if (status == CUDA_SUCCESS)
        client_driver()->gpusim_trace("launch %s", name);
    return status;
}

void *client_scratch(size_t bytes)
{
    void *scratch = calloc(1, bytes);
    if (!scratch)
        client_violation("the host lacks the %zu bytes to simulate a kernel", bytes);
    return scratch;
}
