/*
 * Sanitizers and allocators call dlsym while they start. So this file is never instrumented, and
 * calls nothing but the loader unless the name looks like CUDA's.
 */
#include "entry/dlsym.h"

#include <stdbool.h>
#include <stddef.h>

static bool looks_like_cuda(const char *name)
{
    if (name[0] == '_' && name[1] == '_')
        return name[2] == 'c' && name[3] == 'u' && name[4] == 'f';
    return (name[0] == 'c' && name[1] == 'u') ||
           (name[0] == 'n' && name[1] == 'v' && name[2] == 'm');
}

struct gs_dlsym_route gs_dlsym_route(void *handle, const char *name, const void *caller)
{
    if (name && looks_like_cuda(name))
        return gs_dlsym_route_cuda(handle, name, caller);
    return (struct gs_dlsym_route){NULL, gs_next_dlsym()};
}
