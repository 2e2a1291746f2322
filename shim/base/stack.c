/* Who is calling: the frames on this thread's stack, and the libraries that they are in. */
#include "base/lock.h"
#include "base/objects.h"
#include "base/text.h"

#include <errno.h>
#include <unwind.h>

#define DEEPEST_FRAME 128

/* The unwinder is linked in, because backtrace() loads one with dlopen and so erases dlerror. */
static void walk_stack(_Unwind_Trace_Fn visit, void *context)
{
    gs_begin_loader_walk();
    _Unwind_Backtrace(visit, context);
    gs_end_loader_walk();
}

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

size_t gs_stack(const void **frames, size_t capacity)
{
    struct walk walk = {frames, capacity, 0};
    walk_stack(visit_frame, &walk);
    return walk.count;
}

struct search {
    uintptr_t address;
    const void *candidate; /* the code of the latest frame that starts at or below it */
    bool has_passed;
};

static _Unwind_Reason_Code look_for_frame(struct _Unwind_Context *frame, void *context)
{
    struct search *search = context;
    search->has_passed = _Unwind_GetCFA(frame) > search->address;
    if (!search->has_passed)
        search->candidate = (const void *)_Unwind_GetIP(frame);
    return search->has_passed ? _URC_END_OF_STACK : _URC_NO_REASON;
}

bool gs_is_in_foreign_frame(uintptr_t address)
{
    struct search search = {.address = address};
    struct gs_object object;
    walk_stack(look_for_frame, &search);
    return search.has_passed &&
           !(gs_object_at(search.candidate, &object) && gs_object_is_us(&object));
}

struct callers {
    const char **names;
    size_t capacity, count, depth;
    struct gs_object object; /* of the latest frame */
};

static _Unwind_Reason_Code add_caller(struct _Unwind_Context *frame, void *context)
{
    struct callers *callers = context;
    const void *code = (const void *)_Unwind_GetIP(frame);
    struct gs_object *object = &callers->object;
    if (!gs_object_contains(object, code) && gs_object_at(code, object) &&
        !gs_object_is_us(object)) {
        const char *name =
            *object->path ? gs_file_name(object->path) : program_invocation_short_name;
        size_t at = 0;
        while (at < callers->count && callers->names[at] != name)
            at++;
        callers->names[at] = name;
        callers->count += at == callers->count;
    }
    return callers->count < callers->capacity && ++callers->depth < DEEPEST_FRAME
               ? _URC_NO_REASON
               : _URC_END_OF_STACK;
}

size_t gs_callers(const char **names, size_t capacity)
{
    struct callers callers = {names, .capacity = capacity};
    walk_stack(add_caller, &callers);
    return callers.count;
}
