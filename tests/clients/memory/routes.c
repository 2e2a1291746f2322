#include "routes.h"

#include <err.h>
#include <string.h>

static int take_linear(size_t bytes, uint64_t *handle)
{
    return (int)CUDA(cuMemAlloc)((CUdeviceptr *)handle, bytes);
}

static int give_linear(uint64_t handle, size_t bytes)
{
    (void)bytes;
    return (int)CUDA(cuMemFree)(handle);
}

static const struct route routes[] = {
    {"linear", take_linear, give_linear},
};

const struct route *route_named(const char *name)
{
    for (size_t i = 0; i < COUNT(routes); i++)
        if (strcmp(name, routes[i].name) == 0)
            return &routes[i];
    errx(2, "no route is called %s", name);
}
