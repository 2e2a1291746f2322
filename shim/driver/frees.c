/* Any of these calls may free a pointer of any route, or one that we never saw. */
#include "frameworks/frameworks.h"
#include "memory/account.h"
#include "memory/blocks.h"
#include "memory/pending.h"
#include "memory/spill_frees.h"
#include "settings/settings.h"
#include "vendor/driver.h"

/* The driver's own call cannot free such a block. */
static int free_spilled(struct gs_block *block, void *stream)
{
    gs_note_spilled_free();
    return gs_free_spilled(block, stream);
}

int gs_hook_cuMemFree_v2(struct gs_call *call, CUdeviceptr pointer)
{
    struct gs_block *block = gs_blocks_take(GS_ADDRESSES, pointer, 0);
    return GS_FREE(block, block && block->spilled ? free_spilled(block, NULL)
                                                  : gs_real_cuMemFree_v2(call->library, pointer));
}

int gs_hook_cuMemFree(struct gs_call *call, unsigned pointer)
{
    struct gs_block *block = gs_blocks_take(GS_ADDRESSES, pointer, 0);
    return GS_FREE(block, gs_real_cuMemFree(call->library, pointer));
}

/* A program that asks what kind of pointer it holds frees a pinned spill so. */
int gs_hook_cuMemFreeHost(struct gs_call *call, void *pointer)
{
    struct gs_block *block =
        gs_account_most_spilled() ? gs_blocks_take(GS_ADDRESSES, (uintptr_t)pointer, 0) : NULL;
    return GS_FREE(block, gs_real_cuMemFreeHost(call->library, pointer));
}

/* Under capture the call only makes a node, and the block lives until that graph is launched. */
int gs_hook_cuMemFreeAsync(struct gs_call *call, CUdeviceptr pointer, void *stream)
{
    gs_type_cuMemFreeAsync *real = gs_real_function(call);
    void *named = gs_explicit_stream(call, stream);
    struct gs_block *block = gs_blocks_take(GS_ADDRESSES, pointer, 0);
    if (block && block->spilled)
        return GS_FREE(block, free_spilled(block, named));
    int status = GS_GUARDED(gs_blocks_put_back, block, real(pointer, stream));
    bool is_freed = status == CUDA_SUCCESS,
         is_limited = gs_settings()->limit.is_set && gs_may_intervene();
    bool is_of_graph = block && block->route == GS_ROUTE_GRAPH;
    bool is_captured = is_freed && (is_limited || is_of_graph) && gs_stream_is_capturing(named);
    if (is_freed && is_limited && pointer && !is_captured)
        gs_pending_note(named);
    gs_blocks_settle(block, is_freed && !(is_captured && is_of_graph), named);
    return status;
}

GS_SAME_HOOK(cuMemFreeAsync_ptsz, cuMemFreeAsync);
