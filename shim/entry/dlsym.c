/* The dlsym entry point: the real lookup answers, and a function that we know becomes its wrapper.
 */
#include "entry/dlsym.h"

#include "entry/wrapper.h"
#include "record/run.h"
#include "settings/settings.h"

#include <dlfcn.h>
#include <errno.h>

struct lookup {
    void *handle;
    const char *name;
    struct gs_object caller;
    const struct gs_api *api;
    int function;
};

static bool identify(struct lookup *lookup)
{
    for (int i = 0; i < gs_api_count; i++) {
        lookup->api = gs_apis[i];
        lookup->function = gs_api_function(lookup->api, lookup->name);
        if (lookup->function >= 0)
            return lookup->api->functions[lookup->function].role != GS_ROLE_CALL;
    }
    return false;
}

struct scan {
    const struct lookup *lookup;
    bool after_caller;
    bool reaches_us;
};

static bool ends_scan(const struct gs_object *object, void *context)
{
    struct scan *scan = context;
    if (gs_object_is_us(object)) {
        scan->reaches_us = scan->after_caller;
        return true;
    }
    if (scan->after_caller)
        return gs_object_function(object, scan->lookup->name, NULL) != NULL;
    scan->after_caller = object->headers == scan->lookup->caller.headers;
    return false;
}

/* Whether an RTLD_NEXT search would get as far as this library. */
static bool next_search_reaches_us(const struct lookup *lookup)
{
    struct scan scan = {.lookup = lookup};
    gs_object_find(ends_scan, &scan, NULL);
    return scan.reaches_us;
}

/* RTLD_DEFAULT from an RTLD_LOCAL plugin also covers what that plugin needs. */
static void *search_caller_scope(const struct lookup *lookup)
{
    const char *path = lookup->caller.path;
    void *handle = path && *path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!handle)
        return NULL;
    void *address = gs_next_dlsym()(handle, lookup->name);
    gs_next_dlclose(handle);
    return address;
}

/* What dlsym would answer if this library exported nothing. */
static void *real_answer(const struct lookup *lookup)
{
    void *our_export = gs_entry(lookup->api->libraries, lookup->function);
    void *address =
        lookup->handle == RTLD_NEXT ? our_export : gs_next_dlsym()(lookup->handle, lookup->name);
    if (address == our_export)
        address = gs_symbol_after_us(lookup->name);
    if (!address && lookup->handle == RTLD_DEFAULT)
        address = search_caller_scope(lookup);
    return address;
}

/*
 * Whatever a wrapper may forward to must never be given that wrapper, or the two would call each
 * other for ever. libcudnn asks its sub-libraries for its own names, and so do other preloads.
 */
static bool should_swap(const struct lookup *lookup, struct gs_library *library, void *answer)
{
    void *own = gs_library_own(library, lookup->function);
    void *interposed = own ? gs_library_interposed(library, lookup->function) : NULL;
    if (!own || (answer != own && answer != interposed) ||
        gs_object_contains(&lookup->caller, own) || gs_object_contains(&lookup->caller, interposed))
        return false;
    if (answer == interposed)
        library->chained = true;
    return true;
}

/* Keeps the libraries that we point into from being unloaded. It erases dlerror. */
static void pin_libraries(void)
{
    for (int i = 0; i < gs_api_count; i++)
        for (int j = 0; j < gs_apis[i]->library_count; j++) {
            struct gs_library *library = &gs_apis[i]->libraries[j];
            if (library->found && !library->pinned)
                library->pinned = dlopen(library->object.path, RTLD_LAZY | RTLD_NOLOAD) != NULL;
        }
}

static void *swap(const struct lookup *lookup, void *answer)
{
    for (int i = 0; i < lookup->api->library_count; i++) {
        struct gs_library *library = &lookup->api->libraries[i];
        if (should_swap(lookup, library, answer)) {
            gs_library_adopt(library, lookup->function, answer);
            pin_libraries();
            return gs_entry(library, lookup->function);
        }
    }
    return answer;
}

/* Before glibc 2.24 a failed RTLD_NEXT search leaves no message. One in libc itself does. */
static void leave_not_found_message(const char *name)
{
    void *libc = dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD);
    if (libc)
        gs_next_dlsym()(libc, name);
}

/* dlerror must hold the loader's own message, so a failing lookup is the last thing done. */
static struct gs_dlsym_route route_not_found(const struct lookup *lookup)
{
    if (lookup->api->versioned)
        return (struct gs_dlsym_route){NULL, gs_next_dlsym()};
    if (lookup->handle != RTLD_NEXT && !gs_next_dlsym()(lookup->handle, lookup->name))
        return (struct gs_dlsym_route){NULL, NULL};
    if (lookup->handle != RTLD_NEXT && !gs_symbol_after_us(lookup->name) && !dlerror()) {
        leave_not_found_message(lookup->name);
        return (struct gs_dlsym_route){NULL, NULL};
    }
    return (struct gs_dlsym_route){gs_symbol_after_us(lookup->name), NULL};
}

static struct gs_dlsym_route route(struct lookup *lookup, const void *caller)
{
    struct gs_dlsym_route untouched = {NULL, gs_next_dlsym()};
    if (!identify(lookup))
        return untouched;
    gs_object_at(caller, &lookup->caller);
    if (lookup->handle == RTLD_NEXT && !next_search_reaches_us(lookup))
        return untouched;

    void *answer = real_answer(lookup);
    if (!answer)
        return route_not_found(lookup);
    if (gs_wraps_lookups())
        answer = swap(lookup, answer);
    dlerror(); /* a lookup that succeeds leaves no error */
    return (struct gs_dlsym_route){answer, NULL};
}

struct gs_dlsym_route gs_dlsym_route_cuda(void *handle, const char *name, const void *caller)
{
    int saved_errno = errno;
    struct gs_dlsym_route chosen = route(&(struct lookup){.handle = handle, .name = name}, caller);
    errno = saved_errno;
    return chosen;
}

/* A linked call cannot pin its library without erasing dlerror, and this is the last moment. */
__attribute__((visibility("default"))) int dlclose(void *handle)
{
    pin_libraries();
    gs_record_unload();
    return gs_next_dlclose(handle);
}
