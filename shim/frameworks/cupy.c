/* CuPy. Only its default pool is known. */
#include "frameworks/known.h"
#include "frameworks/python.h"
#include "frameworks/watcher.h"
#include "vendor/driver.h"

static bool ask(void *pool, const char *method, uint64_t *bytes)
{
    void *answer = gs_python.PyObject_CallMethod(pool, method, NULL);
    *bytes = answer ? gs_python.PyLong_AsUnsignedLongLong(answer) : GS_UNLIMITED;
    gs_python.Py_DecRef(answer);
    return *bytes != GS_UNLIMITED;
}

/* The pool answers for this thread's device. */
static bool read_figures(int device, struct gs_cache_figures *figures)
{
    int current;
    void *pool = gs_python_global("cupy", "_default_memory_pool");
    return pool && gs_current_device(&current) && current == device &&
           ask(pool, "used_bytes", &figures->live) && ask(pool, "total_bytes", &figures->reserved);
}

/* It frees its cache before its second try, and collects garbage before its third. */
const struct gs_framework gs_cupy = {
    .name = "CuPy",
    .tries = 3,
    .cache = {"cupy",
              {"get_default_memory_pool", "free_all_blocks"},
              .supply = "supply = room + module.cuda.get_allocator().__self__.free_bytes()\n",
              .idle = "with module.cuda.Device(device):\n"
                      "    idle = module.get_default_memory_pool().free_bytes()\n",
              .read = read_figures},
};
