/* Counts the open captures. */
#include "base/captures.h"

#include "vendor/driver.h"

static void abandon(void *context)
{
    gs_capture_closed(context);
}

/* Evaluates to `status`, the real call. The capture is counted from before it, unless it fails. */
#define BEGIN_CAPTURE(call, stream, status)                                                        \
    ({                                                                                             \
        void *context_ = gs_stream_context(gs_explicit_stream(call, stream));                      \
        int begun_ = GS_GUARDED(abandon, context_, (gs_capture_opens(context_), status));          \
        if (begun_ != CUDA_SUCCESS)                                                                \
            gs_capture_closed(context_);                                                           \
        begun_;                                                                                    \
    })

int gs_hook_cuStreamBeginCapture(struct gs_call *call, void *stream)
{
    gs_type_cuStreamBeginCapture *real = gs_real_function(call);
    return BEGIN_CAPTURE(call, stream, real(stream));
}

int gs_hook_cuStreamBeginCapture_v2(struct gs_call *call, void *stream, int mode)
{
    gs_type_cuStreamBeginCapture_v2 *real = gs_real_function(call);
    return BEGIN_CAPTURE(call, stream, real(stream, mode));
}

int gs_hook_cuStreamBeginCaptureToGraph(struct gs_call *call, void *stream, void *graph,
                                        void **dependencies, const void *edges, size_t count,
                                        int mode)
{
    gs_type_cuStreamBeginCaptureToGraph *real = gs_real_function(call);
    return BEGIN_CAPTURE(call, stream, real(stream, graph, dependencies, edges, count, mode));
}

int gs_hook_cuStreamBeginRecaptureToGraph(struct gs_call *call, void *stream, int mode, void *graph,
                                          void *callback, void *data)
{
    gs_type_cuStreamBeginRecaptureToGraph *real = gs_real_function(call);
    return BEGIN_CAPTURE(call, stream, real(stream, mode, graph, callback, data));
}

/* This capture goes into a graphics API's command list, and its stream cannot be waited for. */
int gs_hook_cuStreamBeginCaptureToCig(struct gs_call *call, void *stream, void *parameters)
{
    gs_type_cuStreamBeginCaptureToCig *real = gs_real_function(call);
    return BEGIN_CAPTURE(call, stream, real(stream, parameters));
}

/* Some failures end the capture and some do not, so the stream is asked. */
static int ended(void *stream, bool was_capturing, int status)
{
    if (status == CUDA_SUCCESS || (was_capturing && !gs_stream_is_capturing(stream)))
        gs_capture_closed(gs_stream_context(stream));
    return status;
}

int gs_hook_cuStreamEndCapture(struct gs_call *call, void *stream, void **graph)
{
    gs_type_cuStreamEndCapture *real = gs_real_function(call);
    bool was_capturing = gs_stream_is_capturing(gs_explicit_stream(call, stream));
    return ended(gs_explicit_stream(call, stream), was_capturing, real(stream, graph));
}

int gs_hook_cuStreamEndCaptureToCig(struct gs_call *call, void *stream)
{
    gs_type_cuStreamEndCaptureToCig *real = gs_real_function(call);
    bool was_capturing = gs_stream_is_capturing(gs_explicit_stream(call, stream));
    return ended(gs_explicit_stream(call, stream), was_capturing, real(stream));
}

GS_SAME_HOOK(cuStreamBeginCapture_ptsz, cuStreamBeginCapture);
GS_SAME_HOOK(cuStreamBeginCapture_v2_ptsz, cuStreamBeginCapture_v2);
GS_SAME_HOOK(cuStreamBeginCaptureToGraph_ptsz, cuStreamBeginCaptureToGraph);
GS_SAME_HOOK(cuStreamBeginRecaptureToGraph_ptsz, cuStreamBeginRecaptureToGraph);
GS_SAME_HOOK(cuStreamBeginCaptureToCig_ptsz, cuStreamBeginCaptureToCig);
GS_SAME_HOOK(cuStreamEndCaptureToCig_ptsz, cuStreamEndCaptureToCig);
GS_SAME_HOOK(cuStreamEndCapture_ptsz, cuStreamEndCapture);
