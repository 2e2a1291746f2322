#include "memory/caches.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/numbers.h"
#include "memory/account.h"
#include "memory/pending.h"
#include "vendor/driver.h"

#include <stdlib.h>

#define TURN_PATIENCE_SECONDS 2

struct gs_cache {
    enum gs_cache_kind kind;
    int device;
    void *pool;
    uint64_t charged;
    uint64_t in_flight; /* reserved by requests in progress, for the growth that they expect */
    uint64_t prepaid;   /* the part of that which no growth has used yet */
    pthread_mutex_t turn;
    uint64_t version; /* of `charged` */
    uint64_t references;
    atomic_int askers; /* threads that are inside a driver call with `pool` */
    atomic_bool is_destroyed;
    atomic_bool is_readable;
    atomic_bool roams;
    struct gs_cache *next;
};

static struct gs_cache *_Atomic caches;

static void forget_parent(void)
{
    caches = NULL;
}

static struct gs_cache *find(enum gs_cache_kind kind, int device, const void *pool)
{
    struct gs_cache *cache = caches;
    while (cache && (cache->is_destroyed || cache->kind != kind ||
                     (pool ? cache->pool != pool : cache->device != device)))
        cache = cache->next;
    if (cache)
        cache->references++;
    return cache;
}

struct gs_cache *gs_cache_find(const void *pool)
{
    gs_lock(GS_LOCK_CACHES);
    struct gs_cache *cache = pool ? find(GS_CREATED_POOL, 0, pool) : NULL;
    gs_unlock(GS_LOCK_CACHES);
    return cache;
}

struct gs_cache *gs_cache_open(enum gs_cache_kind kind, int device, void *pool)
{
    gs_account_open(device);
    gs_lock(GS_LOCK_CACHES);
    gs_reset_after_fork(GS_LOCK_CACHES, forget_parent);
    struct gs_cache *cache = find(kind, device, pool);
    if (!cache && (cache = malloc(sizeof *cache))) {
        *cache = (struct gs_cache){kind,           device,
                                   pool,           .references = 1,
                                   .next = caches, .turn = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP};
        caches = cache;
    }
    gs_unlock(GS_LOCK_CACHES);
    return cache;
}

static void release(struct gs_cache *cache)
{
    if (--cache->references || !cache->is_destroyed)
        return;
    gs_pending_refund_later(cache->device, cache->charged);
    if (caches == cache)
        caches = cache->next;
    for (struct gs_cache *other = caches; other; other = other->next)
        if (other->next == cache)
            other->next = cache->next;
    free(cache);
}

void gs_cache_release(struct gs_cache *cache)
{
    gs_lock(GS_LOCK_CACHES);
    release(cache);
    gs_unlock(GS_LOCK_CACHES);
}

int gs_cache_device(const struct gs_cache *cache)
{
    return cache->device;
}

void gs_cache_let_roam(struct gs_cache *cache)
{
    cache->roams = true;
}

bool gs_cache_roams(const struct gs_cache *cache)
{
    return cache->roams;
}

/* The default pool is asked for each time, since a reset of the device may replace it. */
static void *pool_of(const struct gs_cache *cache)
{
    void *pool = cache->pool;
    if (cache->kind == GS_DEFAULT_POOL)
        gs_real_cuDeviceGetDefaultMemPool(gs_driver(), &pool, cache->device);
    return pool;
}

static bool read_state(const struct gs_cache *cache, struct gs_cache_state *state)
{
    *state = (struct gs_cache_state){0};
    if (cache->kind == GS_GRAPH_MEMORY)
        return gs_real_cuDeviceGetGraphMemAttribute(gs_driver(), cache->device,
                                                    CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT,
                                                    &state->reserved) == CUDA_SUCCESS;
    void *pool = pool_of(cache);
    return pool &&
           gs_real_cuMemPoolGetAttribute(gs_driver(), pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT,
                                         &state->reserved) == CUDA_SUCCESS &&
           gs_real_cuMemPoolGetAttribute(gs_driver(), pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT,
                                         &state->used) == CUDA_SUCCESS;
}

static bool ask(struct gs_cache *cache, struct gs_cache_state *state)
{
    cache->askers++;
    int mode = gs_relax_capture_mode();
    bool answered = !cache->is_destroyed && !cache->roams && read_state(cache, state);
    gs_restore_capture_mode(mode);
    cache->askers--;
    return answered;
}

bool gs_cache_is_readable(struct gs_cache *cache)
{
    if (!cache->is_readable)
        cache->is_readable = ask(cache, &(struct gs_cache_state){0});
    return cache->is_readable;
}

/* Not between a graph's upload and its launch, which would then take the memory back unasked. */
static void trim_graph_memory(struct gs_cache *cache)
{
    if (!gs_cache_take_turn(cache))
        return;
    gs_real_cuDeviceGraphMemTrim(gs_driver(), cache->device);
    gs_cache_end_turn(cache);
}

