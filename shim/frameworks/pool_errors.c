/*
 * When a pool that cannot grow runs out, no CUDA call fails. So the exception that ended the job is
 * read instead, from sys.last_value, by a function that Python calls at its exit. Only its type and
 * the size that it names leave Python, since its text can hold the program's names and values.
 */
#include "frameworks/frameworks.h"
#include "frameworks/python.h"

#define METH_VARARGS 1

static const char watcher[] =
    "import atexit, sys\n"
    "def look():\n"
    "    try:\n"
    "        error = sys.last_value\n"
    "        # A prompt and a test runner set it too, and go on.\n"
    "        if hasattr(sys, 'ps1') or sys.last_traceback.tb_frame.f_back:\n"
    "            return\n"
    "        import re\n"
    "        kind = type(error)\n"
    "        text = str(error)\n"
    "        if not kind.__module__.startswith(('tensorflow', 'jax')) and 'RESOURCE_EXHAUSTED' not "
    "in text:\n"
    "            return\n"
    "        if re.search('by allocator (mkl)?cpu', text) or not re.search(\n"
    "                'OOM when|Out of memory|[Ff]ailed to allocate|Dst tensor is not initialized', "
    "text):\n"
    "            return\n"
    "        size = re.search(r'allocate (?:request for )?([0-9.]+) ?([KMGT]?)(?:i?B|bytes)', "
    "text)\n"
    "        unit = size and 1024 ** ' KMGT'.index(size.group(2) or ' ')\n"
    "        report(kind.__name__, int(float(size.group(1)) * unit) if size else 0)\n"
    "    except Exception:\n"
    "        pass\n"
    "atexit.register(look)\n";

static gs_pool_error_reporter *_Atomic reporter;

static void *report(void *self, void *arguments)
{
    (void)self;
    const char *exception;
    unsigned long long bytes;
    if (!gs_python.PyArg_ParseTuple(arguments, "sK", &exception, &bytes))
        return NULL;
    reporter(exception, bytes);
    return gs_python.Py_BuildValue("");
}

/* Python calls it in its main thread, with its lock. */
static int enrol(void *unused)
{
    (void)unused;
    static struct {
        const char *name;
        void *(*function)(void *, void *);
        int flags;
        const char *documentation;
    } method = {"report", report, METH_VARARGS, NULL};
    void *globals =
        gs_python.Py_BuildValue("{sOsN}", "__builtins__", gs_python.PyEval_GetBuiltins(), "report",
                                gs_python.PyCFunction_NewEx(&method, NULL, NULL));
    if (!gs_python_execute(watcher, globals))
        gs_python_drop_exception();
    gs_python.Py_DecRef(globals);
    return 0;
}

void gs_watch_for_pool_errors(gs_pool_error_reporter *function)
{
    if (!atomic_exchange(&reporter, function) && gs_python_is_running())
        gs_python.Py_AddPendingCall(enrol, NULL);
}
