/*
 * Memory that the driver keeps and hands out again: its pools, and each device's graph memory,
 * which is treated as one more pool.
 *
 * A pool is charged for what the driver says it has reserved, and not for its blocks. So the driver
 * is asked around each request, and wherever a pool may have shrunk. A request reserves only the
 * growth that it expects. What is in use stays within the limit, but a pool grows in steps, and its
 * last one may take the charge above the limit by less than GS_POOL_STEP.
 */
#ifndef GS_MEMORY_POOLS_H
#define GS_MEMORY_POOLS_H

#include "base/call.h"

#define GS_POOL_STEP (32 * GS_MIB)

enum gs_pool_kind {
    GS_DEFAULT_POOL,
    GS_CREATED_POOL,
    GS_GRAPH_MEMORY
};

struct gs_pool;

/* Both take a reference, or give NULL. `handle` names a created pool, and is NULL otherwise. */
struct gs_pool *gs_pool_open(enum gs_pool_kind kind, int device, void *handle);
struct gs_pool *gs_pool_find(const void *handle);

/* A destroyed pool is refunded with its last reference, so each of its blocks keeps one. */
void gs_pool_release(struct gs_pool *pool);

/* For a managed pool whose memory may go to any of several devices. It is then not readable. */
void gs_pool_unset_device(struct gs_pool *pool);

/* For one whose blocks are managed or can be exported, which spilled memory could not be. */
void gs_pool_set_special(struct gs_pool *pool);
bool gs_pool_is_plain(const struct gs_pool *pool);

/* Its device, or `otherwise` if it has none. */
int gs_pool_device(const struct gs_pool *pool, int otherwise);

/* Whether the driver says what it holds. If not, its blocks are charged one by one. */
bool gs_pool_is_readable(struct gs_pool *pool);

/* Makes the real call. */
int gs_pool_destroy(struct gs_pool *pool);

struct gs_pool_state {
    uint64_t reserved;
    uint64_t used; /* 0 for graph memory, where the driver's figure means something else */
};

/* Asks the driver and corrects the charge. `device` may be GS_EVERY_DEVICE. */
struct gs_pool_state gs_pool_refresh(struct gs_pool *pool);
void gs_pools_refresh(int device);

/* What the device's pools have reserved and are not using. */
uint64_t gs_pools_unused(int device);

/*
 * Around a request that has reserved `bytes` of the account for the pool's growth. The growth is
 * charged against them, whichever thread sees it first, and the end gives back what is left.
 */
void gs_pool_expect_growth(struct gs_pool *pool, uint64_t bytes);
struct gs_pool_state gs_pool_end_growth(struct gs_pool *pool, uint64_t bytes);

/* The same end without asking the driver, for a request that never returns. */
void gs_pool_cancel_growth(struct gs_pool *pool, uint64_t bytes);

/*
 * Evaluates to `status` in this thread's turn at a pool, which keeps two threads from counting on
 * the same unused memory. CUDA is called during a turn, so after a bounded wait a thread goes ahead
 * without one. It may take a turn inside its own.
 */
#define GS_IN_TURN(pool, status)                                                                   \
    ({                                                                                             \
        struct gs_pool *turn_ = gs_pool_take_turn(pool) ? (pool) : NULL;                           \
        int in_turn_ = GS_GUARDED(gs_pool_end_turn, turn_, status);                                \
        gs_pool_end_turn(turn_);                                                                   \
        in_turn_;                                                                                  \
    })

bool gs_pool_take_turn(struct gs_pool *pool);
void gs_pool_end_turn(void *pool_or_null);

/*
 * Gives unused memory back to the driver, if that could make room for `bytes`. It may first wait
 * for the frees that their streams have not reached. False if there is nothing to give.
 */
bool gs_pools_trim(int device, uint64_t bytes, bool waits);

#endif
