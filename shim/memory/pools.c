#include "memory/pools.h"

#include "base/clock.h"
#include "base/lock.h"
#include "memory/account.h"
#include "memory/pending.h"
#include "vendor/driver.h"

#include <stdlib.h>

struct gs_pool {
    enum gs_pool_kind kind;
    int device;
    void *handle;
    _Atomic uint64_t charged;
    _Atomic uint64_t version; /* of `charged` */
    uint64_t expected;        /* reserved by requests in progress, for growth */
    uint64_t unspent;         /* the part of that which no growth has used yet */
    uint64_t references;
    pthread_mutex_t turn;
    atomic_int queries; /* calls of ours that are inside the driver with `handle` */
    atomic_bool is_destroyed, is_readable, has_no_device, is_special;
    struct gs_pool *next;
};

static struct gs_pool *_Atomic pools;

static void forget_parent(void)
{
    pools = NULL;
}

static struct gs_pool *find(enum gs_pool_kind kind, int device, const void *handle)
{
    struct gs_pool *pool = pools;
    while (pool && (pool->is_destroyed || pool->kind != kind ||
                    (handle ? pool->handle != handle : pool->device != device)))
        pool = pool->next;
    if (pool)
        pool->references++;
    return pool;
}

struct gs_pool *gs_pool_find(const void *handle)
{
    gs_lock(GS_LOCK_POOLS);
    struct gs_pool *pool = handle ? find(GS_CREATED_POOL, 0, handle) : NULL;
    gs_unlock(GS_LOCK_POOLS);
    return pool;
}

struct gs_pool *gs_pool_open(enum gs_pool_kind kind, int device, void *handle)
{
    gs_account_open(device);
    gs_lock(GS_LOCK_POOLS);
    struct gs_pool *pool = find(kind, device, handle);
    if (!pool && (pool = malloc(sizeof *pool))) {
        *pool = (struct gs_pool){kind,          device,
                                 handle,        .references = 1,
                                 .next = pools, .turn = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP};
        pools = pool;
        gs_reset_after_fork(forget_parent);
    }
    gs_unlock(GS_LOCK_POOLS);
    return pool;
}

static void release(struct gs_pool *pool)
{
    if (--pool->references || !pool->is_destroyed)
        return;
    gs_pending_refund_later(pool->device, pool->charged);
    if (pools == pool)
        pools = pool->next;
    for (struct gs_pool *other = pools; other; other = other->next)
        if (other->next == pool)
            other->next = pool->next;
    free(pool);
}

void gs_pool_release(struct gs_pool *pool)
{
    gs_lock(GS_LOCK_POOLS);
    release(pool);
    gs_unlock(GS_LOCK_POOLS);
}

void gs_pool_unset_device(struct gs_pool *pool)
{
    pool->has_no_device = true;
}

void gs_pool_set_special(struct gs_pool *pool)
{
    pool->is_special = true;
}

bool gs_pool_is_plain(const struct gs_pool *pool)
{
    return !pool->is_special;
}

int gs_pool_device(const struct gs_pool *pool, int otherwise)
{
    return pool->has_no_device ? otherwise : pool->device;
}

/* The default pool is asked for each time, since a reset of the device may replace it. */
static void *handle_of(const struct gs_pool *pool)
{
    void *handle = pool->handle;
    if (pool->kind == GS_DEFAULT_POOL)
        gs_real_cuDeviceGetDefaultMemPool(GS_DRIVER, &handle, pool->device);
    return handle;
}

static bool read_state(const struct gs_pool *pool, struct gs_pool_state *state)
{
    *state = (struct gs_pool_state){0};
    if (pool->kind == GS_GRAPH_MEMORY)
        return gs_real_cuDeviceGetGraphMemAttribute(GS_DRIVER, pool->device,
                                                    CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT,
                                                    &state->reserved) == CUDA_SUCCESS;
    void *handle = handle_of(pool);
    return handle &&
           gs_real_cuMemPoolGetAttribute(GS_DRIVER, handle, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT,
                                         &state->reserved) == CUDA_SUCCESS &&
           gs_real_cuMemPoolGetAttribute(GS_DRIVER, handle, CU_MEMPOOL_ATTR_USED_MEM_CURRENT,
                                         &state->used) == CUDA_SUCCESS;
}

static bool ask_driver(struct gs_pool *pool, struct gs_pool_state *state)
{
    pool->queries++;
    int mode = gs_relax_capture_mode();
    bool has_answer = !pool->is_destroyed && !pool->has_no_device && read_state(pool, state);
    gs_restore_capture_mode(mode);
    pool->queries--;
    return has_answer;
}

bool gs_pool_is_readable(struct gs_pool *pool)
{
    if (!pool->is_readable)
        pool->is_readable = ask_driver(pool, &(struct gs_pool_state){0});
    return pool->is_readable;
}

/* Graph memory is not trimmed between an upload and its launch, which would take it back unasked.
 */
