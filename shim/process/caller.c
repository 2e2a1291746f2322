#include "process/caller.h"

#include "process/objects.h"
#include "process/text.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <unwind.h>

#define DEEPEST_FRAME 128

struct walk {
    const char **names;
    size_t capacity;
    size_t count;
    unsigned depth;
    struct gs_object object;
};

static void add_once(struct walk *walk, const char *name)
{
    for (size_t i = 0; i < walk->count; i++)
        if (walk->names[i] == name)
            return;
    walk->names[walk->count++] = name;
}

static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *frame, void *context)
{
    struct walk *walk = context;
    const void *address = (const void *)_Unwind_GetIP(frame);
    if (!gs_object_contains(&walk->object, address) && gs_object_at(address, &walk->object) &&
        !gs_object_is_us(&walk->object))
        add_once(walk, *walk->object.path ? gs_file_name(walk->object.path)
                                          : program_invocation_short_name);
    bool more = walk->count < walk->capacity && ++walk->depth < DEEPEST_FRAME;
    return more ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* The unwinder is linked in, because backtrace() loads one with dlopen and so erases dlerror. */
size_t gs_callers(const char **names, size_t capacity)
{
    struct walk walk = {.names = names, .capacity = capacity};
    _Unwind_Backtrace(visit_frame, &walk);
    return walk.count;
}

static const struct {
    const char *part_of_path;
    unsigned frameworks;
} signs[] = {
    {"/libc10_cuda.so", GS_PYTORCH},
    {"/cupy_backends/", GS_CUPY},
    {"/libtensorflow_framework.so", GS_TENSORFLOW},
    {"/_pywrap_tensorflow_internal.so", GS_TENSORFLOW},
    {"/libtensorflow_cc.so.2", GS_TENSORFLOW | GS_TENSORFLOW_SINCE_2_12},
    {"/jaxlib/", GS_JAX},
    {"/xla_cuda_plugin.so", GS_JAX | GS_JAX_CUDA_PLUGIN},
    {"/libkaldi-cudamatrix.so", GS_OTHER_FRAMEWORK},
    {"/libonnxruntime_providers_cuda.so", GS_OTHER_FRAMEWORK},
    {"/libggml-cuda.so", GS_OTHER_FRAMEWORK},
    {"/libpaddle.so", GS_OTHER_FRAMEWORK},
    {"/libmxnet.so", GS_OTHER_FRAMEWORK},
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
    dl_iterate_phdr(count_loads, &loads);
    uint64_t cached = cache;
    if (cached >> 32 == loads)
        return (unsigned)cached;

    unsigned frameworks = 0;
    gs_object_find(note_framework, &frameworks, NULL);
    cache = (uint64_t)loads << 32 | frameworks;
    return frameworks;
}
