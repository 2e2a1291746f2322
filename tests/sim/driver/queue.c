/*
 * Nothing runs until the host waits for it, and then only what that wait depends on. So work that
 * lacks a dependency runs in the wrong order every time, and not once in a while.
 */
#include "driver.h"

/* A full queue makes the host wait, which bounds the memory of a loop that never synchronises. */
#define MAX_QUEUED 65536

/* Either work, or a wait for another stream. */
struct operation {
    uint64_t serial;
    struct work *work;
    struct mark awaited;
    struct operation *prev, *next;
};

static uint64_t last_serial;
static CUcontext running_context;

struct work *work_new(int (*run)(void *), void (*release)(void *), void *data)
{
    struct work *work = sim_calloc(1, sizeof *work);
    *work = (struct work){run, release, data, .references = 1};
    return work;
}

void work_drop(struct work *work)
{
    if (--work->references > 0)
        return;
    if (work->release)
        work->release(work->data);
    free(work);
}

CUcontext queue_running_context(void)
{
    return running_context;
}

static void append(CUstream stream, struct work *work, struct mark awaited)
{
    struct operation *operation = sim_calloc(1, sizeof *operation);
    operation->serial = stream->last_serial = ++last_serial;
    operation->work = work;
    operation->awaited = awaited;
    DL_APPEND(stream->queue, operation);
    stream->queued++;
}

/* A new stream at an old one's address has only later serials, so an old mark stays done. */
bool queue_is_done(struct mark mark)
{
    return !handle_is(mark.stream, HANDLE_STREAM) || !mark.stream->queue ||
           mark.stream->queue->serial > mark.serial;
}

void queue_wait(CUstream stream, struct mark mark)
{
    if (mark.stream != stream && !queue_is_done(mark))
        append(stream, NULL, mark);
}

static struct mark end_of(CUstream stream)
{
    return (struct mark){stream, stream->last_serial};
}

/* The legacy stream and the blocking streams of a context wait for each other. */
static void add_implicit_waits(CUstream stream)
{
    CUcontext context = stream->context;
    if (stream != context->legacy) {
        if (!(stream->flags & CU_STREAM_NON_BLOCKING))
            queue_wait(stream, end_of(context->legacy));
        return;
    }
    CUstream other;
    DL_FOREACH(context->streams, other) {
        if (!(other->flags & CU_STREAM_NON_BLOCKING))
            queue_wait(stream, end_of(other));
    }
}

struct mark queue_mark(CUstream stream)
{
    add_implicit_waits(stream);
    return end_of(stream);
}

/* Takes over the caller's reference to `work`. */
void queue_push(CUstream stream, struct work *work)
{
    if (stream->queued >= MAX_QUEUED)
        queue_run_until(end_of(stream));
    add_implicit_waits(stream);
    append(stream, work, (struct mark){0});
}

static void run(CUcontext context, struct work *work)
{
    running_context = context;
    if (work->run && context->sticky == CUDA_SUCCESS)
        context->sticky = work->run(work->data);
    running_context = NULL;
    work_drop(work);
}

static bool run_until(struct mark mark, bool may_block)
{
    while (!queue_is_done(mark)) {
        CUstream stream = mark.stream;
        while (!stream->queue->work && !queue_is_done(stream->queue->awaited))
            stream = stream->queue->awaited.stream;

        struct operation *operation = stream->queue;
        if (!may_block && operation->work && operation->work->is_elsewhere)
            return false;
        DL_DELETE(stream->queue, operation);
        stream->queued--;
        if (operation->work)
            run(stream->context, operation->work);
        free(operation);
    }
    return true;
}

/* The stream used last goes first, which puts a consumer ahead of an unawaited producer. */
static bool run_context(CUcontext context, bool may_block)
{
    for (CUcontext green = context->greens; green; green = green->next_green)
        if (!run_context(green, may_block))
            return false;
    for (;;) {
        CUstream stream, latest = NULL;
        DL_FOREACH(context->streams, stream) {
            if (stream->queue && (!latest || stream->last_serial > latest->last_serial))
                latest = stream;
        }
        if (!latest)
            return true;
        if (!run_until(end_of(latest), may_block))
            return false;
    }
}

void queue_run_until(struct mark mark)
{
    run_until(mark, true);
}

void queue_run_context(CUcontext context)
{
    run_context(context, true);
}

bool queue_try_until(struct mark mark)
{
    return run_until(mark, false);
}

bool queue_try_context(CUcontext context)
{
    return run_context(context, false);
}
