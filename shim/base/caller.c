#include "base/caller.h"

#include "base/lock.h"
#include "base/objects.h"
#include "base/text.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <unwind.h>

#define DEEPEST_FRAME 128
#define NEAREST_FRAMES 32

struct walk {
    const void **frames;
    size_t capacity;
    size_t count;
};

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *frame, void *context)
{
    struct walk *walk = context;
    walk->frames[walk->count++] = (const void *)_Unwind_GetIP(frame);
    return walk->count < walk->capacity ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* The unwinder is linked in, because backtrace() loads one with dlopen and so erases dlerror. */
size_t gs_stack(const void **frames, size_t capacity)
{
    struct walk walk = {frames, capacity, 0};
    gs_begin_loader_walk();
    _Unwind_Backtrace(visit_frame, &walk);
    gs_end_loader_walk();
    return walk.count;
}

static size_t add_once(const char **names, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (names[i] == name)
            return count;
    names[count] = name;
    return count + 1;
}

size_t gs_callers(const char **names, size_t capacity)
{
    const void *frames[DEEPEST_FRAME];
    struct gs_object object = {0};
    size_t count = 0, depth = gs_stack(frames, DEEPEST_FRAME);
    for (size_t i = 0; i < depth && count < capacity; i++)
        if (!gs_object_contains(&object, frames[i]) && gs_object_at(frames[i], &object) &&
            !gs_object_is_us(&object))
            count =
                add_once(names, count,
                         *object.path ? gs_file_name(object.path) : program_invocation_short_name);
    return count;
}

static const struct {
    const char *part_of_path;
    unsigned frameworks;
} signs[] = {
    {"/libc10_cuda.so", GS_PYTORCH},
    {"/libtorch_cuda", GS_PYTORCH},
    {"/libtorch_python.so", GS_PYTORCH},
    {"/cupy_backends/", GS_CUPY},
    {"/cupy/cuda/", GS_CUPY},
    {"/libtensorflow_framework.so", GS_TENSORFLOW},
    {"/_pywrap_tensorflow_internal.so", GS_TENSORFLOW},
    {"/libtensorflow_cc.so.2", GS_TENSORFLOW | GS_TENSORFLOW_SINCE_2_12},
    {"/jaxlib/", GS_JAX},
    {"/xla_cuda_plugin.so", GS_JAX | GS_JAX_CUDA_PLUGIN},
    {"/numba/", GS_NUMBA},
    {"/numba_cuda/", GS_NUMBA},
};

static bool note_framework(const struct gs_object *object, void *context)
{
    unsigned *frameworks = context;
    for (size_t i = 0; i < GS_COUNT(signs); i++)
        if (strstr(object->path, signs[i].part_of_path))
            *frameworks |= signs[i].frameworks;
    return false;
}

static int count_loads(struct dl_phdr_info *info, size_t size, void *loads)
{
    (void)size;
    *(uint32_t *)loads = (uint32_t)(info->dlpi_adds + info->dlpi_subs);
    return 1;
}

unsigned gs_loaded_frameworks(void)
{
    /* The answer in the low half, and in the high half the count of loads that it holds for. */
    static _Atomic uint64_t cache;
    uint32_t loads = 0;
    gs_begin_loader_walk();
    dl_iterate_phdr(count_loads, &loads);
    gs_end_loader_walk();
    uint64_t cached = cache;
    if (cached >> 32 == loads)
        return (unsigned)cached;

    unsigned frameworks = 0;
    gs_object_find(note_framework, &frameworks, NULL);
    cache = (uint64_t)loads << 32 | frameworks;
    return frameworks;
}

/* A library that a framework has called, such as a custom operator, has habits of its own. */
static unsigned frameworks_of_nearest_caller(void)
{
    const void *frames[NEAREST_FRAMES];
    struct gs_object object;
    unsigned frameworks = 0;
    for (size_t i = 0, depth = gs_stack(frames, NEAREST_FRAMES); i < depth; i++)
        if (gs_object_at(frames[i], &object) && !gs_object_is_us(&object) &&
            !gs_starts_with(gs_file_name(object.path), "libcudart")) {
            note_framework(&object, &frameworks);
            break;
        }
    return frameworks;
}

static enum gs_framework pool_framework_among(unsigned frameworks)
{
    /* Importing TensorFlow loads jaxlib too, but not its CUDA plugin. */
    if (frameworks & GS_TENSORFLOW && !(frameworks & GS_JAX_CUDA_PLUGIN))
        return GS_TENSORFLOW;
    return frameworks & GS_JAX ? GS_JAX : GS_NO_FRAMEWORK;
}

enum gs_framework gs_calling_framework(void)
{
    unsigned frameworks = gs_loaded_frameworks() ? frameworks_of_nearest_caller() : 0;
    if (frameworks & (GS_PYTORCH | GS_CUPY))
        return frameworks & GS_PYTORCH ? GS_PYTORCH : GS_CUPY;
    return pool_framework_among(frameworks);
}

enum gs_framework gs_presumed_framework(void)
{
    enum gs_framework caller = gs_calling_framework();
    return caller ? caller : pool_framework_among(gs_loaded_frameworks());
}

bool gs_is_on_stack(const char *library)
{
    const char *names[16];
    for (size_t i = 0, count = gs_callers(names, GS_COUNT(names)); i < count; i++)
        if (gs_starts_with(names[i], library))
            return true;
    return false;
}
