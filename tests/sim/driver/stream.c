/* Streams: their names, their lives, and waiting for them. */
#include "driver.h"

CUstream stream_new(CUcontext context, unsigned flags)
{
    CUstream stream = handle_new(HANDLE_STREAM, sizeof *stream);
    stream->context = context;
    stream->flags = flags;
    DL_APPEND(context->streams, stream);
    return stream;
}

static void stream_delete(CUstream stream)
{
    DL_DELETE(stream->context->streams, stream);
    handle_delete(stream);
}

static CUstream per_thread_stream(CUcontext context)
{
    CUstream stream;
    DL_SEARCH_SCALAR(context->streams, stream, owner_thread, thread_serial());
    if (!stream) {
        stream = stream_new(context, CU_STREAM_DEFAULT);
        stream->owner_thread = thread_serial();
    }
    return stream;
}

CUresult stream_resolve(CUstream *stream)
{
    if (*stream && *stream != CU_STREAM_LEGACY && *stream != CU_STREAM_PER_THREAD) {
        REQUIRE(handle_is(*stream, HANDLE_STREAM) && !(*stream)->is_destroyed,
                CUDA_ERROR_INVALID_HANDLE);
        return (*stream)->context->sticky;
    }
    CUcontext context = context_current();
    TRY(context_state(context));
    *stream = *stream == CU_STREAM_PER_THREAD ? per_thread_stream(context) : context->legacy;
    return CUDA_SUCCESS;
}

/* Takes over the caller's reference to `work`, also when it fails. */
CUresult stream_submit(CUstream stream, struct work *work)
{
    CUresult status = capture_admit(stream);
    if (status != CUDA_SUCCESS)
        work_drop(work);
    else if (stream->capture)
        graph_append(capture_next_node(stream), (struct node){.work = work});
    else
        queue_push(stream, work);
    return status;
}

/* What follows any wait of the host. Gives the status of that wait. */
CUresult synchronized(CUcontext context)
{
    CUstream stream, next;
    DL_FOREACH_SAFE(context->streams, stream, next) {
        if (stream->is_destroyed && !stream->queue)
            stream_delete(stream);
    }
    pools_release_excess();
    return context->sticky;
}

CUresult stream_finish(CUstream stream)
{
    queue_run_until(queue_mark(stream));
    return stream->context->sticky;
}

void streams_end(CUcontext context)
{
    queue_run_context(context);
    while (context->streams) {
        capture_abandon(context->streams);
        stream_delete(context->streams);
    }
}

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned int flags, int priority)
{
    ENTER_CONTEXT(context);
    REQUIRE_VALUE(stream && flags <= CU_STREAM_NON_BLOCKING);
    int least, greatest;
    TRY(cuCtxGetStreamPriorityRange(&least, &greatest));
    *stream = stream_new(context, flags);
    (*stream)->priority = priority > least ? least : priority < greatest ? greatest : priority;
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned int flags)
{
    return cuStreamCreateWithPriority(stream, flags, 0);
}

CUresult cuStreamDestroy(CUstream stream)
{
    ENTER();
    REQUIRE_HANDLE(stream, HANDLE_STREAM);
    TRY(stream_resolve(&stream));
    capture_abandon(stream);
    stream->is_destroyed = true;
    if (!stream->queue)
        stream_delete(stream);
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream)
{
    ENTER_STREAM(stream);
    TRY(capture_refuse(stream));
    TRY(capture_refuse_unsafe());
    stream_finish(stream);
    return synchronized(stream->context);
}

/* Unfinished work is "not ready" once and runs at the next query, so that polling ends. */
CUresult cuStreamQuery(CUstream stream)
{
    ENTER_STREAM(stream);
    TRY(capture_refuse(stream));
    TRY(capture_refuse_unsafe());
    queue_run_until((struct mark){stream, stream->polled_serial});
    struct mark end = queue_mark(stream);
    stream->polled_serial = end.serial;
    TRY(stream->context->sticky);
    return queue_is_done(end) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context)
{
    ENTER_STREAM(stream);
    REQUIRE_VALUE(context);
    REQUIRE(!stream->hides_context, CUDA_ERROR_NOT_SUPPORTED);
    *context = stream->context;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx_v2(CUstream stream, CUcontext *context, CUgreenCtx *green)
{
    ENTER_STREAM(stream);
    REQUIRE_VALUE(context);
    *context = stream->context->owner;
    if (green)
        *green = stream->context->green;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetFlags(CUstream stream, unsigned int *flags)
{
    ENTER_STREAM(stream);
    REQUIRE_VALUE(flags);
    *flags = stream->flags;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetPriority(CUstream stream, int *priority)
{
    ENTER_STREAM(stream);
    REQUIRE_VALUE(priority);
    *priority = stream->priority;
    return CUDA_SUCCESS;
}
