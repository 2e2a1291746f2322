/*
 * Host functions. Other work runs only when the host waits for it, but XLA learns that work has
 * ended from a host function, and waits for that with no CUDA call. So a thread of the driver takes
 * each host function in turn, runs the work that it depends on and nothing else, and calls it.
 *
 * That thread calls the function without the driver's lock, since the function may wait for the
 * program. The function keeps its place in its stream meanwhile, so whoever else gets that far
 * waits for it to return. A function that a waiter reaches first is called by the waiter.
 *
 * Such a waiter keeps the driver's lock. Only cuCtxSynchronize lets other threads in meanwhile, and
 * an event's query does not wait. So a host function can stand in for a collective in flight.
 */
#include "driver.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>

struct host_call {
    CUhostFn function;
    void *data;
    bool is_taken; /* by the driver's thread, which holds `running` until it returns */
    pthread_mutex_t running;
};

struct pending_call {
    struct work *work;
    struct mark place;
    struct pending_call *prev, *next;
};

static struct pending_call *pending;
static sem_t pending_count;
static _Thread_local bool is_calling;

bool host_function_is_calling(void)
{
    return is_calling;
}

static int run_in_stream(void *work)
{
    struct host_call *call = work;
    if (call->is_taken) {
        pthread_mutex_lock(&call->running);
        pthread_mutex_unlock(&call->running);
    } else {
        call->function(call->data);
    }
    return CUDA_SUCCESS;
}

/* Runs what lies before the call. Gives NULL if the call has been made, or never will be. */
static struct host_call *take(const struct pending_call *next)
{
    LOCK();
    if (driver_state() != CUDA_SUCCESS || queue_is_done(next->place))
        return NULL;
    queue_run_until((struct mark){next->place.stream, next->place.serial - 1});
    if (next->place.stream->context->sticky != CUDA_SUCCESS)
        return NULL;
    struct host_call *call = next->work->data;
    call->is_taken = true;
    pthread_mutex_lock(&call->running);
    return call;
}

static struct pending_call *await_pending(void)
{
    while (sem_wait(&pending_count) != 0) {
    }
    LOCK();
    return pending;
}

static void retire(struct pending_call *done)
{
    LOCK();
    if (driver_state() == CUDA_SUCCESS)
        queue_run_until(done->place);
    DL_DELETE(pending, done);
    work_drop(done->work);
    free(done);
}

static _Noreturn void *call_in_turn(void *unused)
{
    (void)unused;
    for (;;) {
        struct pending_call *next = await_pending();
        struct host_call *call = take(next);
        if (call) {
            is_calling = true;
            call->function(call->data);
            is_calling = false;
            pthread_mutex_unlock(&call->running);
        }
        next->work->is_elsewhere = false;
        retire(next);
    }
}

/* The thread takes none of the program's signals. */
static void start_thread(void)
{
    sigset_t all, before;
    pthread_t thread;
    sem_init(&pending_count, 0, 0);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&thread, NULL, call_in_turn, NULL) != 0)
        sim_abort("cannot start the thread that calls host functions");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_detach(thread);
}

/* `work` is the last in its stream. */
static void hand_to_thread(struct work *work, CUstream stream)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_thread);
    struct pending_call *added = sim_calloc(1, sizeof *added);
    *added = (struct pending_call){.work = work, .place = {stream, stream->last_serial}};
    work->references++;
    work->is_elsewhere = true;
    DL_APPEND(pending, added);
    sem_post(&pending_count);
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data)
{
    ENTER_STREAM(stream);
    REQUIRE_VALUE(function);
    struct host_call *call = sim_calloc(1, sizeof *call);
    *call = (struct host_call){function, data, false, PTHREAD_MUTEX_INITIALIZER};
    struct work *work = work_new(run_in_stream, free, call);
    TRY(stream_submit(stream, work));
    if (!stream->capture && !sim_settings()->host_functions_are_late)
        hand_to_thread(work, stream);
    return CUDA_SUCCESS;
}
