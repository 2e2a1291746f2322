/* Either call frees a pointer of any route, and may name one that we never saw. */
#include "driver/graphs.h"
#include "memory/blocks.h"
#include "memory/caches.h"
#include "memory/pending.h"
#include "rescue/spill.h"
#include "settings/settings.h"
#include "vendor/driver.h"

struct freeing {
    CUdeviceptr pointer;
    bool is_known;
    struct gs_block block;
};

/* True for a spilled block, which the driver's own call cannot free. */
static inline bool begin(struct freeing *freeing, CUdeviceptr pointer)
{
    freeing->pointer = pointer;
    freeing->is_known = gs_ledger_take(GS_BLOCK_POINTER, pointer, 0, &freeing->block);
    return freeing->is_known && freeing->block.is_spilled;
}

/* `stream` is NULL for a free that happens at once. */
static inline int end(struct freeing *freeing, void *stream, int status)
{
    struct gs_block *block = &freeing->block;
    if (status != CUDA_SUCCESS) {
        if (freeing->is_known)
            gs_ledger_enter(block);
    } else if (!freeing->is_known) {
        gs_graph_memory_freed(freeing->pointer, stream);
    } else if (!block->is_spilled && block->pool) {
        gs_cache_release(block->pool);
    } else if (!block->is_spilled && stream) {
        gs_pending_refund_later(block->device, block->bytes);
    } else {
        gs_block_refund(block);
    }
    return status;
}

int gs_hook_cuMemFree_v2(struct gs_call *call, CUdeviceptr pointer)
{
    struct freeing freeing;
    int status = begin(&freeing, pointer) ? gs_free_spilled(&freeing.block, NULL)
                                          : gs_real_cuMemFree_v2(call->library, pointer);
    return end(&freeing, NULL, status);
}

int gs_hook_cuMemFree(struct gs_call *call, unsigned pointer)
{
    struct freeing freeing;
    begin(&freeing, pointer);
    return end(&freeing, NULL, gs_real_cuMemFree(call->library, pointer));
}

int gs_hook_cuMemFreeAsync(struct gs_call *call, CUdeviceptr pointer, void *stream)
{
    gs_type_cuMemFreeAsync *real = gs_real_function(call);
    struct freeing freeing;
    void *named = gs_explicit_stream(call, stream);
    int status =
        begin(&freeing, pointer) ? gs_free_spilled(&freeing.block, named) : real(pointer, stream);
    if (status == CUDA_SUCCESS && pointer && gs_settings()->limit.is_set && gs_may_intervene() &&
        !gs_stream_is_capturing(named))
        gs_pending_note(named);
    return end(&freeing, named, status);
}

GS_SAME_HOOK(cuMemFreeAsync_ptsz, cuMemFreeAsync);

/* A program that asks what kind of pointer it holds frees a spilled one so. */
int gs_hook_cuMemFreeHost(struct gs_call *call, void *pointer)
{
    if (!gs_settings()->spill)
        return gs_real_cuMemFreeHost(call->library, pointer);
    struct freeing freeing;
    begin(&freeing, (uintptr_t)pointer);
    return end(&freeing, NULL, gs_real_cuMemFreeHost(call->library, pointer));
}
