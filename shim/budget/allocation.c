#include "budget/allocation.h"

#include "budget/account.h"
#include "settings/settings.h"
#include "vendor/driver.h"

/* No card holds this much, so it is never charged, and sums of charges cannot overflow. */
#define ABSURD_SIZE (UINT64_C(1) << 50)

bool gs_allocation_in_context(struct gs_allocation *allocation, enum gs_block_kind kind,
                              uint64_t bytes)
{
    *allocation = (struct gs_allocation){.block = {.kind = kind, .bytes = bytes}};
    allocation->block.context = gs_current_context();
    return bytes > 0 && gs_current_device(&allocation->block.device);
}

bool gs_allocation_reserve(struct gs_allocation *allocation)
{
    const struct gs_block *block = &allocation->block;
    bool limited = gs_may_intervene() && gs_account_limit(block->device) != GS_UNLIMITED;
    if (!limited && block->bytes >= ABSURD_SIZE)
        return true;
    allocation->reserved = gs_account_reserve(block->device, block->bytes);
    if (!allocation->reserved)
        allocation->refused_by = GS_REFUSED_BY_LIMIT;
    return allocation->reserved;
}

int gs_allocation_settle(struct gs_allocation *allocation, int status)
{
    if (status == CUDA_ERROR_OUT_OF_MEMORY)
        allocation->refused_by = GS_REFUSED_BY_DEVICE;
    if (allocation->reserved && status == CUDA_SUCCESS)
        gs_ledger_enter(&allocation->block);
    else if (allocation->reserved)
        gs_account_refund(allocation->block.device, allocation->block.bytes);
    return status;
}

int gs_allocate_linear(struct gs_allocation *allocation, CUdeviceptr *pointer, uint64_t bytes)
{
    bool countable = gs_allocation_in_context(allocation, GS_BLOCK_POINTER, bytes) && pointer;
    if (countable && !gs_allocation_reserve(allocation))
        return CUDA_ERROR_OUT_OF_MEMORY;
    int status = gs_real_cuMemAlloc_v2(gs_driver(), pointer, bytes);
    if (countable && status == CUDA_SUCCESS)
        allocation->block.handle = *pointer;
    return gs_allocation_settle(allocation, status);
}

int gs_free_linear(CUdeviceptr pointer)
{
    struct gs_block block;
    bool charged = gs_ledger_take(GS_BLOCK_POINTER, pointer, 0, &block);
    int status = gs_real_cuMemFree_v2(gs_driver(), pointer);
    if (charged)
        gs_ledger_settle(&block, status == CUDA_SUCCESS);
    return status;
}
