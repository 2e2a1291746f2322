#include "memory/pending.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/numbers.h"
#include "memory/account.h"
#include "vendor/driver.h"

#define MOST_STREAMS 256

/*
 * One stream's event. It is never recorded and queried at the same time: the query would then be
 * of the later free, and its cuEventSynchronize would wait for that stream's new work.
 */
struct marker {
    uintptr_t stream;
    void *context; /* NULL once it has ended */
    void *event;
    int device;
    uint64_t recorded, completed; /* counts of frees */
    uint64_t refund_after;        /* the free that a deferred refund waits for */
    unsigned recorders, queriers; /* threads that are inside the driver with the event */
};

static struct marker markers[MOST_STREAMS];
static atomic_int marker_count, pollers, pauses;
static uint64_t deferred[GS_MAX_DEVICES];
static _Atomic uint64_t devices_with_refunds; /* a mask */

static void forget_parent(void)
{
    marker_count = pollers = pauses = 0;
    for (int device = 0; device < GS_MAX_DEVICES; device++)
        deferred[device] = 0;
}

static bool is_pending(const struct marker *marker)
{
    return marker->context && marker->completed < marker->recorded;
}

/* The stream's own marker, or else one that is idle. An event serves any stream of its context. */
static struct marker *take_marker(uintptr_t stream, void *context, int device)
{
    struct marker *own = NULL, *idle = NULL;
    for (struct marker *m = markers; m < markers + marker_count && !own; m++) {
        if (m->queriers || (m->context && m->context != context))
            continue;
        if (m->context && m->stream == stream)
            own = m;
        else if (!is_pending(m) && !m->recorders)
            idle = m;
    }
    if (!own && !idle && marker_count < MOST_STREAMS)
        *(idle = &markers[marker_count++]) = (struct marker){0};
    if (!own && idle) {
        idle->event = idle->context ? idle->event : NULL;
        idle->stream = stream;
        idle->context = context;
        idle->device = device;
    }
    struct marker *marker = own ? own : idle;
    if (marker)
        marker->recorders++;
    return marker;
}

static void *create_event(void *context)
{
    struct gs_context_visit visit;
    void *event = NULL;
    if (gs_context_enter(&visit, context) != CUDA_SUCCESS)
        return NULL;
    gs_real_cuEventCreate(GS_DRIVER, &event, CU_EVENT_DISABLE_TIMING);
    gs_context_leave(&visit);
    return event;
}

/* False if every marker is busy. */
static bool record(void *stream, void *context, int device)
{
    gs_lock(GS_LOCK_PENDING);
    if (!marker_count)
        gs_reset_after_fork(forget_parent);
    struct marker *marker = take_marker(gs_stream_identity(stream), context, device);
    void *event = marker ? marker->event : NULL;
    gs_unlock(GS_LOCK_PENDING);
    if (!marker)
        return false;
    if (!event) {
        void *created = create_event(context);
        gs_lock(GS_LOCK_PENDING);
        event = marker->event = marker->event ? marker->event : created;
        gs_unlock(GS_LOCK_PENDING);
    }
    bool is_recorded = event && gs_real_cuEventRecord(GS_DRIVER, event, stream) == CUDA_SUCCESS;
    gs_lock(GS_LOCK_PENDING);
    marker->recorded += is_recorded;
    marker->recorders--;
    gs_unlock(GS_LOCK_PENDING);
    return true;
}

static void make_due_refunds(int device)
{
    for (const struct marker *m = markers; m < markers + marker_count; m++)
        if (m->context && m->device == device && m->completed < m->refund_after)
            return;
    if (deferred[device])
        gs_account_refund(device, deferred[device]);
    deferred[device] = 0;
    devices_with_refunds &= ~(UINT64_C(1) << device);
}

void gs_pending_refund_later(int device, uint64_t bytes)
{
    gs_lock(GS_LOCK_PENDING);
    deferred[device] += bytes;
    devices_with_refunds |= UINT64_C(1) << device;
    for (struct marker *m = markers; m < markers + marker_count; m++)
        if (m->device == device)
            m->refund_after = m->recorded;
    make_due_refunds(device);
    gs_unlock(GS_LOCK_PENDING);
}

uint64_t gs_pending_refunds(int device)
{
    gs_lock(GS_LOCK_PENDING);
    uint64_t bytes = deferred[device];
    gs_unlock(GS_LOCK_PENDING);
    return bytes;
}

/* A pool lets go only of what the host has seen to be done, hence the synchronise. */
static bool has_caught_up(void *event)
{
    int mode = gs_relax_capture_mode();
    int status = gs_real_cuEventQuery(GS_DRIVER, event);
    if (status == CUDA_SUCCESS)
        gs_real_cuEventSynchronize(GS_DRIVER, event);
    gs_restore_capture_mode(mode);
    return status != CUDA_ERROR_NOT_READY;
}

/* Called and left under the lock. */
static bool poll_marker(struct marker *marker)
{
    void *event = marker->event;
    marker->queriers++;
    gs_unlock(GS_LOCK_PENDING);
    bool is_done = has_caught_up(event);
    gs_lock(GS_LOCK_PENDING);
    marker->queriers--;
    if (is_done)
        marker->completed = marker->recorded;
    make_due_refunds(marker->device);
    return is_done;
}

/* True if any is still pending, leaving out the stream `except`. */
static bool poll_markers(int device, uintptr_t except)
{
    if (!marker_count)
        return false;
    bool any_is_pending = false;
    pollers++;
    gs_lock(GS_LOCK_PENDING);
    for (struct marker *m = markers; m < markers + marker_count && !pauses; m++) {
        if (!is_pending(m) || m->stream == except ||
            (device != GS_EVERY_DEVICE && m->device != device))
            continue;
        any_is_pending |= m->recorders || !poll_marker(m);
    }
    gs_unlock(GS_LOCK_PENDING);
    pollers--;
    return any_is_pending;
}

/* A free that cannot be marked is taken to have run. */
void gs_pending_note(void *stream)
{
    int device;
    void *context = gs_stream_context(stream);
    if (!gs_context_device(context, &device) || record(stream, context, device))
        return;
    poll_markers(device, 0);
    record(stream, context, device);
}

void gs_pending_poll(int device)
{
    if (devices_with_refunds)
        poll_markers(device, 0);
}

bool gs_pending_on_other_streams(int device, void *stream)
{
    return poll_markers(device, gs_stream_identity(stream));
}

void gs_pending_wait(int device)
{
    GS_WAIT_WHILE(poll_markers(device, 0), GS_WAIT_FOR_STREAMS_MS);
}

void gs_pending_pause(void)
{
    pauses++;
    GS_WAIT_WHILE(pollers, GS_WAIT_FOR_QUERIES_MS);
}

void gs_pending_resume(const void *ended)
{
    gs_lock(GS_LOCK_PENDING);
    for (struct marker *m = markers; ended && m < markers + marker_count; m++)
        if (m->context == ended) {
            m->context = NULL;
            m->completed = m->recorded;
            make_due_refunds(m->device);
        }
    gs_unlock(GS_LOCK_PENDING);
    pauses--;
}
