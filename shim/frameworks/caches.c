/* Asking the frameworks' caches what they could supply, and emptying them, through Python. */
#include "frameworks/known.h"
#include "frameworks/python.h"

struct query {
    const struct gs_framework *framework;
    int device;
    uint64_t room;
    uint64_t supply;
};

static void *module_of(const struct gs_cache *cache)
{
    return gs_python.PyDict_GetItemString(gs_python.PyImport_GetModuleDict(), cache->module);
}

static bool empty_cache(const struct gs_cache *cache)
{
    void *object = module_of(cache);
    if (!object)
        return false;
    for (size_t i = 0; object && i < GS_COUNT(cache->empty) && cache->empty[i]; i++) {
        void *result = gs_python.PyObject_CallMethod(object, cache->empty[i], NULL);
        if (i > 0)
            gs_python.Py_DecRef(object);
        object = result;
    }
    if (object)
        gs_python.Py_DecRef(object);
    else
        gs_python_drop_exception();
    return object != NULL;
}

static bool empty_all(void *unused)
{
    (void)unused;
    bool emptied = false;
    for (const struct gs_framework *const *each = gs_frameworks; *each; each++)
        emptied |= (*each)->cache.module && empty_cache(&(*each)->cache);
    return emptied;
}

bool gs_empty_caches(void)
{
    return gs_run_in_python(empty_all, NULL, 0);
}

/* GS_UNLIMITED if the framework does not answer. */
static uint64_t supply_of(const struct gs_cache *cache, const struct query *query)
{
    void *module = module_of(cache);
    if (!module || !cache->supply)
        return GS_UNLIMITED;
    void *globals = gs_python.Py_BuildValue(
        "{sOsOsisK}", "__builtins__", gs_python.PyEval_GetBuiltins(), "module", module, "device",
        query->device, "room", (unsigned long long)query->room);
    uint64_t supply =
        gs_python_execute(cache->supply, globals)
            ? gs_python.PyLong_AsUnsignedLongLong(gs_python.PyDict_GetItemString(globals, "supply"))
            : GS_UNLIMITED;
    if (supply == GS_UNLIMITED)
        gs_python_drop_exception();
    gs_python.Py_DecRef(globals);
    return supply;
}

static bool has_loaded_cache(const struct gs_framework *framework)
{
    return framework->cache.module && gs_is_loaded(framework, 0);
}

bool gs_any_cache_is_loaded(void)
{
    const struct gs_framework *const *each = gs_frameworks;
    while (*each && !has_loaded_cache(*each))
        each++;
    return *each;
}

static bool ask(void *data)
{
    struct query *query = data;
    for (const struct gs_framework *const *each = gs_frameworks; *each; each++)
        if (query->framework ? *each == query->framework : has_loaded_cache(*each))
            query->supply = gs_max(query->supply, supply_of(&(*each)->cache, query));
    return true;
}

uint64_t gs_cache_supply(const struct gs_framework *framework, int device, uint64_t room)
{
    struct query query = {framework, device, room, .supply = room};
    return gs_run_in_python(ask, &query, sizeof query) ? query.supply : GS_UNLIMITED;
}
