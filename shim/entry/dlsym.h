#ifndef GS_ENTRY_DLSYM_H
#define GS_ENTRY_DLSYM_H

#include "base/loader.h"

/* Returned in two registers: jump to `forward_to`, or if that is NULL return `answer`. */
struct gs_dlsym_route {
    void *answer;
    gs_dlsym_function *forward_to;
};

struct gs_dlsym_route gs_dlsym_route(void *handle, const char *name, const void *caller);

/* The route of a name that may be one of ours. */
struct gs_dlsym_route gs_dlsym_route_cuda(void *handle, const char *name, const void *caller);

#endif
