#include "memory/own.h"

#include "base/captures.h"
#include "vendor/driver.h"

int gs_own_allocate(struct gs_allocation *allocation, void *context, uint64_t bytes)
{
    *allocation = (struct gs_allocation){.block.bytes = bytes};
    struct gs_context_visit visit;
    int status = gs_context_enter(&visit, context);
    if (status != CUDA_SUCCESS)
        return status;
    CUdeviceptr pointer = 0;
    status = gs_allocate_linear(allocation, &pointer, bytes);
    gs_context_leave(&visit);
    return status;
}

void gs_own_free(struct gs_block *own)
{
    struct gs_block block;
    bool was_live =
        own->serial && gs_ledger_take(GS_BLOCK_POINTER, own->handle, own->serial, &block);
    if (was_live) {
        struct gs_context_visit visit;
        int status = gs_context_enter(&visit, block.context);
        if (status == CUDA_SUCCESS) {
            status = gs_real_cuMemFree_v2(gs_driver(), block.handle);
            gs_context_leave(&visit);
        } else if (!gs_any_capture_is_open()) {
            /* The address alone names the memory, and nobody else would ever free it. */
            status = gs_real_cuMemFree_v2(gs_driver(), block.handle);
        }
        gs_ledger_settle(&block, status == CUDA_SUCCESS);
    }
    *own = (struct gs_block){0};
}
