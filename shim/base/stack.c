/* Who is calling: the return addresses on this thread's stack, and the libraries that they are in.
 */
#include "base/lock.h"
#include "base/objects.h"
#include "base/text.h"

#include <errno.h>
#include <unwind.h>

#define DEEPEST_FRAME 128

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
    gs_begin_loader_walk();
    _Unwind_Backtrace(look_for_frame, &search);
    gs_end_loader_walk();
    return search.has_passed &&
           !(gs_object_at(search.candidate, &object) && gs_object_is_us(&object));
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
