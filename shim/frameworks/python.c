#include "frameworks/python.h"

#include "base/caller.h"
#include "base/numbers.h"
#include "base/objects.h"
#include "base/text.h"

#include <stdatomic.h>
#include <stddef.h>

#define PY_FILE_INPUT 257

/* X(result, name, parameters). Every Python since 3.4 has them. */
#define FUNCTIONS(X)                                                                               \
    X(int, Py_IsInitialized, (void))                                                               \
    X(int, PyGILState_Check, (void))                                                               \
    X(int, PyGILState_Ensure, (void))                                                              \
    X(void, PyGILState_Release, (int))                                                             \
    X(void *, PyImport_GetModuleDict, (void))                                                      \
    X(void *, PyDict_GetItemString, (void *, const char *))                                        \
    X(void *, PyObject_CallMethod, (void *, const char *, const char *, ...))                      \
    X(void *, Py_BuildValue, (const char *, ...))                                                  \
    X(void *, Py_CompileString, (const char *, const char *, int))                                 \
    X(void *, PyEval_EvalCode, (void *, void *, void *))                                           \
    X(void *, PyEval_GetBuiltins, (void))                                                          \
    X(unsigned long long, PyLong_AsUnsignedLongLong, (void *))                                     \
    X(void, Py_DecRef, (void *))                                                                   \
    X(void, PyErr_Fetch, (void **, void **, void **))                                              \
    X(void, PyErr_Restore, (void *, void *, void *))                                               \
    X(void, PyErr_Clear, (void))                                                                   \
    X(int, PyErr_ExceptionMatches, (void *))                                                       \
    X(void, PyErr_SetInterrupt, (void))

/* NOLINTNEXTLINE(bugprone-macro-parentheses): these are a type and a parameter list. */
#define DECLARE(result, name, parameters) result(*_Atomic name) parameters;
static struct {
    FUNCTIONS(DECLARE)
    int (*_Atomic is_finalizing)(void);
    int (*_Atomic set_wakeup)(int); /* exported since 3.13 */
    void **_Atomic keyboard_interrupt;
    atomic_bool is_found;
} python;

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
    python.name = gs_object_function(&object, #name, NULL);                                        \
    is_whole = is_whole && python.name;
    FUNCTIONS(FIND)
    python.keyboard_interrupt = gs_object_function(&object, "PyExc_KeyboardInterrupt", NULL);
    python.set_wakeup = gs_object_function(&object, "PySignal_SetWakeupFd", NULL);
    void *is_finalizing = gs_object_function(&object, "Py_IsFinalizing", NULL);
    python.is_finalizing =
        is_finalizing ? is_finalizing : gs_object_function(&object, "_Py_IsFinalizing", NULL);
    python.is_found = is_whole;
    return is_whole;
}

bool gs_python_is_running(void)
{
    return (python.is_found || find_python()) && python.Py_IsInitialized() &&
           !(python.is_finalizing && python.is_finalizing());
}

bool gs_python_lock_is_ours(void)
{
    return python.PyGILState_Check();
}

int gs_python_lock(void)
{
    return python.PyGILState_Ensure();
}

void gs_python_unlock(int state)
{
    python.PyGILState_Release(state);
}

bool gs_python_replace_wakeup(int before, int descriptor)
{
    if (!python.set_wakeup)
        return false;
    int found = python.set_wakeup(descriptor);
    if (found != before)
        python.set_wakeup(found);
    return found == before;
}

/*
 * PyTorch serves a request from an idle run of blocks, or else frees its idle segments and asks the
 * driver. An expandable segment can free any idle part. Its async allocator has no cache of its
 * own.
 */
