/* Streams, events and graphs, which are the driver's own objects. */
#include "runtime.h"

// clang-format off
CONTEXT_CALL(cudaStreamCreate, (cudaStream_t *stream),
             driver->cuStreamCreateWithPriority(stream, cudaStreamDefault, 0))
CONTEXT_CALL(cudaStreamCreateWithFlags, (cudaStream_t *stream, unsigned flags),
             driver->cuStreamCreateWithPriority(stream, flags, 0))
CONTEXT_CALL(cudaStreamCreateWithPriority, (cudaStream_t *stream, unsigned flags, int priority),
             driver->cuStreamCreateWithPriority(stream, flags, priority))
DEVICE_CALL(cudaStreamDestroy, (cudaStream_t stream), driver->cuStreamDestroy(stream))
STREAM_CALL(cudaStreamSynchronize, _ptsz, (cudaStream_t stream),
            driver->cuStreamSynchronize(stream))
STREAM_CALL(cudaStreamQuery, _ptsz, (cudaStream_t stream), driver->cuStreamQuery(stream))
STREAM_CALL(cudaStreamWaitEvent, _ptsz, (cudaStream_t stream, cudaEvent_t event, unsigned flags),
            driver->cuStreamWaitEvent(stream, event, flags))
STREAM_CALL(cudaStreamGetPriority, _ptsz, (cudaStream_t stream, int *priority),
            driver->cuStreamGetPriority(stream, priority))
STREAM_CALL(cudaLaunchHostFunc, _ptsz, (cudaStream_t stream, cudaHostFn_t function, void *data),
            driver->cuLaunchHostFunc(stream, function, data))

CONTEXT_CALL(cudaEventCreate, (cudaEvent_t *event), driver->cuEventCreate(event, cudaEventDefault))
CONTEXT_CALL(cudaEventCreateWithFlags, (cudaEvent_t *event, unsigned flags),
             driver->cuEventCreate(event, flags))
DEVICE_CALL(cudaEventDestroy, (cudaEvent_t event), driver->cuEventDestroy(event))
STREAM_CALL(cudaEventRecord, _ptsz, (cudaEvent_t event, cudaStream_t stream),
            driver->cuEventRecord(event, stream))
STREAM_CALL(cudaEventRecordWithFlags, _ptsz,
            (cudaEvent_t event, cudaStream_t stream, unsigned flags),
            driver->cuEventRecordWithFlags(event, stream, flags))
DEVICE_CALL(cudaEventQuery, (cudaEvent_t event), driver->cuEventQuery(event))
DEVICE_CALL(cudaEventSynchronize, (cudaEvent_t event), driver->cuEventSynchronize(event))
DEVICE_CALL(cudaEventElapsedTime, (float *milliseconds, cudaEvent_t start, cudaEvent_t end),
            driver->cuEventElapsedTime(milliseconds, start, end))

STREAM_CALL(cudaStreamBeginCapture, _ptsz, (cudaStream_t stream, enum cudaStreamCaptureMode mode),
            driver->cuStreamBeginCapture(stream, (CUstreamCaptureMode)mode))
STREAM_CALL(cudaStreamEndCapture, _ptsz, (cudaStream_t stream, cudaGraph_t *graph),
            driver->cuStreamEndCapture(stream, graph))
STREAM_CALL(cudaStreamIsCapturing, _ptsz,
            (cudaStream_t stream, enum cudaStreamCaptureStatus *status),
            driver->cuStreamIsCapturing(stream, (CUstreamCaptureStatus *)status))
#if CUDART_VERSION < 13000
STREAM_CALL(cudaStreamGetCaptureInfo_v2, _ptsz,
            (cudaStream_t stream, enum cudaStreamCaptureStatus *status, unsigned long long *id,
             cudaGraph_t *graph, const cudaGraphNode_t **after, size_t *count),
            driver->cuStreamGetCaptureInfo(stream, (CUstreamCaptureStatus *)status,
                                           (cuuint64_t *)id, graph, after, count))
#else
STREAM_CALL(cudaStreamGetCaptureInfo, _ptsz,
            (cudaStream_t stream, enum cudaStreamCaptureStatus *status, unsigned long long *id,
             cudaGraph_t *graph, const cudaGraphNode_t **after, const cudaGraphEdgeData **edges,
             size_t *count),
            driver->cuStreamGetCaptureInfo(stream, (CUstreamCaptureStatus *)status,
                                           (cuuint64_t *)id, graph, after,
                                           (const CUgraphEdgeData **)edges, count))
#endif
DEVICE_CALL(cudaThreadExchangeStreamCaptureMode, (enum cudaStreamCaptureMode *mode),
            driver->cuThreadExchangeStreamCaptureMode((CUstreamCaptureMode *)mode))

DEVICE_CALL(cudaGraphGetNodes, (cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count),
            driver->cuGraphGetNodes(graph, nodes, count))
CONTEXT_CALL(cudaGraphInstantiate,
             (cudaGraphExec_t *exec, cudaGraph_t graph, unsigned long long flags),
             driver->cuGraphInstantiateWithFlags(exec, graph, flags))
CONTEXT_CALL(cudaGraphInstantiateWithFlags,
             (cudaGraphExec_t *exec, cudaGraph_t graph, unsigned long long flags),
             driver->cuGraphInstantiateWithFlags(exec, graph, flags))
STREAM_CALL(cudaGraphLaunch, _ptsz, (cudaGraphExec_t exec, cudaStream_t stream),
            driver->cuGraphLaunch(exec, stream))
DEVICE_CALL(cudaGraphExecDestroy, (cudaGraphExec_t exec), driver->cuGraphExecDestroy(exec))
DEVICE_CALL(cudaGraphDestroy, (cudaGraph_t graph), driver->cuGraphDestroy(graph))
DEVICE_CALL(cudaDeviceGraphMemTrim, (int device), driver->cuDeviceGraphMemTrim(device))
DEVICE_CALL(cudaDeviceGetGraphMemAttribute,
            (int device, enum cudaGraphMemAttributeType attribute, void *value),
            driver->cuDeviceGetGraphMemAttribute(device, (CUgraphMem_attribute)attribute, value))
DEVICE_CALL(cudaDeviceSetGraphMemAttribute,
            (int device, enum cudaGraphMemAttributeType attribute, void *value),
            driver->cuDeviceSetGraphMemAttribute(device, (CUgraphMem_attribute)attribute, value))
// clang-format on
