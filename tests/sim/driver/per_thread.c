/* The _ptsz and _ptds variants, in which the default stream is the calling thread's own. */
#include "driver.h"

#include "old_names.h"

#define VARIANT(name, parameters, call)                                                            \
    CUresult name parameters;                                                                      \
    CUresult name parameters                                                                       \
    {                                                                                              \
        return call;                                                                               \
    }

static CUstream own(CUstream stream)
{
    return stream ? stream : CU_STREAM_PER_THREAD;
}

// clang-format off
VARIANT(cuMemcpyHtoDAsync_v2_ptsz,
        (CUdeviceptr to, const void *from, size_t bytes, CUstream stream),
        cuMemcpyHtoDAsync_v2(to, from, bytes, own(stream)))
VARIANT(cuMemcpyDtoHAsync_v2_ptsz, (void *to, CUdeviceptr from, size_t bytes, CUstream stream),
        cuMemcpyDtoHAsync_v2(to, from, bytes, own(stream)))
VARIANT(cuMemcpyDtoDAsync_v2_ptsz,
        (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream),
        cuMemcpyDtoDAsync_v2(to, from, bytes, own(stream)))
VARIANT(cuStreamBeginCapture_v2_ptsz, (CUstream stream, CUstreamCaptureMode mode),
        cuStreamBeginCapture_v2(own(stream), mode))
VARIANT(cuStreamGetCaptureInfo_v2_ptsz,
        (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph, const
         CUgraphNode **after, size_t *count),
        cuStreamGetCaptureInfo_v2(own(stream), status, id, graph, after, count))
VARIANT(cuMemcpyAsync_ptsz, (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream),
        cuMemcpyAsync(to, from, bytes, own(stream)))
VARIANT(cuMemcpyPeerAsync_ptsz,
        (CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context,
         size_t bytes, CUstream stream),
        cuMemcpyPeerAsync(to, to_context, from, from_context, bytes, own(stream)))
VARIANT(cuMemsetD8Async_ptsz, (CUdeviceptr to, unsigned char value, size_t count, CUstream stream),
        cuMemsetD8Async(to, value, count, own(stream)))
VARIANT(cuMemsetD32Async_ptsz, (CUdeviceptr to, unsigned int value, size_t count, CUstream stream),
        cuMemsetD32Async(to, value, count, own(stream)))
VARIANT(cuMemAllocAsync_ptsz, (CUdeviceptr *address, size_t bytes, CUstream stream),
        cuMemAllocAsync(address, bytes, own(stream)))
VARIANT(cuMemAllocFromPoolAsync_ptsz,
        (CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream),
        cuMemAllocFromPoolAsync(address, bytes, pool, own(stream)))
VARIANT(cuMemFreeAsync_ptsz, (CUdeviceptr address, CUstream stream),
        cuMemFreeAsync(address, own(stream)))
VARIANT(cuMemPrefetchAsync_ptsz,
        (CUdeviceptr address, size_t bytes, CUdevice device, CUstream stream),
        cuMemPrefetchAsync(address, bytes, device, own(stream)))
VARIANT(cuStreamSynchronize_ptsz, (CUstream stream),
        cuStreamSynchronize(own(stream)))
VARIANT(cuStreamQuery_ptsz, (CUstream stream),
        cuStreamQuery(own(stream)))
VARIANT(cuStreamWaitEvent_ptsz, (CUstream stream, CUevent event, unsigned int flags),
        cuStreamWaitEvent(own(stream), event, flags))
VARIANT(cuStreamGetCtx_ptsz, (CUstream stream, CUcontext *context),
        cuStreamGetCtx(own(stream), context))
VARIANT(cuStreamGetFlags_ptsz, (CUstream stream, unsigned int *flags),
        cuStreamGetFlags(own(stream), flags))
VARIANT(cuStreamGetPriority_ptsz, (CUstream stream, int *priority),
        cuStreamGetPriority(own(stream), priority))
VARIANT(cuStreamIsCapturing_ptsz, (CUstream stream, CUstreamCaptureStatus *status),
        cuStreamIsCapturing(own(stream), status))
VARIANT(cuStreamBeginCaptureToGraph_ptsz,
        (CUstream stream, CUgraph graph, const CUgraphNode *after, const CUgraphEdgeData *edges,
         size_t count, CUstreamCaptureMode mode),
        cuStreamBeginCaptureToGraph(own(stream), graph, after, edges, count, mode))
