/*
 * The bodies of the wrappers that tools/generate writes. Each has the arguments in scope.
 *
 * GS_HOOK and GS_WATCH make a gs_call, so that a failure is recorded and the driver calls inside
 * find it in progress. Most calls are only watched and must stay cheap, as a kernel's launch must.
 * So GS_WATCH_LEAF and GS_WATCH_LIBRARY go straight to the real function, and leave a library's
 * first call, traced calls and those that keep the time for record/usage.c to `watched`, which is
 * the same wrapper with the body of GS_WATCH. GS_REPEAT and GS_REPEAT_LEAF are such a pair too, for
 * a driver call that reclaim may repeat.
 */
#ifndef GS_ENTRY_WRAPPER_H
#define GS_ENTRY_WRAPPER_H

#include "record/record.h"
#include "record/usage.h"
#include "rescue/unspill.h"

/* Gives the address of a wrapper. */
typedef void *gs_entry_lookup(int library, int function);

/* In the order of gs_apis. */
extern gs_entry_lookup *const gs_entry_lookups[];

/* The wrapper of a function, or NULL if it has none. */
static inline void *gs_entry(const struct gs_library *library, int function)
{
    int api = 0;
    while (gs_apis[api] != library->api)
        api++;
    return gs_entry_lookups[api]((int)(library - library->api->libraries), function);
}

/* False if the call must go straight to the real function, with no gs_call_end. */
bool gs_call_begin(struct gs_call *call, struct gs_library *library, int function);
int gs_call_end(struct gs_call *call, int status);

/* Takes the place of gs_call_end for a call that never returns. */
void gs_call_abandon(void *call);

/*
 * A guard would cost a watched call half as much again, so its record is kept off the stack, where
 * a jump cannot leave it dangling. It is believed only while its frame still has its mark.
 */
#define GS_FRAME_MARK ((uintptr_t)0x6773686d)

extern __thread struct gs_watched_call {
    struct gs_call call;
    volatile uintptr_t *mark;
} gs_watched;

/* Records a watched call that failed, or inside which a driver call did. */
int gs_watched_call_failed(struct gs_library *library, int function, int status);

/* A call of the role `repeat`, which `again` makes from the addresses of its arguments. */
struct gs_repeatable {
    int function;
    int (*again)(struct gs_library *library, void *const *arguments);
    void *const *arguments;
};

/* Makes the call, unless `status` is that of a try that has failed. Rescues and records a failure.
 */
int gs_repeatable_call(struct gs_library *library, const struct gs_repeatable *made, int status);

#define GS_SELDOM __attribute__((noinline, cold))
#define GS_SHARED __attribute__((noinline))
#define GS_VISIBLE __attribute__((visibility("default")))

#define GS_EXPORT(entry, name)                                                                     \
    extern GS_VISIBLE __typeof__(entry)(name) __attribute__((alias(#entry)))

#define GS_EXPORT_VERSION(entry, versioned_name)                                                   \
    GS_EXPORT(entry, gs_##entry);                                                                  \
    __asm__(".symver gs_" #entry ", " versioned_name)

#define GS_FIND_REAL(name)                                                                         \
    gs_type_##name *real = gs_library_function(library, GS_##name, true);                          \
    if (!real)                                                                                     \
    return library->missing_status

/* For a call that makes no other intercepted call. */
#define GS_WATCH_LEAF(name, arguments, library, watched)                                           \
    if (--gs_calls_until_tick < 0 || gs_detours & GS_MAY_TRACE)                                    \
        return watched arguments;                                                                  \
    gs_type_##name *real = (library)->slots[GS_##name];                                            \
    if (!real)                                                                                     \
        return watched arguments;                                                                  \
    int status = real arguments;                                                                   \
    return status ? gs_watched_call_failed(library, GS_##name, status) : 0

#define GS_LIST(...) __VA_ARGS__
#define GS_REPEATABLE_CALL(name, addresses, library, status)                                       \
    gs_repeatable_call(                                                                            \
        library, &(struct gs_repeatable){GS_##name, again_##name, (void *[]){GS_LIST addresses}},  \
        status)

/* Arguments whose addresses are taken stay in memory, which costs less than saving registers. */
#define GS_REPEAT_LEAF(name, arguments, addresses, library, watched)                               \
    gs_type_##name *real = (library)->slots[GS_##name];                                            \
    if (--gs_calls_until_tick < 0 || !real || gs_detours)                                          \
        return watched arguments;                                                                  \
    int status = real arguments;                                                                   \
    return status ? GS_REPEATABLE_CALL(name, addresses, library, status) : 0

#define GS_REPEAT(name, arguments, addresses)                                                      \
    GS_FIND_REAL(name);                                                                            \
    return GS_REPEATABLE_CALL(name, addresses, library, 0)

/* For a library's call, inside which the driver's calls must find it in progress. */
#define GS_WATCH_LIBRARY(name, arguments, library_, watched)                                       \
    gs_type_##name *real = (library_)->slots[GS_##name];                                           \
    if (!real || !(library_)->is_settled || gs_current_call)                                       \
        return watched arguments;                                                                  \
    volatile uintptr_t mark = GS_FRAME_MARK;                                                       \
    gs_watched.mark = &mark;                                                                       \
    gs_watched.call.library = (library_);                                                          \
    gs_current_call = &gs_watched.call;                                                            \
    int status = real arguments;                                                                   \
    gs_current_call = NULL;                                                                        \
    return status || gs_watched.call.attempt.nested_count                                          \
               ? gs_watched_call_failed(library_, GS_##name, status)                               \
               : 0

#define GS_WATCH(name, arguments)                                                                  \
    GS_FIND_REAL(name);                                                                            \
    struct gs_call call;                                                                           \
    if (!gs_call_begin(&call, library, GS_##name))                                                 \
        return real arguments;                                                                     \
    return gs_call_end(&call, GS_GUARDED(gs_call_abandon, &call, real arguments))

/* Until the library is loaded `real` is someone's stub, which comes back through dlsym. */
#define GS_HOOK(name, arguments, hook_arguments)                                                   \
    GS_FIND_REAL(name);                                                                            \
    struct gs_call call;                                                                           \
    if (!library->found || !gs_call_begin(&call, library, GS_##name))                              \
        return real arguments;                                                                     \
    return gs_call_end(&call, GS_GUARDED(gs_call_abandon, &call, gs_hook_##name hook_arguments))

#define GS_HOOK_VOID(name, arguments, hook_arguments)                                              \
    gs_type_##name *real = gs_library_function(library, GS_##name, true);                          \
    struct gs_call call;                                                                           \
    if (real && library->found && gs_call_begin(&call, library, GS_##name)) {                      \
        gs_call_end(&call,                                                                         \
                    GS_GUARDED(gs_call_abandon, &call, (gs_hook_##name hook_arguments, 0)));       \
    } else if (real)                                                                               \
    real arguments

#endif