static const char supply_of_pytorch[] =
    "supply, longest = room, 0\n"
    "is_async = module.get_allocator_backend() == 'cudaMallocAsync'\n"
    "has_cache = module.is_initialized() and not is_async\n"
    "options = {'include_traces': False}\n"
    "if 'include_traces' not in module.memory_snapshot.__code__.co_varnames:\n"
    "    options = {}\n"
    "for segment in module.memory_snapshot(**options) if has_cache else []:\n"
    "    idle = run = 0\n"
    "    for block in segment['blocks'] if segment['device'] == device else []:\n"
    "        size = 0 if block['state'] == 'active_allocated' else block['size']\n"
    "        idle, run = idle + size, size and run + size\n"
    "        longest = max(longest, run)\n"
    "    if idle == segment['total_size'] or segment.get('is_expandable'):\n"
    "        supply += idle\n"
    "supply = max(supply, longest)\n";

static const char supply_of_cupy[] =
    "supply = room + module.cuda.get_allocator().__self__.free_bytes()\n";

static const struct framework {
    enum gs_framework id;
    const char *module;
    const char
        *methods[2];    /* that empty its cache; each is called on the result of the one before */
    const char *supply; /* code that sets `supply`, from `module`, `device` and `room` */
} frameworks[] = {
    {GS_PYTORCH, "torch.cuda", {"empty_cache"}, supply_of_pytorch},
    {GS_CUPY, "cupy", {"get_default_memory_pool", "free_all_blocks"}, supply_of_cupy},
};

static void *module_of(const struct framework *framework)
{
    return python.PyDict_GetItemString(python.PyImport_GetModuleDict(), framework->module);
}

/* Ctrl-C may arrive as an exception in our call, and belongs to the program. */
static void drop_exception(void)
{
    bool was_interrupted =
        python.keyboard_interrupt && python.PyErr_ExceptionMatches(*python.keyboard_interrupt);
    python.PyErr_Clear();
    if (was_interrupted)
        python.PyErr_SetInterrupt();
}

static bool empty_cache(const struct framework *framework)
{
    void *object = module_of(framework);
    if (!object)
        return false;
    for (size_t i = 0; object && i < GS_COUNT(framework->methods) && framework->methods[i]; i++) {
        void *result = python.PyObject_CallMethod(object, framework->methods[i], NULL);
        if (i > 0)
            python.Py_DecRef(object);
        object = result;
    }
    if (object)
        python.Py_DecRef(object);
    else
        drop_exception();
    return object != NULL;
}

bool gs_python_empty_caches(void)
{
    void *type, *value, *traceback;
    bool emptied = false;
    python.PyErr_Fetch(&type, &value, &traceback);
    for (size_t i = 0; i < GS_COUNT(frameworks); i++)
        emptied |= empty_cache(&frameworks[i]);
    python.PyErr_Restore(type, value, traceback);
    return emptied;
}

/* GS_UNLIMITED if the framework does not answer. */
static uint64_t supply_of(const struct framework *framework, const struct gs_cache_query *query)
{
    void *module = module_of(framework);
    if (!module)
        return GS_UNLIMITED;
    void *globals = python.Py_BuildValue("{sOsOsisK}", "__builtins__", python.PyEval_GetBuiltins(),
                                         "module", module, "device", query->device, "room",
                                         (unsigned long long)query->room);
    void *code =
        globals ? python.Py_CompileString(framework->supply, "<gpushim>", PY_FILE_INPUT) : NULL;
    void *result = code ? python.PyEval_EvalCode(code, globals, globals) : NULL;
    uint64_t supply =
        result ? python.PyLong_AsUnsignedLongLong(python.PyDict_GetItemString(globals, "supply"))
               : GS_UNLIMITED;
    if (supply == GS_UNLIMITED)
        drop_exception();
    python.Py_DecRef(result);
    python.Py_DecRef(code);
    python.Py_DecRef(globals);
    return supply;
}

bool gs_python_ask_caches(struct gs_cache_query *query)
{
    void *type, *value, *traceback;
    python.PyErr_Fetch(&type, &value, &traceback);
    query->supply = query->room;
    for (size_t i = 0; i < GS_COUNT(frameworks); i++)
        if (query->frameworks & frameworks[i].id)
            query->supply = gs_max(query->supply, supply_of(&frameworks[i], query));
    python.PyErr_Restore(type, value, traceback);
    return query->supply != GS_UNLIMITED;
}
