/* Either call frees a pointer of any route, and may name one that we never saw. */
#include "driver/frees.h"

#include "budget/caches.h"
#include "budget/ledger.h"
#include "driver/graphs.h"
#include "rescue/spill.h"
#include "settings/settings.h"
#include "vendor/driver.h"

#define NO_STREAM 0
#define SEVERAL_STREAMS UINTPTR_MAX

static _Atomic uintptr_t freeing_stream;

static uintptr_t identity_of(const void *stream)
{
    return stream == GS_STREAM_PER_THREAD ? (uintptr_t)&gs_current_call : (uintptr_t)stream;
}

bool gs_other_streams_have_freed(const void *stream)
{
    uintptr_t freeing = freeing_stream;
    return freeing != NO_STREAM && freeing != identity_of(stream);
}

static void note_freeing(const void *stream)
{
    uintptr_t before = NO_STREAM;
    if (!atomic_compare_exchange_strong(&freeing_stream, &before, identity_of(stream)) &&
        before != identity_of(stream))
        freeing_stream = SEVERAL_STREAMS;
}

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
    if (freeing->is_known)
        gs_ledger_settle(&freeing->block, status == CUDA_SUCCESS);
    if (status != CUDA_SUCCESS)
        return status;
    if (!freeing->is_known)
        gs_graph_memory_freed(freeing->pointer, stream);
    else if (!freeing->block.is_spilled && freeing->block.pool)
        gs_cache_release(freeing->block.pool);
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
    note_freeing(named);
    int status =
        begin(&freeing, pointer) ? gs_free_spilled(&freeing.block, named) : real(pointer, stream);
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
