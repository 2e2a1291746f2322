/* Keeps the list of open captures. */
#include "base/captures.h"

#include "vendor/driver.h"

static struct gs_capture capture_of(void *stream)
{
    void *context = gs_stream_context(stream);
    int device;
    return (struct gs_capture){gs_stream_identity(stream), context,
                               gs_context_device(context, &device) ? GS_DEVICE_BIT(device)
                                                                   : GS_ALL_DEVICES};
}

static void abandon(void *capture)
{
    gs_capture_closed(capture);
}

/* Evaluates to `status`, the real call. The capture is listed from before it, unless it fails. */
#define BEGIN_CAPTURE(call, stream, status)                                                        \
    ({                                                                                             \
        struct gs_capture capture_ = capture_of(gs_explicit_stream(call, stream));                 \
        int begun_ = GS_GUARDED(abandon, &capture_, (gs_capture_opens(&capture_), status));        \
        if (begun_ != CUDA_SUCCESS)                                                                \
            gs_capture_closed(&capture_);                                                          \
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
    if (status == CUDA_SUCCESS || (was_capturing && !gs_stream_is_capturing(stream))) {
        struct gs_capture capture = capture_of(stream);
        gs_capture_closed(&capture);
    }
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

/* A capture ends with the stream that began it. */
int gs_hook_cuStreamDestroy(struct gs_call *call, void *stream)
{
    gs_type_cuStreamDestroy *real = gs_real_function(call);
    if (!gs_any_capture_is_open() || (uintptr_t)stream <= (uintptr_t)GS_STREAM_PER_THREAD ||
        !gs_stream_is_capturing(stream))
        return real(stream);
    struct gs_capture capture = capture_of(stream);
    int status = real(stream);
    if (status == CUDA_SUCCESS)
        gs_capture_closed(&capture);
    return status;
}

GS_SAME_HOOK(cuStreamDestroy_v2, cuStreamDestroy);
GS_SAME_HOOK(cuStreamBeginCapture_ptsz, cuStreamBeginCapture);
GS_SAME_HOOK(cuStreamBeginCapture_v2_ptsz, cuStreamBeginCapture_v2);
GS_SAME_HOOK(cuStreamBeginCaptureToGraph_ptsz, cuStreamBeginCaptureToGraph);
GS_SAME_HOOK(cuStreamBeginRecaptureToGraph_ptsz, cuStreamBeginRecaptureToGraph);
GS_SAME_HOOK(cuStreamBeginCaptureToCig_ptsz, cuStreamBeginCaptureToCig);
GS_SAME_HOOK(cuStreamEndCaptureToCig_ptsz, cuStreamEndCaptureToCig);
GS_SAME_HOOK(cuStreamEndCapture_ptsz, cuStreamEndCapture);