static void trim(struct gs_pool *pool)
{
    pool->queries++;
    int mode = gs_relax_capture_mode();
    if (pool->kind != GS_GRAPH_MEMORY && !pool->is_destroyed) {
        gs_real_cuMemPoolTrimTo(GS_DRIVER, handle_of(pool), 0);
    } else if (pool->kind == GS_GRAPH_MEMORY && gs_pool_take_turn(pool)) {
        gs_real_cuDeviceGraphMemTrim(GS_DRIVER, pool->device);
        gs_pool_end_turn(pool);
    }
    gs_restore_capture_mode(mode);
    pool->queries--;
}

/* The driver is asked under no lock, so an answer counts only if no other has come in meanwhile. */
static bool set_charge(struct gs_pool *pool, uint64_t reserved, uint64_t version)
{
    gs_lock(GS_LOCK_POOLS);
    bool is_latest = version == pool->version;
    if (is_latest) {
        uint64_t growth = gs_sub_saturating(reserved, pool->charged),
                 covered = gs_min(growth, pool->unspent);
        pool->unspent -= covered;
        if (growth)
            gs_account_settle(pool->device, covered, growth);
        else
            gs_account_refund(pool->device, pool->charged - reserved);
        pool->charged = reserved;
        pool->version++;
    }
    gs_unlock(GS_LOCK_POOLS);
    return is_latest;
}

struct gs_pool_state gs_pool_refresh(struct gs_pool *pool)
{
    for (;;) {
        struct gs_pool_state state;
        uint64_t version = pool->version, charged = pool->charged;
        if (!ask_driver(pool, &state))
            return (struct gs_pool_state){charged, charged};
        if ((state.reserved == charged && version == pool->version) ||
            set_charge(pool, state.reserved, version))
            return state;
    }
}

/* Its memory cannot be asked about afterwards, so it is left as little as can be. */
int gs_pool_destroy(struct gs_pool *pool)
{
    trim(pool);
    gs_pool_refresh(pool);
    pool->is_destroyed = true;
    GS_WAIT_WHILE(pool->queries, GS_WAIT_FOR_QUERIES_MS);
    int status = gs_real_cuMemPoolDestroy(GS_DRIVER, pool->handle);
    pool->is_destroyed = status == CUDA_SUCCESS;
    return status;
}

/* Steps through the pools that hold memory, keeping a reference to the present one. */
static struct gs_pool *next_on(int device, struct gs_pool *previous)
{
    gs_lock(GS_LOCK_POOLS);
    struct gs_pool *pool = previous ? previous->next : pools;
    while (pool && (!pool->charged || (device != GS_EVERY_DEVICE && pool->device != device)))
        pool = pool->next;
    if (pool)
        pool->references++;
    if (previous)
        release(previous);
    gs_unlock(GS_LOCK_POOLS);
    return pool;
}

uint64_t gs_pools_unused(int device)
{
    uint64_t unused = 0;
    for (struct gs_pool *pool = NULL; pools && (pool = next_on(device, pool));) {
        struct gs_pool_state state = gs_pool_refresh(pool);
        unused += gs_sub_saturating(state.reserved, state.used);
    }
    return unused;
}

void gs_pools_refresh(int device)
{
    gs_pending_poll(device);
    gs_pools_unused(device);
}

void gs_pool_expect_growth(struct gs_pool *pool, uint64_t bytes)
{
    if (!bytes)
        return;
    gs_lock(GS_LOCK_POOLS);
    pool->expected += bytes;
    pool->unspent += bytes;
    gs_unlock(GS_LOCK_POOLS);
}

void gs_pool_cancel_growth(struct gs_pool *pool, uint64_t bytes)
{
    gs_lock(GS_LOCK_POOLS);
    pool->expected -= bytes;
    uint64_t left = gs_sub_saturating(pool->unspent, pool->expected);
    pool->unspent -= left;
    gs_account_settle(pool->device, left, 0);
    gs_unlock(GS_LOCK_POOLS);
}

struct gs_pool_state gs_pool_end_growth(struct gs_pool *pool, uint64_t bytes)
{
    struct gs_pool_state state = gs_pool_refresh(pool);
    if (bytes)
        gs_pool_cancel_growth(pool, bytes);
    return state;
}

bool gs_pool_take_turn(struct gs_pool *pool)
{
    if (pthread_mutex_trylock(&pool->turn) == 0)
        return true;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += GS_WAIT_FOR_POOL_TURN_MS / 1000;
    return pthread_mutex_timedlock(&pool->turn, &deadline) == 0;
}

void gs_pool_end_turn(void *pool_or_null)
{
    if (pool_or_null)
        pthread_mutex_unlock(&((struct gs_pool *)pool_or_null)->turn);
}

bool gs_pools_trim(int device, uint64_t bytes, bool waits)
{
    if (!pools && !gs_pending_refunds(device))
        return false;
    gs_pending_poll(device);
    uint64_t unused = gs_pools_unused(device) + gs_pending_refunds(device);
    if (!unused)
        return true;
    struct gs_usage usage = gs_account_usage(device);
    uint64_t room = gs_sub_saturating(gs_account_limit(device), usage.own + usage.others);
    if (gs_add_saturating(room, unused) < bytes)
        return true;
    if (waits)
        gs_pending_wait(device);
    for (struct gs_pool *pool = NULL; (pool = next_on(device, pool));) {
        trim(pool);
        gs_pool_refresh(pool);
    }
    return true;
}
