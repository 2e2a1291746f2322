#include "budget/told.h"

#include "process/hash.h"
#include "process/lock.h"

struct entry {
    uint64_t shape;
    struct gs_slicing slicing;
    UT_hash_handle hh;
};

static struct entry *entries;

static struct entry *find(uint64_t shape)
{
    struct entry *entry = NULL;
    HASH_FIND(hh, entries, &shape, sizeof shape, entry);
    return entry;
}

bool gs_told_before(uint64_t shape, struct gs_slicing *slicing)
{
    gs_lock(GS_LOCK_TOLD);
    const struct entry *entry = find(shape);
    if (entry)
        *slicing = entry->slicing;
    gs_unlock(GS_LOCK_TOLD);
    return entry != NULL;
}

static void add(uint64_t shape, struct gs_slicing slicing)
{
    struct entry *entry = malloc(sizeof *entry);
    if (!entry)
        return;
    *entry = (struct entry){.shape = shape, .slicing = slicing};
    HASH_ADD(hh, entries, shape, sizeof shape, entry);
    if (!GS_HASH_WAS_ADDED(entry))
        free(entry);
}

void gs_tell(uint64_t shape, struct gs_slicing *slicing)
{
    gs_lock(GS_LOCK_TOLD);
    struct entry *entry = find(shape);
    if (!entry)
        add(shape, *slicing);
    else if (entry->slicing.workspace < slicing->workspace)
        *slicing = entry->slicing;
    else
        entry->slicing = *slicing;
    gs_unlock(GS_LOCK_TOLD);
}

#define CACHE_SLOTS 4093 /* a prime, so that every bit of the hash counts */

static struct cached {
    uint64_t shape;
    struct gs_slicing slicing;
} cache[CACHE_SLOTS];

bool gs_slicing_recall(uint64_t shape, struct gs_slicing *slicing)
{
    gs_lock(GS_LOCK_TOLD);
    struct cached cached = cache[shape % CACHE_SLOTS];
    gs_unlock(GS_LOCK_TOLD);
    if (cached.shape != shape || !cached.slicing.items)
        return false;
    *slicing = cached.slicing;
    return true;
}

void gs_slicing_cache(uint64_t shape, struct gs_slicing slicing)
{
    gs_lock(GS_LOCK_TOLD);
    cache[shape % CACHE_SLOTS] = (struct cached){shape, slicing};
    gs_unlock(GS_LOCK_TOLD);
}
