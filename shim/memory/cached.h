/* A request that the driver serves from a cache, which it grows as it sees fit. */
#ifndef GS_MEMORY_CACHED_H
#define GS_MEMORY_CACHED_H

#include "memory/allocation.h"
#include "memory/caches.h"

struct gs_cached_request {
    struct gs_cache *cache;
    uint64_t also_used; /* of the cache, beyond what the driver reports */
    void *stream;       /* that can reuse its own pending frees, or NULL if any can be reused */
    int (*allocate)(void *context);
    void (*undo)(void *context); /* may be NULL */
    void *context;
};

/*
 * What is in use stays within the limit. The cache's last step of growth may take the charge above
 * it, by less than GS_CACHE_STEP.
 */
int gs_allocate_cached(struct gs_allocation *allocation, const struct gs_cached_request *request);

#define GS_CACHE_STEP (UINT64_C(32) << 20)

#endif