VARIANT(cuStreamBeginRecaptureToGraph_ptsz,
        (CUstream stream, CUstreamCaptureMode mode, CUgraph graph,
         CUgraphRecaptureCallback callback, void *data),
        cuStreamBeginRecaptureToGraph(own(stream), mode, graph, callback, data))
VARIANT(cuStreamBeginCaptureToCig_ptsz, (CUstream stream, CUstreamCigCaptureParams *params),
        cuStreamBeginCaptureToCig(own(stream), params))
VARIANT(cuStreamEndCaptureToCig_ptsz, (CUstream stream),
        cuStreamEndCaptureToCig(own(stream)))
VARIANT(cuStreamEndCapture_ptsz, (CUstream stream, CUgraph *graph),
        cuStreamEndCapture(own(stream), graph))
VARIANT(cuEventRecord_ptsz, (CUevent event, CUstream stream),
        cuEventRecord(event, own(stream)))
VARIANT(cuEventRecordWithFlags_ptsz, (CUevent event, CUstream stream, unsigned int flags),
        cuEventRecordWithFlags(event, own(stream), flags))
VARIANT(cuGraphUpload_ptsz, (CUgraphExec exec, CUstream stream),
        cuGraphUpload(exec, own(stream)))
VARIANT(cuGraphLaunch_ptsz, (CUgraphExec exec, CUstream stream),
        cuGraphLaunch(exec, own(stream)))
VARIANT(cuLaunchKernel_ptsz,
        (CUfunction function, unsigned int grid_x, unsigned int grid_y, unsigned int grid_z,
         unsigned int block_x, unsigned int block_y, unsigned int block_z, unsigned int
         shared_bytes, CUstream stream, void **arguments, void **extra),
        cuLaunchKernel(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes,
         own(stream), arguments, extra))
VARIANT(cuLaunchHostFunc_ptsz, (CUstream stream, CUhostFn function, void *data),
        cuLaunchHostFunc(own(stream), function, data))
VARIANT(cuStreamGetCtx_v2_ptsz, (CUstream stream, CUcontext *context, CUgreenCtx *green),
        cuStreamGetCtx_v2(own(stream), context, green))
VARIANT(cuStreamGetCaptureInfo_v3_ptsz,
        (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph, const
         CUgraphNode **after, const CUgraphEdgeData **edges, size_t *count),
        cuStreamGetCaptureInfo_v3(own(stream), status, id, graph, after, edges, count))
VARIANT(cuMemPrefetchAsync_v2_ptsz,
        (CUdeviceptr address, size_t bytes, CUmemLocation location, unsigned int flags, CUstream
         stream),
        cuMemPrefetchAsync_v2(address, bytes, location, flags, own(stream)))
VARIANT(cuStreamBeginCapture_ptsz, (CUstream stream),
        cuStreamBeginCapture(own(stream)))
VARIANT(cuStreamGetCaptureInfo_ptsz,
        (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id),
        cuStreamGetCaptureInfo(own(stream), status, id))
VARIANT(cuMemcpy_ptds, (CUdeviceptr to, CUdeviceptr from, size_t bytes),
        copy_synchronously(to, from, bytes, ANY_SIDES, own(NULL)))
VARIANT(cuMemcpyHtoD_v2_ptds, (CUdeviceptr to, const void *from, size_t bytes),
        copy_synchronously(to, (CUdeviceptr)from, bytes, TO_DEVICE, own(NULL)))
VARIANT(cuMemcpyDtoH_v2_ptds, (void *to, CUdeviceptr from, size_t bytes),
        copy_synchronously((CUdeviceptr)to, from, bytes, FROM_DEVICE, own(NULL)))
VARIANT(cuMemcpyDtoD_v2_ptds, (CUdeviceptr to, CUdeviceptr from, size_t bytes),
        copy_synchronously(to, from, bytes, TO_DEVICE | FROM_DEVICE, own(NULL)))
VARIANT(cuMemsetD8_v2_ptds, (CUdeviceptr to, unsigned char value, size_t count),
        cuMemsetD8Async(to, value, count, own(NULL)))
VARIANT(cuMemsetD32_v2_ptds, (CUdeviceptr to, unsigned int value, size_t count),
        cuMemsetD32Async(to, value, count, own(NULL)))
// clang-format on