static void trim(struct gs_cache *cache)
{
    cache->askers++;
    int mode = gs_relax_capture_mode();
    if (cache->kind == GS_GRAPH_MEMORY)
        trim_graph_memory(cache);
    else if (!cache->is_destroyed)
        gs_real_cuMemPoolTrimTo(gs_driver(), pool_of(cache), 0);
    gs_restore_capture_mode(mode);
    cache->askers--;
}

static void set_charge(struct gs_cache *cache, uint64_t reserved)
{
    uint64_t growth = gs_sub_saturating(reserved, cache->charged),
             covered = gs_min(growth, cache->prepaid);
    cache->prepaid -= covered;
    if (growth > covered)
        gs_account_charge(cache->device, growth - covered);
    else if (reserved < cache->charged)
        gs_account_refund(cache->device, cache->charged - reserved);
    cache->version += reserved != cache->charged;
    cache->charged = reserved;
}

/* The driver is asked under no lock, so an answer counts only if no other has come in meanwhile. */
bool gs_cache_refresh(struct gs_cache *cache, struct gs_cache_state *state)
{
    bool answered;
    uint64_t version;
    gs_lock(GS_LOCK_CACHES);
    do {
        version = cache->version;
        gs_unlock(GS_LOCK_CACHES);
        answered = ask(cache, state);
        gs_lock(GS_LOCK_CACHES);
    } while (answered && version != cache->version);
    if (!answered)
        *state = (struct gs_cache_state){cache->charged, cache->charged};
    set_charge(cache, state->reserved);
    gs_unlock(GS_LOCK_CACHES);
    return answered;
}

/* Its memory cannot be asked about afterwards, so it is left as little as can be. */
int gs_cache_destroy_pool(struct gs_cache *cache)
{
    trim(cache);
    gs_cache_refresh(cache, &(struct gs_cache_state){0});
    cache->is_destroyed = true;
    struct gs_patience patience = {.milliseconds = 10000};
    while (cache->askers && gs_keep_waiting(&patience))
        continue;
    int status = gs_real_cuMemPoolDestroy(gs_driver(), cache->pool);
    cache->is_destroyed = status == CUDA_SUCCESS;
    return status;
}

/* Steps through the caches that hold memory, keeping a reference to the present one. */
static struct gs_cache *next_on(int device, struct gs_cache *previous)
{
    gs_lock(GS_LOCK_CACHES);
    struct gs_cache *cache = previous ? previous->next : caches;
    while (cache && (!cache->charged || (device != GS_EVERY_DEVICE && cache->device != device)))
        cache = cache->next;
    if (cache)
        cache->references++;
    if (previous)
        release(previous);
    gs_unlock(GS_LOCK_CACHES);
    return cache;
}

/* Returns how much of them is unused. */
static uint64_t refresh_all(int device, bool trims)
{
    uint64_t unused = 0;
    for (struct gs_cache *cache = next_on(device, NULL); cache; cache = next_on(device, cache)) {
        struct gs_cache_state state;
        if (trims)
            trim(cache);
        gs_cache_refresh(cache, &state);
        unused += gs_sub_saturating(state.reserved, state.used);
    }
    return unused;
}

void gs_caches_refresh(int device)
{
    gs_pending_poll(device);
    if (caches)
        refresh_all(device, false);
}

uint64_t gs_caches_unused(int device)
{
    return refresh_all(device, false);
}

void gs_cache_prepay(struct gs_cache *cache, uint64_t bytes)
{
    gs_lock(GS_LOCK_CACHES);
    cache->in_flight += bytes;
    cache->prepaid += bytes;
    gs_unlock(GS_LOCK_CACHES);
}

void gs_cache_settle(struct gs_cache *cache, uint64_t bytes)
{
    gs_lock(GS_LOCK_CACHES);
    cache->in_flight -= bytes;
    uint64_t unused = gs_sub_saturating(cache->prepaid, cache->in_flight);
    cache->prepaid -= unused;
    if (unused)
        gs_account_refund(cache->device, unused);
    gs_unlock(GS_LOCK_CACHES);
}

bool gs_cache_take_turn(struct gs_cache *cache)
{
    if (pthread_mutex_trylock(&cache->turn) == 0)
        return true;
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += TURN_PATIENCE_SECONDS;
    return pthread_mutex_timedlock(&cache->turn, &deadline) == 0;
}

void gs_cache_end_turn(struct gs_cache *cache)
{
    pthread_mutex_unlock(&cache->turn);
}

static bool could_fit(int device, uint64_t bytes, uint64_t unused)
{
    struct gs_usage usage = gs_account_usage(device);
    uint64_t room =
        gs_sub_saturating(gs_account_limit(device), gs_add_saturating(usage.own, usage.others));
    return gs_add_saturating(room, unused) >= bytes;
}

bool gs_caches_relieve(int device, uint64_t bytes, enum gs_relief effort)
{
    if (!caches && !gs_pending_refunds(device))
        return false;
    gs_pending_poll(device);
    uint64_t unused = refresh_all(device, false) + gs_pending_refunds(device);
    if (!unused || !could_fit(device, bytes, unused))
        return true;
    if (effort == GS_WAIT_AND_TRIM)
        gs_pending_wait(device);
    refresh_all(device, true);
    return true;
}
