/* The ways to take device memory, each with the calls that give it back to the card. */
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

/* Prints the names, one on each line. */
void routes_list(void);

#endif
