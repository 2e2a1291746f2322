/*
 * Frameworks call CUDA without the interpreter's lock, and its holder may be waiting for the
 * caller. So a helper thread takes the lock and does the task, and the caller can leave it behind.
 */
#include "frameworks/interpreter.h"

#include "base/call.h"
#include "base/captures.h"
#include "base/clock.h"
#include "frameworks/python.h"
#include "vendor/driver.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define LOCK_PATIENCE_MS 5000
/* Each free waits for the kernels that are running. */
#define WORK_PATIENCE_MS 60000

enum progress {
    WAITING,
    ABANDONED,
    WORKING,
    SUCCEEDED,
    FAILED
};

/* Shared by the caller and its helper thread. The last to leave frees it. */
struct request {
    bool (*task)(void *data);
    void *context;
    _Atomic enum progress progress;
    atomic_int users;
    _Alignas(max_align_t) char data[];
};

/* While one helper is stuck, no more are sent after it. */
static atomic_int abandoned_helpers;
static __thread bool is_in_task;

/* Python may run any code here, such as a plan's destructor, and that must meet our hooks. */
static bool run_task(bool (*task)(void *data), void *data)
{
    if (!gs_captures_hold())
        return false;
    struct gs_call *interrupted = gs_current_call;
    gs_current_call = NULL;
    is_in_task = true;
    bool succeeded = task(data);
    is_in_task = false;
    gs_current_call = interrupted;
    gs_captures_resume();
    return succeeded;
}

static void leave(struct request *request)
{
    if (--request->users == 0)
        free(request);
}

static bool advance(struct request *request, enum progress next)
{
    enum progress waiting = WAITING;
    return atomic_compare_exchange_strong(&request->progress, &waiting, next);
}

/* Without the caller's context, the framework would make one of its own on device 0. */
static void *help(void *argument)
{
    struct request *request = argument;
    bool has_context =
        request->context && gs_real_cuCtxSetCurrent(gs_driver(), request->context) == CUDA_SUCCESS;
    int lock = gs_python_lock();
    bool is_wanted = advance(request, WORKING);
    bool succeeded = is_wanted && has_context && run_task(request->task, request->data);
    gs_python_unlock(lock);
    if (is_wanted)
        request->progress = succeeded ? SUCCEEDED : FAILED;
    else
        abandoned_helpers--;
    leave(request);
    return NULL;
}

/* The program's signals must not be delivered to our thread. */
static bool start_helper(struct request *request)
{
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(&thread, NULL, help, request) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started)
        pthread_detach(thread);
    return started;
}

static void wait_while(const struct request *request, enum progress progress, uint64_t milliseconds)
{
    struct gs_patience patience = {.milliseconds = milliseconds};
    while (request->progress == progress && gs_keep_waiting(&patience))
        continue;
}

static bool run_on_helper(bool (*task)(void *data), void *data, size_t bytes)
{
    struct request *request = abandoned_helpers > 0 ? NULL : malloc(sizeof *request + bytes);
    if (!request)
        return false;
    *request = (struct request){task, gs_current_context(), WAITING, 2};
    if (bytes)
        memcpy(request->data, data, bytes);
    if (!start_helper(request)) {
        free(request);
        return false;
    }
    wait_while(request, WAITING, LOCK_PATIENCE_MS);
    if (advance(request, ABANDONED))
        abandoned_helpers++;
    wait_while(request, WORKING, WORK_PATIENCE_MS);
    bool succeeded = request->progress == SUCCEEDED;
    if (succeeded && bytes)
        memcpy(data, request->data, bytes);
    leave(request);
    return succeeded;
}

/* The lock is taken again, because once there is a second interpreter Python always says yes. */
static bool run_here(bool (*task)(void *data), void *data)
{
    int lock = gs_python_lock();
    bool succeeded = run_task(task, data);
    gs_python_unlock(lock);
    return succeeded;
}

bool gs_run_in_python(bool (*task)(void *data), void *data, size_t bytes)
{
    if (is_in_task || gs_any_capture_is_open() || !gs_python_is_running())
        return false;
    return gs_python_lock_is_ours() ? run_here(task, data) : run_on_helper(task, data, bytes);
}
