#include "cufft/plans.h"

#include "base/hash.h"
#include "base/lock.h"
#include "cufft/split.h"

struct key {
    const struct gs_library *library;
    int64_t handle;
};

struct entry {
    struct gs_fft_plan plan; /* first, so that a plan's address is its entry's */
    struct key key;
    bool diverted;
    UT_hash_handle hh;
};

static struct entry *entries;

/* How many diverted handles have each remainder. cuFFT's numbers are small, so few collide. */
#define DIVERSION_SLOTS 8192
static atomic_uint diversions[DIVERSION_SLOTS];

static atomic_uint *diversions_like(int64_t handle)
{
    return &diversions[(uint64_t)handle % DIVERSION_SLOTS];
}

static struct entry *find(struct key key)
{
    struct entry *entry = NULL;
    HASH_FIND(hh, entries, &key, sizeof key, entry);
    return entry;
}

static struct entry *take(struct key key)
{
    gs_lock(GS_LOCK_PLANS);
    struct entry *entry = find(key);
    if (entry)
        HASH_DEL(entries, entry);
    gs_unlock(GS_LOCK_PLANS);
    if (entry && entry->diverted)
        --*diversions_like(entry->key.handle);
    return entry;
}

struct gs_fft_plan *gs_fft_plan_add(struct gs_library *library, cufftHandle handle)
{
    /* A handle that died with its context. Its sub-plans' numbers may be others' by now. */
    struct entry *entry = take((struct key){library, handle});
    if (entry)
        free(entry->plan.split);
    else if (!(entry = malloc(sizeof *entry)))
        return NULL;

    *entry = (struct entry){.key = {library, handle}, .plan.library = library};
    gs_lock(GS_LOCK_PLANS);
    HASH_ADD(hh, entries, key, sizeof entry->key, entry);
    bool added = GS_HASH_WAS_ADDED(entry);
    gs_unlock(GS_LOCK_PLANS);
    if (added)
        return &entry->plan;
    free(entry);
    return NULL;
}

struct gs_fft_plan *gs_fft_plan_find(struct gs_library *library, cufftHandle handle)
{
    gs_lock(GS_LOCK_PLANS);
    struct entry *entry = find((struct key){library, handle});
    gs_unlock(GS_LOCK_PLANS);
    return entry ? &entry->plan : NULL;
}

void gs_fft_plan_divert(struct gs_fft_plan *plan)
{
    struct entry *entry = (struct entry *)plan;
    if (!entry->diverted)
        ++*diversions_like(entry->key.handle);
    entry->diverted = true;
}

bool gs_fft_may_be_diverted(cufftHandle handle)
{
    return *diversions_like(handle) != 0;
}

/* The record goes first, because cuFFT may give the number to another thread at once. */
int gs_fft_plan_destroy(struct gs_library *library, cufftHandle handle)
{
    struct entry *entry = take((struct key){library, handle});
    if (entry && entry->plan.split)
        gs_fft_split_destroy(entry->plan.split);
    free(entry);
    return gs_real_cufftDestroy(library, handle);
}
