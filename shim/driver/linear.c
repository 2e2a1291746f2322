/* Linear, pitched and managed memory, which a context owns. */
#include "base/numbers.h"
#include "driver/finish.h"
#include "rescue/spill.h"
#include "vendor/driver.h"

static int linear_on_device(struct gs_allocation *allocation, const void *pointer)
{
    return gs_allocate_linear(allocation, (CUdeviceptr *)pointer, allocation->block.bytes);
}

static int linear_on_host(struct gs_block *block, const void *pointer)
{
    int status = pointer ? gs_spill_linear(block) : CUDA_ERROR_INVALID_VALUE;
    if (status == CUDA_SUCCESS)
        *(CUdeviceptr *)pointer = block->handle;
    return status;
}

int gs_hook_cuMemAlloc_v2(struct gs_call *call, CUdeviceptr *pointer, size_t bytes)
{
    struct gs_allocation allocation;
    allocation.block.bytes = bytes;
    return gs_serve_allocation(
        call, &allocation, &(struct gs_second_chance){linear_on_device, linear_on_host, pointer});
}

static int allocate(struct gs_call *call, int (*real)(const void *, struct gs_block *),
                    const void *request, uint64_t bytes, bool looks_right)
{
    struct gs_allocation allocation;
    gs_allocation_in_context(&allocation, GS_BLOCK_POINTER, bytes);
    struct gs_route_calls calls = {real, gs_real_free_linear};
    return gs_serve_block(call, &allocation, &calls, request, looks_right);
}

struct managed {
    CUdeviceptr *pointer;
    unsigned flags;
};

static int allocate_managed(const void *request, struct gs_block *block)
{
    const struct managed *managed = request;
    int status =
        gs_real_cuMemAllocManaged(gs_driver(), managed->pointer, block->bytes, managed->flags);
    block->handle = status == CUDA_SUCCESS && managed->pointer ? *managed->pointer : 0;
    return status;
}

/* It is charged in full, since any of its pages may move to the card at any time. */
int gs_hook_cuMemAllocManaged(struct gs_call *call, CUdeviceptr *pointer, size_t bytes,
                              unsigned flags)
{
    return allocate(call, allocate_managed, &(struct managed){pointer, flags}, bytes,
                    pointer && (flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST));
}

/* The pointer and the pitch are `unsigned` in the variants from before CUDA 3.2. */
struct pitched {
    void *pointer, *pitch;
    size_t width, height;
    unsigned element;
};

static int allocate_pitched(const void *request, struct gs_block *block)
{
    const struct pitched *p = request;
    int status = gs_real_cuMemAllocPitch_v2(gs_driver(), p->pointer, p->pitch, p->width, p->height,
                                            p->element);
    if (status == CUDA_SUCCESS && p->pointer && p->pitch) {
        block->handle = *(CUdeviceptr *)p->pointer;
        block->bytes = gs_mul_saturating(*(size_t *)p->pitch, p->height);
    }
    return status;
}

static int allocate_pitched_32(const void *request, struct gs_block *block)
{
    const struct pitched *p = request;
    int status = gs_real_cuMemAllocPitch(gs_driver(), p->pointer, p->pitch, (unsigned)p->width,
                                         (unsigned)p->height, p->element);
    if (status == CUDA_SUCCESS && p->pointer && p->pitch) {
        block->handle = *(unsigned *)p->pointer;
        block->bytes = gs_mul_saturating(*(unsigned *)p->pitch, p->height);
    }
    return status;
}

/* Only the driver knows the pitch. This guess is reserved, and corrected afterwards. */
static uint64_t likely_size(const struct pitched *p)
{
    int device, alignment = 0;
    if (gs_current_device(&device))
        gs_real_cuDeviceGetAttribute(gs_driver(), &alignment, CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT,
                                     device);
    return gs_mul_saturating(gs_round_up(p->width, alignment > 0 ? (uint64_t)alignment : 1),
                             p->height);
}

static bool pitched_looks_right(const struct pitched *p)
{
    return p->pointer && p->pitch && (p->element == 4 || p->element == 8 || p->element == 16);
}

int gs_hook_cuMemAllocPitch_v2(struct gs_call *call, CUdeviceptr *pointer, size_t *pitch,
                               size_t width, size_t height, unsigned element)
{
    struct pitched p = {pointer, pitch, width, height, element};
    return allocate(call, allocate_pitched, &p, likely_size(&p), pitched_looks_right(&p));
}

int gs_hook_cuMemAllocPitch(struct gs_call *call, unsigned *pointer, unsigned *pitch,
                            unsigned width, unsigned height, unsigned element)
{
    struct pitched p = {pointer, pitch, width, height, element};
    return allocate(call, allocate_pitched_32, &p, likely_size(&p), pitched_looks_right(&p));
}

static int allocate_linear_32(const void *request, struct gs_block *block)
{
    unsigned *pointer = (unsigned *)request;
    int status = gs_real_cuMemAlloc(gs_driver(), pointer, (unsigned)block->bytes);
    block->handle = status == CUDA_SUCCESS && pointer ? *pointer : 0;
    return status;
}

int gs_hook_cuMemAlloc(struct gs_call *call, unsigned *pointer, unsigned bytes)
{
    return allocate(call, allocate_linear_32, pointer, bytes, pointer != NULL);
}
