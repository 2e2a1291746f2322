#include "frameworks/watcher.h"

#include "base/captures.h"
#include "frameworks/known.h"
#include "frameworks/python.h"
#include "settings/settings.h"

#include <errno.h>

#define METH_VARARGS 1

static const char watcher_source[] =
#include "watcher_py.h"
    ;
static const char profiler_source[] =
#include "profiler_py.h"
    ;

static const struct gs_watcher *_Atomic watcher;
static atomic_bool is_look_pending;

/* Only the main thread uses these. */
static void *namespace;
static bool is_attached;

static void *report(void *self, void *arguments)
{
    (void)self;
    struct gs_python_event e;
    if (!gs_python.PyArg_ParseTuple(arguments, "syiyssiK", &e.reason, &e.place.file, &e.place.line,
                                    &e.place.function, &e.phase, &e.exception, &e.device, &e.bytes))
        return NULL;
    watcher->on_event(&e);
    return gs_python.Py_BuildValue("");
}

static void *report_line(void *self, void *arguments)
{
    (void)self;
    struct gs_place place;
    unsigned long long bytes;
    if (!gs_python.PyArg_ParseTuple(arguments, "yiyK", &place.file, &place.line, &place.function,
                                    &bytes))
        return NULL;
    watcher->on_profile_line(&place, bytes);
    return gs_python.Py_BuildValue("");
}

static void *report_need(void *self, void *arguments)
{
    (void)self;
    int device;
    unsigned long long live_peak, need;
    if (!gs_python.PyArg_ParseTuple(arguments, "iKK", &device, &live_peak, &need))
        return NULL;
    watcher->on_profile_end(device, live_peak, need);
    return gs_python.Py_BuildValue("");
}

static void *make_namespace(void)
{
    static struct {
        const char *name;
        void *(*function)(void *, void *);
        int flags;
        const char *documentation;
    } methods[] = {{"report", report, METH_VARARGS, NULL},
                   {"report_line", report_line, METH_VARARGS, NULL},
                   {"report_need", report_need, METH_VARARGS, NULL}};
#define METHOD(index) methods[index].name, gs_python.PyCFunction_NewEx(&methods[index], NULL, NULL)
    void *made =
        gs_python.Py_BuildValue("{sOsssNsNsN}", "__builtins__", gs_python.PyEval_GetBuiltins(),
                                "__name__", "gpushim", METHOD(0), METHOD(1), METHOD(2));
    if (!gs_python_execute(watcher_source, made) ||
        (gs_settings()->profile && !gs_python_execute(profiler_source, made)))
        gs_python_drop_exception();
    return made;
}

/* Whatever goes wrong in a private hook, the job goes on unwatched. True unless it returns False.
 */
static bool call(const char *name, const char *format, int argument)
{
    void *function = gs_python.PyDict_GetItemString(namespace, name);
    void *result =
        function ? gs_python.PyObject_CallMethod(function, "__call__", format, argument) : NULL;
    bool is_done = !result || gs_python.PyObject_IsTrue(result);
    if (!result)
        gs_python_drop_exception();
    gs_python.Py_DecRef(result);
    return is_done;
}

/* Python calls it in its main thread, with its lock. */
static int look(void *unused)
{
    (void)unused;
    int saved_errno = errno;
    if (!namespace)
    namespace = make_namespace();
    /* The async allocator's figures come from calls that a capture forbids. */
    if (namespace && gs_captures_hold(GS_ALL_DEVICES)) {
        if (!is_attached && gs_pytorch_has_started()) {
            is_attached = true;
            call("attach", NULL, 0);
            call("start_profile", NULL, 0);
        }
        watcher->on_look();
        gs_captures_resume(NULL);
    }
    is_look_pending = false;
    errno = saved_errno;
    return 0;
}

void gs_ask_for_look(void)
{
    if (watcher && !atomic_exchange(&is_look_pending, true) &&
        (!gs_python_is_running() || gs_python.Py_AddPendingCall(look, NULL) != 0))
        is_look_pending = false;
}

bool gs_watch_python(const struct gs_watcher *chosen)
{
    if (!gs_python_is_running())
        return false;
    watcher = chosen;
    gs_ask_for_look();
    return true;
}

bool gs_read_cache_figures(int device, struct gs_cache_figures *figures)
{
    bool has_answer = false;
    *figures = (struct gs_cache_figures){0};
    for (const struct gs_framework *const *each = gs_frameworks; *each; each++) {
        struct gs_cache_figures own = {0};
        if (!(*each)->cache.read || !(*each)->cache.read(device, &own)) {
            gs_python_drop_exception();
            continue;
        }
        has_answer = true;
        figures->live += own.live;
        figures->reserved += own.reserved;
        figures->peak += own.peak;
    }
    return has_answer;
}

bool gs_profile_new_peak(int device)
{
    return !is_attached || call("study_new_peak", "i", device);
}
