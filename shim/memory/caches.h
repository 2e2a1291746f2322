/*
 * Memory that the driver keeps and hands out again: its pools, and each device's graph memory. A
 * cache is charged for what the driver says it has reserved, not for its allocations.
 */
#ifndef GS_MEMORY_CACHES_H
#define GS_MEMORY_CACHES_H

#include <stdbool.h>
#include <stdint.h>

#define GS_EVERY_DEVICE (-1)

enum gs_cache_kind {
    GS_DEFAULT_POOL,
    GS_CREATED_POOL,
    GS_GRAPH_MEMORY
};

struct gs_cache;

/* Both take a reference, or give NULL. `pool` names a created pool, and is NULL otherwise. */
struct gs_cache *gs_cache_open(enum gs_cache_kind kind, int device, void *pool);
struct gs_cache *gs_cache_find(const void *pool);

/* A destroyed pool is refunded with its last reference, so each of its allocations keeps one. */
void gs_cache_release(struct gs_cache *cache);

int gs_cache_device(const struct gs_cache *cache);
bool gs_cache_is_readable(struct gs_cache *cache);
int gs_cache_destroy_pool(struct gs_cache *cache);

/* For a pool whose memory may go to any of several devices. It is then not readable. */
void gs_cache_let_roam(struct gs_cache *cache);
bool gs_cache_roams(const struct gs_cache *cache);

struct gs_cache_state {
    uint64_t reserved;
    uint64_t used; /* 0 for graph memory, where the driver's figure means something else */
};

/* Asks the driver and corrects the charge. */
bool gs_cache_refresh(struct gs_cache *cache, struct gs_cache_state *state);
void gs_caches_refresh(int device);

/* What the device's caches have reserved and are not using. */
uint64_t gs_caches_unused(int device);

/* Around a request that has reserved `bytes` for growth, so that a refresh does not charge twice.
 */
void gs_cache_prepay(struct gs_cache *cache, uint64_t bytes);
void gs_cache_settle(struct gs_cache *cache, uint64_t bytes);

/*
 * Keeps two threads from counting on the same unused memory. CUDA is called during a turn, so it is
 * no lock of ours: after a bounded wait this is false, and the caller goes ahead without.
 */
bool gs_cache_take_turn(struct gs_cache *cache);
void gs_cache_end_turn(struct gs_cache *cache);

enum gs_relief {
    GS_TRIM,
    GS_WAIT_AND_TRIM, /* for frees that their streams have not reached */
    GS_RELIEF_EFFORTS
};

/* Gives unused memory back if that could make room for `bytes`. False if there is none to give. */
bool gs_caches_relieve(int device, uint64_t bytes, enum gs_relief effort);

#endif
