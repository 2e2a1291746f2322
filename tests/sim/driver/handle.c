#include "driver.h"

#include <uthash.h>

struct handle {
    void *object;
    enum handle_kind kind;
    UT_hash_handle hh;
};

static struct handle *handles;

static struct handle *find(const void *object)
{
    struct handle *handle;
    HASH_FIND_PTR(handles, &object, handle);
    return handle;
}

void *handle_new(enum handle_kind kind, size_t bytes)
{
    struct handle *handle = sim_calloc(1, sizeof *handle);
    handle->object = sim_calloc(1, bytes);
    handle->kind = kind;
    HASH_ADD_PTR(handles, object, handle);
    return handle->object;
}

bool handle_is(const void *object, enum handle_kind kind)
{
    const struct handle *handle = find(object);
    return handle && handle->kind == kind;
}

void handle_delete(void *object)
{
    struct handle *handle = find(object);
    HASH_DEL(handles, handle);
    free(handle);
    free(object);
}
