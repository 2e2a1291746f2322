/* The bodies of the generated wrappers. Each has `library` and the arguments in scope. */
#ifndef GS_ENTRY_WRAPPER_H
#define GS_ENTRY_WRAPPER_H

#include "base/call.h"
#include "entry/entries.h"
#include "record/trace.h"

/* False if the call must go straight to the real function, with no gs_call_end. */
bool gs_call_begin(struct gs_call *call, struct gs_library *library, int function);
int gs_call_end(struct gs_call *call, int status);

int gs_leaf_failed(struct gs_library *library, int function, int status);

/* For a call that GS_BRANCH began, if it failed or a driver call inside it did. One with no
 * library went to `watched`, which has recorded it. */
int gs_branch_end(struct gs_call *call, int status);

#define GS_SELDOM __attribute__((noinline, cold))
#define GS_SHARED __attribute__((noinline))
#define GS_VISIBLE __attribute__((visibility("default")))

#define GS_EXPORT(entry, name)                                                                     \
    extern GS_VISIBLE __typeof__(entry)(name) __attribute__((alias(#entry)))

#define GS_EXPORT_VERSION(entry, versioned_name)                                                   \
    GS_EXPORT(entry, gs_##entry);                                                                  \
    __asm__(".symver gs_" #entry ", " versioned_name)

/* The empty asm keeps the compiler from turning the switch back into a table of addresses. */
#define GS_RETURN_ADDRESS(entry)                                                                   \
    __asm__ volatile("");                                                                          \
    return (void *)(entry)

#define GS_FIND_REAL(name)                                                                         \
    gs_type_##name *real = gs_library_function(library, GS_##name, true);                          \
    if (!real)                                                                                     \
    return library->missing_status

/*
 * GS_LEAF and GS_BRANCH name their arguments once, and send first and traced calls to `watched`
 * through the same call. With a second use, or with a tail call, gcc saves every argument that is
 * on the stack before it copies it. Hiding a value keeps gcc from making either.
 */
#define GS_HIDE(value) __asm__("" : "+r"(value))

/* For a call that makes no other intercepted call, so that a kernel launch stays cheap. */
#define GS_LEAF(name, arguments, library, watched)                                                 \
    gs_type_##name *real =                                                                         \
        atomic_load_explicit(&(library)->slots[GS_##name], memory_order_acquire);                  \
    if (__builtin_expect(!real || atomic_load_explicit(&gs_may_trace, memory_order_relaxed), 0))   \
        real = watched;                                                                            \
    GS_HIDE(real);                                                                                 \
    int status = real arguments;                                                                   \
    if (__builtin_expect(status != 0, 0) && real != (watched))                                     \
        status = gs_leaf_failed(library, GS_##name, status);                                       \
    GS_HIDE(status);                                                                               \
    return status

/* The same for a library's call, inside which the driver's calls must find it in progress. */
#define GS_BRANCH(name, arguments, library_, watched)                                              \
    gs_type_##name *real =                                                                         \
        atomic_load_explicit(&(library_)->slots[GS_##name], memory_order_acquire);                 \
    struct gs_call call;                                                                           \
    call.outer = gs_current_call;                                                                  \
    gs_call_forget_nested(&call);                                                                  \
    if (__builtin_expect(real && (library_)->is_settled && !call.outer, 1)) {                      \
        call.library = (library_);                                                                 \
        call.function = GS_##name;                                                                 \
        gs_current_call = &call;                                                                   \
    } else {                                                                                       \
        call.library = NULL;                                                                       \
        real = watched;                                                                            \
    }                                                                                              \
    GS_HIDE(real);                                                                                 \
    int status = real arguments;                                                                   \
    gs_current_call = call.outer;                                                                  \
    return (status | (int)call.nested_count) == 0 ? 0 : gs_branch_end(&call, status)

#define GS_WATCH(name, arguments)                                                                  \
    GS_FIND_REAL(name);                                                                            \
    struct gs_call call;                                                                           \
    bool begun = gs_call_begin(&call, library, GS_##name);                                         \
    int status = real arguments;                                                                   \
    return begun ? gs_call_end(&call, status) : status

/* Until the library is loaded `real` is someone's stub, which comes back through dlsym. */
#define GS_HOOK(name, arguments, hook_arguments)                                                   \
    GS_FIND_REAL(name);                                                                            \
    struct gs_call call;                                                                           \
    if (!library->found || !gs_call_begin(&call, library, GS_##name))                              \
        return real arguments;                                                                     \
    return gs_call_end(&call, gs_hook_##name hook_arguments)

#define GS_HOOK_VOID(name, arguments, hook_arguments)                                              \
    gs_type_##name *real = gs_library_function(library, GS_##name, true);                          \
    struct gs_call call;                                                                           \
    if (real && library->found && gs_call_begin(&call, library, GS_##name)) {                      \
        gs_hook_##name hook_arguments;                                                             \
        gs_call_end(&call, 0);                                                                     \
    } else if (real)                                                                               \
    real arguments

#endif
