#include "memory/allocation.h"

#include "base/captures.h"
#include "base/numbers.h"
#include "memory/account.h"
#include "memory/caches.h"
#include "vendor/driver.h"

/* No card holds this much, so without a limit it is left to the driver to refuse. */
#define ABSURD_SIZE (UINT64_C(1) << 50)

bool gs_allocation_in_context(struct gs_allocation *allocation, enum gs_block_kind kind,
                              uint64_t bytes)
{
    *allocation = (struct gs_allocation){.block = {.kind = kind, .bytes = bytes}};
    allocation->block.context = gs_current_context();
    allocation->has_device = gs_current_device(&allocation->block.device);
    return allocation->has_device;
}

static bool reserve(int device, uint64_t bytes)
{
    bool fits = gs_account_reserve(device, bytes, 0);
    for (int effort = 0; !fits && effort < GS_RELIEF_EFFORTS; effort++)
        fits = gs_caches_relieve(device, bytes, effort) && gs_account_reserve(device, bytes, 0);
    return fits;
}

bool gs_allocation_reserve(struct gs_allocation *allocation)
{
    const struct gs_block *block = &allocation->block;
    uint64_t missing = gs_sub_saturating(block->bytes, allocation->reserved);
    if (!missing || (block->bytes >= ABSURD_SIZE && !gs_account_is_limited(block->device)))
        return true;
    if (!reserve(block->device, missing)) {
        allocation->refused_by = GS_REFUSED_BY_LIMIT;
        return false;
    }
    allocation->reserved += missing;
    return true;
}

int gs_allocation_conclude(struct gs_allocation *allocation, int status)
{
    struct gs_block *block = &allocation->block;
    if (status == CUDA_ERROR_OUT_OF_MEMORY && !allocation->refused_by)
        allocation->refused_by = GS_REFUSED_BY_DEVICE;
    uint64_t kept = status == CUDA_SUCCESS ? gs_min(block->bytes, allocation->reserved) : 0;
    if (allocation->reserved > kept)
        gs_account_refund(block->device, allocation->reserved - kept);
    if (status == CUDA_SUCCESS)
        block->bytes = kept;
    allocation->reserved = 0;
    return status;
}

int gs_allocation_abandon(struct gs_allocation *allocation)
{
    gs_block_refund(&allocation->block);
    return CUDA_ERROR_OUT_OF_MEMORY;
}

int gs_allocate(struct gs_allocation *allocation, const struct gs_route_calls *calls,
                const void *request, bool looks_right)
{
    struct gs_block *block = &allocation->block;
    if (allocation->has_device && looks_right && !gs_allocation_reserve(allocation))
        return CUDA_ERROR_OUT_OF_MEMORY;
    int status = calls->allocate(request, block);
    if (status == CUDA_SUCCESS && allocation->has_device && !gs_allocation_reserve(allocation)) {
        calls->free(block->handle);
        status = CUDA_ERROR_OUT_OF_MEMORY;
    }
    if (gs_allocation_conclude(allocation, status) != CUDA_SUCCESS || !block->bytes ||
        gs_ledger_enter(block))
        return status;
    calls->free(block->handle);
    return gs_allocation_abandon(allocation);
}

static int allocate_linear(const void *request, struct gs_block *block)
{
    CUdeviceptr *pointer = (CUdeviceptr *)request;
    int status = gs_real_cuMemAlloc_v2(gs_driver(), pointer, block->bytes);
    block->handle = status == CUDA_SUCCESS && pointer ? *pointer : 0;
    return status;
}

int gs_real_free_linear(uint64_t pointer)
{
    return gs_real_cuMemFree_v2(gs_driver(), pointer);
}

/* Flattened, since this is the one route that programs take a million times. */
__attribute__((flatten)) int gs_allocate_linear(struct gs_allocation *allocation,
                                                CUdeviceptr *pointer, uint64_t bytes)
{
    static const struct gs_route_calls calls = {allocate_linear, gs_real_free_linear};
    gs_allocation_in_context(allocation, GS_BLOCK_POINTER, bytes);
    int status = gs_allocate(allocation, &calls, pointer, pointer != NULL);
    /* A capture may forbid the call. A size that no card has gets that answer, and no memory. */
    if (allocation->refused_by == GS_REFUSED_BY_LIMIT && gs_any_capture_is_open() &&
        gs_real_cuMemAlloc_v2(gs_driver(), pointer, ABSURD_SIZE) ==
            CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED) {
        allocation->refused_by = GS_REFUSED_BY_NONE;
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    }
    return status;
}
