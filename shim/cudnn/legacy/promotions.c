#include "cudnn/legacy/promotions.h"

#include "base/lock.h"
#include "base/text.h"

atomic_bool gs_has_promotions;

static struct entry {
    uint64_t key;
    struct gs_conv_promotion promotion;
} entries[1024];
static unsigned added;

/* A caller sets the entry's math type before it runs. */
static uint64_t key_of(struct gs_conv_geometry geometry, int algorithm)
{
    geometry.math_type = algorithm;
    return gs_hash(GS_HASH_SEED, &geometry, sizeof geometry);
}

static struct entry *find(uint64_t key)
{
    for (size_t i = 0; i < added && i < GS_COUNT(entries); i++)
        if (entries[i].key == key)
            return &entries[i];
    return NULL;
}

void gs_promotion_remember(const struct gs_conv_geometry *geometry,
                           const struct gs_conv_promotion *promotion)
{
    uint64_t key = key_of(*geometry, promotion->change.method);
    gs_lock(GS_LOCK_TOLD);
    if (!find(key))
        entries[added++ % GS_COUNT(entries)] = (struct entry){key, *promotion};
    gs_has_promotions = true;
    gs_unlock(GS_LOCK_TOLD);
}

void gs_promotion_announce(struct gs_call *call, const struct gs_conv_geometry *geometry,
                           int algorithm)
{
    if (!gs_has_promotions)
        return;
    struct gs_conv_promotion promotion = {0};
    uint64_t key = key_of(*geometry, algorithm);
    gs_lock(GS_LOCK_TOLD);
    struct entry *entry = find(key);
    if (entry) {
        promotion = entry->promotion;
        entry->promotion.is_set = false;
    }
    gs_unlock(GS_LOCK_TOLD);
    gs_conv_report_promotion(call, geometry, false, &promotion);
}
