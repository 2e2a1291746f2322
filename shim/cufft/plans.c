#include "cufft/plans.h"

#include "base/hash.h"
#include "base/lock.h"

struct key {
    const struct gs_library *library;
    int64_t handle;
};

struct entry {
    struct gs_fft_plan plan;
    struct key key;
    UT_hash_handle hh;
};

static struct entry *entries;

static atomic_bool has_sub_plans;

static struct entry *find(struct key key)
{
    struct entry *entry = NULL;
    HASH_FIND(hh, entries, &key, sizeof key, entry);
    return entry;
}

struct gs_fft_plan *gs_fft_plan_add(struct gs_library *library, cufftHandle handle)
{
    /* A handle that died with its context. Its sub-plans' numbers may be others' by now. */
    free(gs_fft_plan_remove(library, handle));
    struct entry *entry = malloc(sizeof *entry);
    if (!entry)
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

bool gs_fft_plan_add_part(struct gs_library *library, const struct gs_fft_split *split,
                          cufftHandle handle)
{
    struct gs_fft_plan *plan = gs_fft_plan_add(library, handle);
    has_sub_plans = true;
    if (plan)
        plan->part_of = split;
    return plan;
}

bool gs_fft_has_ever_split(void)
{
    return has_sub_plans;
}

struct gs_fft_split *gs_fft_plan_remove(struct gs_library *library, cufftHandle handle)
{
    gs_lock(GS_LOCK_PLANS);
    struct entry *entry = find((struct key){library, handle});
    if (entry)
        HASH_DEL(entries, entry);
    gs_unlock(GS_LOCK_PLANS);
    struct gs_fft_split *split = entry ? entry->plan.split : NULL;
    free(entry);
    return split;
}
