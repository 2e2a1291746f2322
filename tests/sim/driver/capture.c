/* Stream capture, and the calls that it forbids. A forbidden call spoils the capture. */
#include "driver.h"

struct capture {
    uint64_t id;
    CUgraph graph;
    bool owns_graph;
    CUgraph original; /* of a recapture */
    bool is_to_cig;
    CUstreamCaptureMode mode;
    uint64_t thread;
    bool is_invalidated;
    /* The first is the stream that began it. */
    CUstream streams[MAX_CAPTURE_STREAMS];
    int stream_count;
    struct capture *prev, *next;
};

static struct capture *captures;
static _Thread_local CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

static CUresult invalidate(struct capture *capture, CUresult status)
{
    capture->is_invalidated = true;
    return status;
}

static struct capture *capture_with(uint64_t id)
{
    struct capture *capture;
    DL_SEARCH_SCALAR(captures, capture, id, id);
    return capture;
}

/* The capture that a use of this stream would silently depend on, if it is the legacy stream. */
static struct capture *implicit_capture(CUstream stream)
{
    if (!captures || stream != stream->context->legacy)
        return NULL;
    CUstream other;
    DL_FOREACH(stream->context->streams, other) {
        if (other->capture && !(other->flags & CU_STREAM_NON_BLOCKING))
            return other->capture;
    }
    return NULL;
}

