#include "memory/physical.h"

#include "base/hash.h"
#include "base/lock.h"
#include "base/numbers.h"

struct gs_physical {
    uint64_t handle;
    uint64_t bytes;
    int device;
    bool is_spilled;
    uint64_t references; /* it is in the table while there are any */
    uint64_t holders;    /* references and mappings, and those that have been taken out */
    UT_hash_handle hh;
};

/* Those of host and imported memory are kept too, so that a range can be walked without gaps. */
struct gs_mapping {
    uint64_t address;
    uint64_t bytes;
    struct gs_physical *physical; /* or NULL */
    struct gs_mapping *next;
    UT_hash_handle hh;
};

static struct gs_physical *handles;
static struct gs_mapping *mappings;

static void forget_parent(void)
{
    handles = NULL;
    mappings = NULL;
}

static void lock_tables(void)
{
    gs_lock(GS_LOCK_PHYSICAL);
    gs_reset_after_fork(GS_LOCK_PHYSICAL, forget_parent);
}

static struct gs_physical *find_handle(uint64_t handle)
{
    struct gs_physical *physical = NULL;
    HASH_FIND(hh, handles, &handle, sizeof handle, physical);
    return physical;
}

static struct gs_mapping *find_mapping(uint64_t address)
{
    struct gs_mapping *mapping = NULL;
    HASH_FIND(hh, mappings, &address, sizeof address, mapping);
    return mapping;
}

/* With no host memory for the table the block stays charged, which errs on the limit's side. */
static void add_reference(struct gs_physical *physical)
{
    if (!physical->references)
        HASH_ADD(hh, handles, handle, sizeof physical->handle, physical);
    physical->references += GS_HASH_WAS_ADDED(physical);
}

static void let_go(struct gs_physical *physical)
{
    if (!physical || --physical->holders)
        return;
    gs_block_refund(&(struct gs_block){
        .bytes = physical->bytes, .device = physical->device, .is_spilled = physical->is_spilled});
    free(physical);
}

bool gs_physical_enter(const struct gs_block *block)
{
    struct gs_physical *physical = malloc(sizeof *physical);
    if (!physical)
        return false;
    *physical = (struct gs_physical){block->handle, block->bytes, block->device, block->is_spilled,
                                     .holders = 1};
    lock_tables();
    add_reference(physical);
    bool entered = physical->references;
    if (!entered)
        free(physical);
    gs_unlock(GS_LOCK_PHYSICAL);
    return entered;
}

struct gs_physical *gs_physical_take(uint64_t handle)
{
    lock_tables();
    struct gs_physical *physical = find_handle(handle);
    if (physical && !--physical->references)
        HASH_DEL(handles, physical);
    gs_unlock(GS_LOCK_PHYSICAL);
    return physical;
}

void gs_physical_settle(struct gs_physical *physical, bool released)
{
    lock_tables();
    if (released)
        let_go(physical);
    else if (physical)
        add_reference(physical);
    gs_unlock(GS_LOCK_PHYSICAL);
}

static struct gs_physical *mapped_at(uint64_t address)
{
    const struct gs_mapping *mapping = find_mapping(address);
    for (const struct gs_mapping *other = mappings; other && !mapping; other = other->hh.next)
        if (address - other->address < other->bytes)
            mapping = other;
    return mapping ? mapping->physical : NULL;
}

void gs_physical_retain(uint64_t handle, uint64_t address)
{
    lock_tables();
    struct gs_physical *physical = find_handle(handle);
    if (!physical)
        physical = mapped_at(address);
    if (physical && (!physical->references || physical->handle == handle)) {
        physical->handle = handle;
        physical->holders++;
        add_reference(physical);
    }
    gs_unlock(GS_LOCK_PHYSICAL);
}

static bool is_spilled(struct gs_physical *(*find)(uint64_t), uint64_t key)
{
    lock_tables();
    const struct gs_physical *physical = find(key);
    bool answer = physical && physical->is_spilled;
    gs_unlock(GS_LOCK_PHYSICAL);
    return answer;
}

bool gs_physical_is_spilled(uint64_t handle)
{
    return is_spilled(find_handle, handle);
}

bool gs_mapping_is_spilled(uint64_t address)
{
    return is_spilled(mapped_at, address);
}

uint64_t gs_physical_largest(int device)
{
    uint64_t largest = 0;
    lock_tables();
    for (const struct gs_mapping *mapping = mappings; mapping; mapping = mapping->hh.next)
        if (mapping->physical && mapping->physical->device == device)
            largest = gs_max(largest, mapping->physical->bytes);
    for (const struct gs_physical *physical = handles; physical; physical = physical->hh.next)
        if (physical->device == device)
            largest = gs_max(largest, physical->bytes);
    gs_unlock(GS_LOCK_PHYSICAL);
    return largest;
}

struct gs_mapping *gs_mapping_new(uint64_t address, uint64_t bytes, uint64_t handle)
{
    struct gs_mapping *mapping = malloc(sizeof *mapping);
    if (!mapping)
        return NULL;
    lock_tables();
    struct gs_physical *physical = find_handle(handle);
    if (physical)
        physical->holders++;
    gs_unlock(GS_LOCK_PHYSICAL);
    *mapping = (struct gs_mapping){address, bytes, .physical = physical};
    return mapping;
}

static void move_to(struct gs_mapping **list, struct gs_mapping *mapping)
{
    HASH_DEL(mappings, mapping);
    mapping->next = *list;
    *list = mapping;
}

struct gs_mapping *gs_mappings_take(uint64_t address, uint64_t bytes)
{
    struct gs_mapping *list = NULL, *mapping, *next;
    uint64_t walked = 0;
    lock_tables();
    for (; walked < bytes && (mapping = find_mapping(address + walked)); walked += list->bytes)
        move_to(&list, mapping);
    if (walked < bytes) {
        HASH_ITER(hh, mappings, mapping, next) {
            if (mapping->address - address < bytes)
                move_to(&list, mapping);
        }
    }
    gs_unlock(GS_LOCK_PHYSICAL);
    return list;
}

bool gs_mapping_enter(struct gs_mapping *mapping)
{
    lock_tables();
    HASH_ADD(hh, mappings, address, sizeof mapping->address, mapping);
    bool entered = GS_HASH_WAS_ADDED(mapping);
    gs_unlock(GS_LOCK_PHYSICAL);
    return entered;
}

void gs_mappings_settle(struct gs_mapping *list, bool are_mapped)
{
    lock_tables();
    while (list) {
        struct gs_mapping *mapping = list;
        list = mapping->next;
        if (are_mapped)
            HASH_ADD(hh, mappings, address, sizeof mapping->address, mapping);
        else
            let_go(mapping->physical);
        if (!are_mapped || !GS_HASH_WAS_ADDED(mapping))
            free(mapping);
    }
    gs_unlock(GS_LOCK_PHYSICAL);
}
