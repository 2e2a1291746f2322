#include "cudnn/backend/table.h"

#include "base/hash.h"
#include "base/lock.h"
#include "base/numbers.h"

#include <stdatomic.h>

struct entry {
    struct gs_descriptor descriptor;
    struct gs_sliced_plan *slices;
    UT_hash_handle hh;
};

static struct entry *entries;
static uint64_t last_serial;

/* Sliced plans, counted by a hash of their address, so that most whole plans run with no lock. */
static atomic_uint sliced_counts[1024];

static atomic_uint *sliced_count(const void *address)
{
    return &sliced_counts[gs_hash_words(&address, sizeof address) % GS_COUNT(sliced_counts)];
}

static struct entry *find(const void *address)
{
    struct entry *entry = NULL;
    HASH_FIND(hh, entries, &address, sizeof address, entry);
    return entry;
}

static struct entry *find_reference(struct gs_reference reference)
{
    struct entry *entry = find(reference.address);
    return entry && entry->descriptor.self.serial == reference.serial ? entry : NULL;
}

static const struct gs_descriptor *look_up(const void *address)
{
    const struct entry *entry = find(address);
    return entry ? &entry->descriptor : NULL;
}

static struct entry *lock_and_find(const void *address)
{
    gs_lock(GS_LOCK_DESCRIPTORS);
    return find(address);
}

static void unlock(void)
{
    gs_unlock(GS_LOCK_DESCRIPTORS);
}

static struct gs_sliced_plan *take_slices(struct entry *entry)
{
    struct gs_sliced_plan *slices = entry->slices;
    entry->slices = NULL;
    if (slices)
        --*sliced_count(entry->descriptor.self.address);
    return slices;
}

static void renew(struct entry *entry)
{
    gs_descriptor_clear(&entry->descriptor);
    entry->descriptor.self.serial = ++last_serial;
}

static struct entry *insert(void *address)
{
    /* uthash frees a table that becomes empty, which would happen after every convolution. */
    static struct entry anchor = {.descriptor.self.address = &anchor};
    if (!entries)
        HASH_ADD(hh, entries, descriptor.self.address, sizeof address, &anchor);

    struct entry *entry = malloc(sizeof *entry);
    if (!entry)
        return NULL;
    entry->descriptor.self.address = address;
    entry->slices = NULL;
    HASH_ADD(hh, entries, descriptor.self.address, sizeof address, entry);
    if (GS_HASH_WAS_ADDED(entry))
        return entry;
    free(entry);
    return NULL;
}

/* An entry is already there only if its descriptor was destroyed out of our sight. */
bool gs_table_add(void *address, int type)
{
    struct entry *entry = lock_and_find(address);
    if (!entry)
        entry = insert(address);
    if (entry) {
        take_slices(entry);
        entry->descriptor.type = type;
        renew(entry);
    }
    unlock();
    return entry != NULL;
}

struct gs_sliced_plan *gs_table_remove(void *address)
{
    struct entry *entry = lock_and_find(address);
    struct gs_sliced_plan *slices = entry ? take_slices(entry) : NULL;
    if (entry)
        HASH_DEL(entries, entry);
    unlock();
    free(entry);
    return slices;
}

struct gs_sliced_plan *gs_table_clear(void *address)
{
    struct entry *entry = lock_and_find(address);
    struct gs_sliced_plan *slices = entry ? take_slices(entry) : NULL;
    if (entry)
        renew(entry);
    unlock();
    return slices;
}

void gs_table_set(void *address, const struct gs_attribute *attribute)
{
    struct entry *entry = lock_and_find(address);
    if (entry)
        gs_descriptor_set(&entry->descriptor, attribute, look_up);
    unlock();
}

