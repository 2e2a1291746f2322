/* The ways to take device memory, each with the call that gives it back. */
#ifndef MEMORY_ROUTES_H
#define MEMORY_ROUTES_H

#include "client.h"

struct route {
    const char *name;
    int (*take)(size_t bytes, uint64_t *handle);
    int (*give)(uint64_t handle, size_t bytes);
};

/* It exits if there is none of that name. */
const struct route *route_named(const char *name);

#endif
