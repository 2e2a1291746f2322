/*
 * Frameworks call CUDA without the interpreter's lock, and its holder may be waiting for the
 * caller. So a helper thread takes the lock and does the task, and the caller can leave it behind.
 */
#include "frameworks/python.h"

#include "base/captures.h"
#include "base/clock.h"
#include "base/lock.h"
#include "vendor/driver.h"

#include <stdlib.h>
#include <string.h>

#define PY_FILE_INPUT 257

struct gs_python gs_python;

static bool is_python(const struct gs_object *object, void *unused)
{
    (void)unused;
    return gs_object_function(object, "Py_IsInitialized", NULL) != NULL;
}

static bool find_python(void)
{
    struct gs_object object;
    if (!gs_object_find(is_python, NULL, &object))
        return false;
    bool is_whole = true;
#define FIND(result, name, parameters)                                                             \
    gs_python.name = gs_object_function(&object, #name, NULL);                                     \
    is_whole = is_whole && gs_python.name;
    GS_PYTHON_FUNCTIONS(FIND)
    gs_python.keyboard_interrupt = gs_object_function(&object, "PyExc_KeyboardInterrupt", NULL);
    gs_python.set_wakeup = gs_object_function(&object, "PySignal_SetWakeupFd", NULL);
    void *is_finalizing = gs_object_function(&object, "Py_IsFinalizing", NULL);
    gs_python.is_finalizing =
        is_finalizing ? is_finalizing : gs_object_function(&object, "_Py_IsFinalizing", NULL);
    gs_python.is_found = is_whole;
    return is_whole;
}

bool gs_python_is_running(void)
{
    return (gs_python.is_found || find_python()) && gs_python.Py_IsInitialized() &&
           !(gs_python.is_finalizing && gs_python.is_finalizing());
}

bool gs_python_execute(const char *code, void *globals)
{
    void *compiled = globals ? gs_python.Py_CompileString(code, "<gpushim>", PY_FILE_INPUT) : NULL;
    void *result = compiled ? gs_python.PyEval_EvalCode(compiled, globals, globals) : NULL;
    gs_python.Py_DecRef(result);
    gs_python.Py_DecRef(compiled);
    return result;
}

void gs_python_drop_exception(void)
{
    bool was_interrupted = gs_python.keyboard_interrupt &&
                           gs_python.PyErr_ExceptionMatches(*gs_python.keyboard_interrupt);
    gs_python.PyErr_Clear();
    if (was_interrupted)
        gs_python.PyErr_SetInterrupt();
}

bool gs_python_replace_wakeup(int before, int descriptor)
{
    if (!gs_python.set_wakeup)
        return false;
    int found = gs_python.set_wakeup(descriptor);
    if (found != before)
        gs_python.set_wakeup(found);
    return found == before;
}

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

static void end_task(void *unused)
{
    (void)unused;
    is_in_task = false;
    gs_captures_resume();
}

/* Python may run any code here, such as a plan's destructor, and that must meet our hooks. */
static bool run_task(bool (*task)(void *data), void *data)
{
    if (!gs_captures_hold())
        return false;
    struct gs_call *interrupted = gs_current_call;
    gs_current_call = NULL;
    is_in_task = true;
    void *type, *value, *traceback;
    gs_python.PyErr_Fetch(&type, &value, &traceback);
    bool succeeded = GS_GUARDED(end_task, NULL, task(data));
    gs_python.PyErr_Restore(type, value, traceback);
    gs_current_call = interrupted;
    end_task(NULL);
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
        request->context && gs_real_cuCtxSetCurrent(GS_DRIVER, request->context) == CUDA_SUCCESS;
    int lock = gs_python.PyGILState_Ensure();
    bool is_wanted = advance(request, WORKING);
    bool succeeded = is_wanted && has_context && run_task(request->task, request->data);
    gs_python.PyGILState_Release(lock);
    if (is_wanted)
        request->progress = succeeded ? SUCCEEDED : FAILED;
    else
        abandoned_helpers--;
    leave(request);
    return NULL;
}

static bool run_on_helper(bool (*task)(void *data), void *data, size_t bytes)
{
    struct request *request = abandoned_helpers > 0 ? NULL : malloc(sizeof *request + bytes);
    if (!request)
        return false;
    *request = (struct request){task, gs_current_context(), WAITING, 2};
    if (bytes)
        memcpy(request->data, data, bytes);
    if (!gs_start_thread(help, request)) {
        free(request);
        return false;
    }
    GS_WAIT_WHILE(request->progress == WAITING, GS_WAIT_FOR_PYTHON_LOCK_MS);
    if (advance(request, ABANDONED))
        abandoned_helpers++;
    GS_WAIT_WHILE(request->progress == WORKING, GS_WAIT_FOR_PYTHON_TASK_MS);
    bool succeeded = request->progress == SUCCEEDED;
    if (succeeded && bytes)
        memcpy(data, request->data, bytes);
    leave(request);
    return succeeded;
}

/* The lock is taken again, because once there is a second interpreter Python always says yes. */
static bool run_here(bool (*task)(void *data), void *data)
{
    int lock = gs_python.PyGILState_Ensure();
    bool succeeded = run_task(task, data);
    gs_python.PyGILState_Release(lock);
    return succeeded;
}

bool gs_run_in_python(bool (*task)(void *data), void *data, size_t bytes)
{
    if (is_in_task || gs_any_capture_is_open() || !gs_python_is_running())
        return false;
    return gs_python.PyGILState_Check() ? run_here(task, data) : run_on_helper(task, data, bytes);
}
