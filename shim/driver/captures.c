/* Counts the open captures. */
#include "base/captures.h"

#include "vendor/driver.h"

static void *opening(const struct gs_call *call, void *stream)
{
    void *context = gs_stream_context(gs_explicit_stream(call, stream));
    gs_capture_opens(context);
    return context;
}

static int begun(const void *context, int status)
{
    if (status != CUDA_SUCCESS)
        gs_capture_closed(context);
    return status;
}

int gs_hook_cuStreamBeginCapture(struct gs_call *call, void *stream)
{
    gs_type_cuStreamBeginCapture *real = gs_real_function(call);
    void *context = opening(call, stream);
    return begun(context, real(stream));
}

int gs_hook_cuStreamBeginCapture_v2(struct gs_call *call, void *stream, int mode)
{
    gs_type_cuStreamBeginCapture_v2 *real = gs_real_function(call);
    void *context = opening(call, stream);
    return begun(context, real(stream, mode));
}

int gs_hook_cuStreamBeginCaptureToGraph(struct gs_call *call, void *stream, void *graph,
                                        void **dependencies, const void *edges, size_t count,
                                        int mode)
{
    gs_type_cuStreamBeginCaptureToGraph *real = gs_real_function(call);
    void *context = opening(call, stream);
    return begun(context, real(stream, graph, dependencies, edges, count, mode));
}

/* Some failures end the capture and some do not, so the stream is asked. */
int gs_hook_cuStreamEndCapture(struct gs_call *call, void *stream, void **graph)
{
    gs_type_cuStreamEndCapture *real = gs_real_function(call);
    bool was_capturing = gs_stream_is_capturing(gs_explicit_stream(call, stream));
    int status = real(stream, graph);
    if (status == CUDA_SUCCESS ||
        (was_capturing && !gs_stream_is_capturing(gs_explicit_stream(call, stream))))
        gs_capture_closed(gs_stream_context(gs_explicit_stream(call, stream)));
    return status;
}

GS_SAME_HOOK(cuStreamBeginCapture_ptsz, cuStreamBeginCapture);
GS_SAME_HOOK(cuStreamBeginCapture_v2_ptsz, cuStreamBeginCapture_v2);
GS_SAME_HOOK(cuStreamBeginCaptureToGraph_ptsz, cuStreamBeginCaptureToGraph);
GS_SAME_HOOK(cuStreamEndCapture_ptsz, cuStreamEndCapture);
