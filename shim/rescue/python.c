#include "rescue/python.h"

#include "process/objects.h"
#include "process/text.h"

#include <stdatomic.h>
#include <stddef.h>

/* X(result, name, parameters). Every Python since 3.4 has them. */
#define FUNCTIONS(X)                                                                               \
    X(int, Py_IsInitialized, (void))                                                               \
    X(int, PyGILState_Check, (void))                                                               \
    X(int, PyGILState_Ensure, (void))                                                              \
    X(void, PyGILState_Release, (int))                                                             \
    X(void *, PyImport_GetModuleDict, (void))                                                      \
    X(void *, PyDict_GetItemString, (void *, const char *))                                        \
    X(void *, PyObject_CallMethod, (void *, const char *, const char *, ...))                      \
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

/* Each method is called on the result of the one before. */
static const struct framework {
    const char *module;
    const char *methods[2];
} frameworks[] = {
    {"torch.cuda", {"empty_cache"}},
    {"cupy", {"get_default_memory_pool", "free_all_blocks"}},
};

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
    void *object = python.PyDict_GetItemString(python.PyImport_GetModuleDict(), framework->module);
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
