#include "objects.h"

#include "client/memory.h"

#include <pthread.h>
#include <stdlib.h>
#include <uthash.h>

struct entry {
    const void *object;
    enum dnn_kind kind;
    UT_hash_handle hh;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct entry *entries;

void *dnn_object_new(enum dnn_kind kind, size_t bytes)
{
    void *object = client_scratch(bytes);
    struct entry *entry = client_scratch(sizeof *entry);
    entry->object = object;
    entry->kind = kind;

    pthread_mutex_lock(&lock);
    HASH_ADD_PTR(entries, object, entry);
    pthread_mutex_unlock(&lock);
    return object;
}

static struct entry *find_locked(const void *object, enum dnn_kind kind)
{
    static const char *const names[] = {
        "handle",
        "tensor descriptor",
        "filter descriptor",
        "convolution descriptor",
        "activation descriptor",
        "backend descriptor",
    };
    struct entry *entry;
    HASH_FIND_PTR(entries, &object, entry);
    if (!entry || entry->kind != kind)
        client_violation("%p is not a live cuDNN %s", object, names[kind]);
    return entry;
}

bool dnn_object_exists(const void *object, enum dnn_kind kind)
{
    if (!object)
        return false;
    pthread_mutex_lock(&lock);
    find_locked(object, kind);
    pthread_mutex_unlock(&lock);
    return true;
}

void dnn_object_free(void *object, enum dnn_kind kind)
{
    if (!object)
        return;
    pthread_mutex_lock(&lock);
    struct entry *entry = find_locked(object, kind);
    HASH_DEL(entries, entry);
    pthread_mutex_unlock(&lock);
    free(entry);
    free(object);
}
