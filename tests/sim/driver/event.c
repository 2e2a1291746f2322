/* Events. Time is simulated: each operation queued between two records counts a microsecond. */
#include "driver.h"

#define MILLISECONDS_PER_OPERATION 0.001F

struct CUevent_st {
    CUcontext context;
    unsigned flags;
    struct mark mark;
    bool was_polled;
    /* Set instead of the mark while the latest record is a captured one. */
    uint64_t capture;
    struct capture_clock clock;
    CUevent prev, next;
};

static void event_delete(CUevent event)
{
    DL_DELETE(event->context->events, event);
    handle_delete(event);
}

void events_end(CUcontext context)
{
    while (context->events)
        event_delete(context->events);
}

CUresult cuEventCreate(CUevent *event, unsigned int flags)
{
    ENTER_CONTEXT(context);
    REQUIRE_VALUE(event && flags < 2 * CU_EVENT_INTERPROCESS);
    CUevent created = handle_new(HANDLE_EVENT, sizeof *created);
    created->context = context;
    created->flags = flags;
    DL_APPEND(context->events, created);
    *event = created;
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event)
{
    ENTER();
    if (!handle_is(event, HANDLE_EVENT))
        sim_trace("stale-event");
    REQUIRE_HANDLE(event, HANDLE_EVENT);
    TRY(event->context->sticky);
    event_delete(event);
    return CUDA_SUCCESS;
}

CUresult cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned int flags)
{
    ENTER_STREAM(stream);
    REQUIRE(handle_is(event, HANDLE_EVENT) && event->context == stream->context,
            CUDA_ERROR_INVALID_HANDLE);
    REQUIRE(flags == 0, CUDA_ERROR_NOT_SUPPORTED);
    TRY(capture_admit(stream));
    event->was_polled = false;
    event->capture = capture_id(stream);
    if (event->capture) {
        event->clock = stream->clock;
        return CUDA_SUCCESS;
    }
    queue_push(stream, work_new(NULL, NULL, NULL));
    event->mark = (struct mark){stream, stream->last_serial};
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    return cuEventRecordWithFlags(event, stream, 0);
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned int flags)
{
    ENTER_STREAM(stream);
    REQUIRE_HANDLE(event, HANDLE_EVENT);
    REQUIRE(flags == 0, CUDA_ERROR_NOT_SUPPORTED);
    TRY(capture_admit(stream));
    if (event->capture || (stream->capture && event->mark.stream))
        return capture_wait(stream, event->capture, &event->clock);
    queue_wait(stream, event->mark);
    return CUDA_SUCCESS;
}

static CUresult check_observable(CUevent event)
{
    REQUIRE_HANDLE(event, HANDLE_EVENT);
    TRY(event->context->sticky);
    return event->capture ? capture_refuse_event(event->capture) : capture_refuse_unsafe();
}

CUresult cuEventSynchronize(CUevent event)
{
    ENTER();
    TRY(check_observable(event));
    queue_run_until(event->mark);
    return synchronized(event->context);
}

/* As for a stream, unfinished work is "not ready" once. */
CUresult cuEventQuery(CUevent event)
{
    ENTER();
    TRY(check_observable(event));
    if (event->was_polled)
        queue_try_until(event->mark);
    event->was_polled = true;
    return queue_is_done(event->mark) ? event->context->sticky : CUDA_ERROR_NOT_READY;
}

static CUresult check_timed(CUevent event)
{
    TRY(check_observable(event));
    REQUIRE(event->mark.stream && !(event->flags & CU_EVENT_DISABLE_TIMING),
            CUDA_ERROR_INVALID_HANDLE);
    return queue_is_done(event->mark) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
    ENTER();
    REQUIRE_VALUE(milliseconds);
    TRY(check_timed(start));
    TRY(check_timed(end));
    int64_t operations = (int64_t)(end->mark.serial - start->mark.serial);
    *milliseconds = (float)operations * MILLISECONDS_PER_OPERATION;
    return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime_v2(float *milliseconds, CUevent start, CUevent end)
{
    return cuEventElapsedTime(milliseconds, start, end);
}
