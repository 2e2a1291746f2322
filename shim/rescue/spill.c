/* Not managed memory, which a prefetch could move to the card and past the limit. */
#include "rescue/spill.h"

#include "base/captures.h"
#include "frameworks/last_try.h"
#include "memory/physical.h"
#include "vendor/driver.h"

int gs_spill_linear(struct gs_block *block)
{
    CUdeviceptr pointer = 0;
    int status = gs_real_cuMemHostAlloc(gs_driver(), &block->host, block->bytes,
                                        CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
    if (status != CUDA_SUCCESS)
        return status;
    status = gs_real_cuMemHostGetDevicePointer_v2(gs_driver(), &pointer, block->host, 0);
    block->handle = pointer;
    /* Without its entry, the free would go to the wrong call. */
    if (status == CUDA_SUCCESS && !gs_ledger_enter(block))
        status = CUDA_ERROR_OUT_OF_MEMORY;
    if (status != CUDA_SUCCESS)
        gs_real_cuMemFreeHost(gs_driver(), block->host);
    return status;
}

/* Programs count on a free to wait for the kernels that use the block. */
static int wait_for_context(const struct gs_block *block)
{
    struct gs_context_visit visit;
    int status = CUDA_SUCCESS;
    if (!gs_captures_hold())
        return status;
    if (gs_context_enter(&visit, block->context) == CUDA_SUCCESS) {
        status = gs_real_cuCtxSynchronize(gs_driver());
        gs_context_leave(&visit);
    }
    gs_captures_resume();
    return status;
}

static int free_after_stream(const struct gs_block *block, void *stream)
{
    if (gs_stream_is_capturing(stream))
        return CUDA_ERROR_INVALID_VALUE; /* as for any memory that no graph allocated */
    int mode = gs_relax_capture_mode();
    int status = gs_real_cuStreamSynchronize(gs_driver(), stream);
    if (status == CUDA_SUCCESS)
        status = gs_real_cuMemFreeHost(gs_driver(), block->host);
    gs_restore_capture_mode(mode);
    return status;
}

int gs_free_spilled(const struct gs_block *block, void *stream)
{
    gs_freed_spilled_memory = true;
    if (stream)
        return free_after_stream(block, stream);
    int status = wait_for_context(block);
    return status == CUDA_SUCCESS ? gs_real_cuMemFreeHost(gs_driver(), block->host) : status;
}

static int create_at(struct gs_block *block, CUmemLocation location, int handle_types)
{
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED, handle_types,
                                      .location = location};
    unsigned long long handle = 0;
    int status = gs_real_cuMemCreate(gs_driver(), &handle, block->bytes, &properties, 0);
    block->handle = handle;
    return status;
}

/* The handle types that were asked for are kept if they can be, since the caller may export it. */
int gs_spill_physical(struct gs_block *block, const CUmemAllocationProp *properties)
{
    int node = 0;
    gs_real_cuDeviceGetAttribute(gs_driver(), &node, CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID,
                                 block->device);
    CUmemLocation nearest = {CU_MEM_LOCATION_TYPE_HOST_NUMA, node < 0 ? 0 : node};
    int status = create_at(block, nearest, properties->requestedHandleTypes);
    if (status != CUDA_SUCCESS && properties->requestedHandleTypes)
        status = create_at(block, nearest, 0);
    if (status != CUDA_SUCCESS)
        status = create_at(block, (CUmemLocation){CU_MEM_LOCATION_TYPE_HOST, 0}, 0);
    if (status != CUDA_SUCCESS || gs_physical_enter(block))
        return status;
    gs_real_cuMemRelease(gs_driver(), block->handle);
    return CUDA_ERROR_OUT_OF_MEMORY;
}