void gs_table_distrust(void *address)
{
    struct entry *entry = lock_and_find(address);
    if (entry && !entry->descriptor.is_finalized &&
        entry->descriptor.type != CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
        entry->descriptor.is_unfamiliar = true;
    unlock();
}

bool gs_table_finalize(void *address)
{
    struct entry *entry = lock_and_find(address);
    bool is_plan = false;
    if (entry && !entry->descriptor.is_finalized) {
        gs_descriptor_finalize(&entry->descriptor);
        is_plan = entry->descriptor.type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR &&
                  gs_descriptor_geometry(&entry->descriptor);
    }
    unlock();
    return is_plan;
}

void gs_table_fill(void *source, int attribute, void *const *addresses, long count)
{
    /* This Get takes a configuration as its question, and answers with the count. */
    if (attribute == CUDNN_ATTR_KERNEL_CACHE_IS_ENGINECFG_KERNEL_CACHED)
        return;
    const struct entry *from = lock_and_find(source);
    for (long i = 0; i < count; i++) {
        struct entry *entry = find(addresses[i]);
        if (entry && entry != from) {
            renew(entry);
            gs_descriptor_fill(&entry->descriptor, from ? &from->descriptor : NULL, attribute);
        }
    }
    unlock();
}

void gs_table_forget_handle(const void *handle)
{
    gs_lock(GS_LOCK_DESCRIPTORS);
    for (struct entry *entry = entries; entry; entry = entry->hh.next) {
        struct gs_noted_work *work = &entry->descriptor.work;
        if (!gs_descriptor_has_work(&entry->descriptor))
            continue;
        if (work->graph_handle == handle)
            work->graph_handle = NULL;
        if (work->plan_handle == handle)
            work->plan_handle = NULL;
    }
    unlock();
}

bool gs_table_read(const void *address, struct gs_descriptor *copy)
{
    const struct entry *entry = lock_and_find(address);
    if (entry)
        *copy = entry->descriptor;
    unlock();
    return entry != NULL;
}

bool gs_table_read_reference(struct gs_reference reference, struct gs_descriptor *copy)
{
    return gs_table_read(reference.address, copy) && copy->self.serial == reference.serial;
}

bool gs_table_are_empty_configs(void *const *addresses, long count)
{
    bool are_empty = true;
    gs_lock(GS_LOCK_DESCRIPTORS);
    for (long i = 0; are_empty && i < count; i++) {
        const struct gs_descriptor *config = look_up(addresses[i]);
        are_empty = config && config->type == CUDNN_BACKEND_ENGINECFG_DESCRIPTOR &&
                    !config->is_finalized && !config->given;
    }
    unlock();
    return are_empty;
}

void gs_table_promise(struct gs_reference config, uint64_t workspace)
{
    gs_lock(GS_LOCK_DESCRIPTORS);
    struct entry *entry = find_reference(config);
    if (entry)
        entry->descriptor.work.least_promised =
            gs_min(entry->descriptor.work.least_promised, workspace);
    unlock();
}

void gs_table_promote(const void *config, const struct gs_conv_promotion *promotion)
{
    struct entry *entry = lock_and_find(config);
    if (entry)
        entry->descriptor.work.promotion = *promotion;
    unlock();
}

static void set_size(struct entry *plan, uint64_t workspace)
{
    struct entry *config = find_reference(plan->descriptor.work.config);
    if (config)
        config->descriptor.work.largest_plan =
            gs_max(config->descriptor.work.largest_plan, workspace);
    plan->descriptor.work.largest_plan = workspace;
}

void gs_table_defer(struct gs_reference plan)
{
    gs_lock(GS_LOCK_DESCRIPTORS);
    struct entry *entry = find_reference(plan);
    if (entry)
        set_size(entry, UINT64_MAX);
    unlock();
}

bool gs_table_settle(struct gs_reference plan, uint64_t workspace, struct gs_sliced_plan *slices)
{
    gs_lock(GS_LOCK_DESCRIPTORS);
    struct entry *entry = find_reference(plan);
    bool is_open = entry && !entry->descriptor.work.is_settled;
    if (is_open) {
        set_size(entry, workspace);
        entry->descriptor.work.is_settled = true;
        entry->slices = slices;
        *sliced_count(plan.address) += slices != NULL;
    }
    unlock();
    return is_open;
}

uint64_t gs_table_largest_sharer(const struct gs_conv_geometry *geometry, uint64_t whole)
{
    uint64_t largest = 0;
    gs_lock(GS_LOCK_DESCRIPTORS);
    for (const struct entry *entry = entries; entry; entry = entry->hh.next) {
        const struct gs_descriptor *plan = &entry->descriptor;
        if (plan->type != CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR || !plan->work.is_settled)
            continue;
        struct gs_conv_geometry other = plan->work.operation.geometry;
        uint64_t batch = gs_conv_batch(&other), size = plan->work.largest_plan;
        other.x.dims[0] = geometry->x.dims[0];
        other.y.dims[0] = geometry->y.dims[0];
        other.math_type = geometry->math_type;
        if (memcmp(&other, geometry, sizeof other) == 0 &&
            (batch < gs_conv_batch(geometry) ||
             (batch == gs_conv_batch(geometry) && size == whole)))
            largest = gs_max(largest, size);
    }
    unlock();
    return largest;
}

const struct gs_sliced_plan *gs_table_slices(const void *plan)
{
    if (!*sliced_count(plan))
        return NULL;
    const struct entry *entry = lock_and_find(plan);
    const struct gs_sliced_plan *slices = entry ? entry->slices : NULL;
    unlock();
    return slices;
}
