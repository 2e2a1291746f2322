/* Sanitizers call dlsym while they start, so this file is never instrumented. */
#include "base/loader.h"

#include <dlfcn.h>
#include <stddef.h>

#if defined(__x86_64__)
#define OLDEST_GLIBC "GLIBC_2.2.5"
#elif defined(__aarch64__)
#define OLDEST_GLIBC "GLIBC_2.17"
#else
#error "gpushim supports x86-64 and aarch64"
#endif

/* A versioned lookup skips our dlsym and any other preload's, which have no version. */
static gs_dlsym_function *libc_dlsym(void)
{
    static gs_dlsym_function *_Atomic function;
    if (!function)
        function = (gs_dlsym_function *)dlvsym(RTLD_NEXT, "dlsym", OLDEST_GLIBC);
    return function;
}

void *gs_symbol_after_us(const char *name)
{
    /* Volatile forbids a tail call: RTLD_NEXT goes by the return address. */
    void *volatile address = libc_dlsym()(RTLD_NEXT, name);
    return address;
}

gs_dlsym_function *gs_next_dlsym(void)
{
    static gs_dlsym_function *_Atomic function;
    if (!function)
        function = (gs_dlsym_function *)gs_symbol_after_us("dlsym");
    return function;
}

int gs_next_dlclose(void *handle)
{
    static int (*_Atomic function)(void *);
    if (!function)
        function = (int (*)(void *))gs_symbol_after_us("dlclose");
    return function(handle);
}