/* For a call that can be captured. */
CUresult capture_admit(CUstream stream)
{
    struct capture *implicit = implicit_capture(stream);
    if (implicit)
        return invalidate(implicit, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    REQUIRE(!stream->capture || !stream->capture->is_invalidated,
            CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    return CUDA_SUCCESS;
}

/* For a call that cannot. */
CUresult capture_refuse(CUstream stream)
{
    if (stream->capture)
        return invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return capture_admit(stream);
}

CUresult capture_refuse_context(CUcontext context)
{
    CUresult status = CUDA_SUCCESS;
    CUstream stream;
    DL_FOREACH(context->streams, stream) {
        if (stream->capture)
            status = invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
    return status;
}

static bool forbids_unsafe_calls(const struct capture *capture)
{
    if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return false;
    if (capture->thread == thread_serial())
        return capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    return thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
           capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

/* For a call, such as a plain allocation, that a replay of the graph would not repeat. */
CUresult capture_refuse_unsafe(void)
{
    CUresult status = CUDA_SUCCESS;
    struct capture *capture;
    DL_FOREACH(captures, capture) {
        if (forbids_unsafe_calls(capture))
            status = invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
    return status;
}

CUresult capture_refuse_event(uint64_t id)
{
    struct capture *capture = capture_with(id);
    return capture ? invalidate(capture, CUDA_ERROR_CAPTURED_EVENT) : CUDA_ERROR_INVALID_VALUE;
}

/* Counts a node of this capturing stream, and gives the graph that it belongs in. */
CUgraph capture_next_node(CUstream stream)
{
    stream->clock.nodes[stream->capture_index]++;
    return stream->capture->graph;
}

uint64_t capture_id(CUstream stream)
{
    return stream->capture ? stream->capture->id : 0;
}

static void join(struct capture *capture, CUstream stream)
{
    if (capture->stream_count == MAX_CAPTURE_STREAMS)
        sim_abort("a capture spans more than %d streams", MAX_CAPTURE_STREAMS);
    stream->capture = capture;
    stream->capture_index = capture->stream_count++;
    stream->clock = (struct capture_clock){0};
    capture->streams[stream->capture_index] = stream;
}

/* A wait in which the stream or the event is captured. `id` is 0 if the event is not. */
CUresult capture_wait(CUstream stream, uint64_t id, const struct capture_clock *clock)
{
    if (!id)
        return invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    struct capture *capture = capture_with(id);
    REQUIRE_VALUE(capture);
    if (stream == stream->context->legacy)
        return invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    if (!stream->capture)
        join(capture, stream);
    if (stream->capture != capture)
        return invalidate(stream->capture, invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_MERGE));

    for (int i = 0; i < capture->stream_count; i++)
        if (clock->nodes[i] > stream->clock.nodes[i])
            stream->clock.nodes[i] = clock->nodes[i];
    return CUDA_SUCCESS;
}

static void finish(struct capture *capture, bool keeps_graph)
{
    for (int i = 0; i < capture->stream_count; i++)
        if (capture->streams[i])
            capture->streams[i]->capture = NULL;
    if (!keeps_graph && capture->owns_graph)
        graph_delete(capture->graph);
    DL_DELETE(captures, capture);
    free(capture);
}

static bool has_rejoined(const struct capture *capture, int index)
{
    CUstream stream = capture->streams[index];
    return !stream || capture->streams[0]->clock.nodes[index] == stream->clock.nodes[index];
}

/* For a stream that is going away. */
void capture_abandon(CUstream stream)
{
    struct capture *capture = stream->capture;
    if (!capture)
        return;
    if (stream->capture_index == 0) {
        finish(capture, false);
        return;
    }
    capture->is_invalidated |= !has_rejoined(capture, stream->capture_index);
    capture->streams[stream->capture_index] = NULL;
    stream->capture = NULL;
}

static CUresult begin(CUstream stream, CUgraph graph, CUstreamCaptureMode mode)
{
    static uint64_t last_id;
    REQUIRE_VALUE(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    REQUIRE(stream != stream->context->legacy, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    REQUIRE(!stream->capture, CUDA_ERROR_ILLEGAL_STATE);
    struct capture *capture = sim_calloc(1, sizeof *capture);
    capture->id = ++last_id;
    capture->graph = graph ? graph : graph_new();
    capture->owns_graph = !graph;
    capture->mode = mode;
    capture->thread = thread_serial();
    join(capture, stream);
    DL_APPEND(captures, capture);
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode)
{
    ENTER_STREAM(stream);
    return begin(stream, NULL, mode);
}

CUresult cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode *after,
                                     const CUgraphEdgeData *edges, size_t count,
                                     CUstreamCaptureMode mode)
{
    (void)edges;
    ENTER_STREAM(stream);
    REQUIRE_VALUE(handle_is(graph, HANDLE_GRAPH) && (after || count == 0));
    return begin(stream, graph, mode);
}

/* The nodes go into a new graph, and replace the original's at the end. */
CUresult cuStreamBeginRecaptureToGraph(CUstream stream, CUstreamCaptureMode mode, CUgraph graph,
                                       CUgraphRecaptureCallback callback, void *data)
{
    (void)callback;
    (void)data;
    ENTER_STREAM(stream);
    REQUIRE_VALUE(handle_is(graph, HANDLE_GRAPH));
    TRY(begin(stream, NULL, mode));
    stream->capture->original = graph;
    return CUDA_SUCCESS;
}

/* No graphics API is there to submit the command list, so the work never runs. */
CUresult cuStreamBeginCaptureToCig(CUstream stream, CUstreamCigCaptureParams *params)
{
    ENTER_STREAM(stream);
    REQUIRE_VALUE(params && params->streamCigParams);
    TRY(begin(stream, NULL, CU_STREAM_CAPTURE_MODE_RELAXED));
    stream->capture->is_to_cig = true;
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCaptureToCig(CUstream stream)
{
    ENTER_STREAM(stream);
    REQUIRE_VALUE(stream->capture && stream->capture->is_to_cig && stream->capture_index == 0);
    finish(stream->capture, false);
    return CUDA_SUCCESS;
}

static CUresult outcome(const struct capture *capture)
{
    REQUIRE(capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED || capture->thread == thread_serial(),
            CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
    REQUIRE(!capture->is_invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    for (int i = 1; i < capture->stream_count; i++)
        REQUIRE(has_rejoined(capture, i), CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    ENTER_STREAM(stream);
    struct capture *capture = stream->capture;
    REQUIRE(capture && !capture->is_to_cig, CUDA_ERROR_ILLEGAL_STATE);
    if (stream->capture_index != 0)
        return invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);

    CUresult status = outcome(capture);
    CUgraph original = capture->original;
    if (original && status == CUDA_SUCCESS)
        status = graph_exchange_work(original, capture->graph);
    if (graph)
        *graph = status != CUDA_SUCCESS ? NULL : original ? original : capture->graph;
    finish(capture, graph && status == CUDA_SUCCESS && !original);
    return status;
}

/* Nodes run in the order of their making, so there are never dependencies to tell of. */
CUresult cuStreamGetCaptureInfo_v3(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                   CUgraph *graph, const CUgraphNode **after,
                                   const CUgraphEdgeData **edges, size_t *count)
{
    ENTER_STREAM(stream);
    REQUIRE_VALUE(status);
    REQUIRE(!implicit_capture(stream), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    const struct capture *capture = stream->capture;
    *status = !capture                  ? CU_STREAM_CAPTURE_STATUS_NONE
              : capture->is_invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                        : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    if (id)
        *id = capture_id(stream);
    if (graph)
        *graph = capture ? capture->graph : NULL;
    if (after)
        *after = NULL;
    if (edges)
        *edges = NULL;
    if (count)
        *count = 0;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                CUgraph *graph, const CUgraphNode **after, size_t *count)
{
    return cuStreamGetCaptureInfo_v3(stream, status, id, graph, after, NULL, count);
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
    return cuStreamGetCaptureInfo(stream, status, NULL, NULL, NULL, NULL);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    ENTER();
    REQUIRE_VALUE(mode && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    CUstreamCaptureMode previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}
