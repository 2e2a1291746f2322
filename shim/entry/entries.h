/* The addresses of the generated wrappers. */
#ifndef GS_ENTRY_ENTRIES_H
#define GS_ENTRY_ENTRIES_H

#include "vendor/library.h"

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

#endif
