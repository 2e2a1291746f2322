/* Like dlsym_route.c, this file is never instrumented, and calls nothing more for other names. */
#include "base/loader.h"
#include "record/run.h"

#include <errno.h>

/* For dlopen_entry.S. It returns the function to jump to. */
void *gs_dlopen_route(const char *name);

void *gs_dlopen_route(const char *name)
{
    static void *_Atomic next;
    const char *file = name;
    for (const char *c = name; c && *c; c++)
        file = *c == '/' ? c + 1 : file;
    if (file && file[0] == 'l' && file[1] == 'i' && file[2] == 'b' && file[3] == 'c' &&
        file[4] == 'u') {
        int saved_errno = errno;
        gs_record_load(file);
        errno = saved_errno;
    }
    if (!next)
        next = gs_symbol_after_us("dlopen");
    return next;
}
