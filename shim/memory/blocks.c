/*
 * Each space of handles is a treap: a search tree by handle, and at once a heap by a hash of the
 * serial, which keeps it about log n deep in whatever order the handles come. uthash cannot find a
 * block by an address inside it, and glibc's tsearch would cost a second allocation for each.
 */
#include "memory/blocks.h"

#include "base/lock.h"
#include "memory/account.h"
#include "memory/pending.h"
#include "memory/ranges.h"
#include "vendor/driver.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define PRIORITY_OF(serial) ((unsigned)((serial) * (serial)*UINT64_C(0x9e3779b97f4a7c15) >> 32))

enum {
    LOWER,
    HIGHER
};

const struct gs_route_row gs_routes[GS_ROUTE_COUNT] = {
    [GS_ROUTE_LINEAR] = {GS_ADDRESSES, .ends_with_context = true, .is_paged = true},
    [GS_ROUTE_SPILLED] = {GS_ADDRESSES, .ends_with_context = true},
    [GS_ROUTE_RANGE] = {GS_ADDRESSES, .ends_with_context = true},
    [GS_ROUTE_POOL] = {.space = GS_ADDRESSES},
    [GS_ROUTE_GRAPH] = {.space = GS_ADDRESSES},
    [GS_ROUTE_ARRAY] = {GS_ARRAYS, .ends_with_context = true},
    [GS_ROUTE_MIPMAP] = {GS_MIPMAPS, .ends_with_context = true},
    [GS_ROUTE_PHYSICAL] = {.space = GS_PHYSICAL_HANDLES},
    [GS_ROUTE_MAPPING] = {.space = GS_MAPPINGS},
    [GS_ROUTE_CONTEXT] = {.space = GS_CONTEXTS},
};

static struct gs_block *roots[GS_SPACE_COUNT];
static uint64_t totals[GS_MAX_DEVICES][GS_ROUTE_COUNT];
static struct gs_block_sizes sizes[GS_MAX_DEVICES];
static uint64_t last_serial;
/* The entry that was freed last, which serves the next block. */
static struct gs_block *_Atomic spare;

/* The parent's blocks are not freed, as that would copy their pages into every child. */
static void forget_parent(void)
{
    memset(roots, 0, sizeof roots);
    memset(totals, 0, sizeof totals);
}

/* The link that leads to a handle's block, or the empty one where the search ends. */
static struct gs_block **link_to(enum gs_space space, uint64_t handle)
{
    struct gs_block **link = &roots[space];
    while (*link && (*link)->handle != handle)
        link = &(*link)->children[handle > (*link)->handle];
    return link;
}

/* The nearest block at a handle or to one side of it. */
static struct gs_block *nearest(enum gs_space space, uint64_t handle, int side)
{
    struct gs_block *best = NULL, *block = roots[space];
    for (; block && block->handle != handle; block = block->children[handle > block->handle])
        if ((block->handle > handle) == side)
            best = block;
    return block ? block : best;
}

static struct gs_block *after(enum gs_space space, uint64_t handle)
{
    return handle == UINT64_MAX ? NULL : nearest(space, handle + 1, HIGHER);
}

static struct gs_block *containing(enum gs_space space, uint64_t address)
{
    struct gs_block *block = nearest(space, address, LOWER);
    bool has_addresses = space == GS_ADDRESSES || space == GS_MAPPINGS;
    return block && (block->handle == address ||
                     (has_addresses && address - block->handle < block->bytes))
               ? block
               : NULL;
}

/* Another small block in the page of one that is not in the tree. A search passes its neighbours.
 */
static struct gs_block *page_mate(const struct gs_block *block)
{
    uint64_t address = block->handle;
    struct gs_block *other = roots[GS_ADDRESSES];
    while (other && !((other->handle ^ address) < GS_PAGE_BYTES && GS_SHARES_PAGE(other) &&
                      other->device == block->device))
        other = other->children[address > other->handle];
    return other;
}

/* Merges the block's two subtrees into its place. */
static inline struct gs_block *unlink_at(struct gs_block **link)
{
    struct gs_block *block = *link, *sides[2] = {block->children[LOWER], block->children[HIGHER]};
    while (sides[LOWER] && sides[HIGHER]) {
        int side = sides[HIGHER]->priority > sides[LOWER]->priority;
        *link = sides[side];
        link = &sides[side]->children[!side];
        sides[side] = *link;
    }
    *link = sides[LOWER] ? sides[LOWER] : sides[HIGHER];
    totals[block->device][block->route] -= block->bytes;

    struct gs_block *heir = block->charged && GS_SHARES_PAGE(block) ? page_mate(block) : NULL;
    if (heir && !heir->charged) {
        heir->charged = block->charged;
        block->charged = 0;
    }
    return block;
}

/* NOLINTBEGIN(misc-no-recursion): a mapping lets go of its physical block, which holds nothing. */
static void let_go(struct gs_block *block, unsigned holds, void *stream)
{
    if (atomic_fetch_sub(&block->holders, holds) != holds)
        return;
    gs_block_refund(block, stream);
    struct gs_block *older = atomic_exchange(&spare, block);
    if (older)
        free(older);
}

void gs_block_refund(const struct gs_block *block, void *stream)
{
    if (block->route == GS_ROUTE_MAPPING) {
        if (block->physical)
            let_go(block->physical, 1, NULL);
        return;
    }
    if (block->route == GS_ROUTE_POOL && block->pool)
        gs_pool_release(block->pool);
    if (block->spilled)
        gs_account_refund_spill(block->device, block->spilled);
    if (block->charged && stream)
        gs_pending_refund_later(block->device, block->charged);
    else if (block->charged)
        gs_account_refund(block->device, block->charged);
}
/* NOLINTEND(misc-no-recursion) */

/* For blocks that the driver has freed with no call that names them. It takes locks. */
static void drop_all(struct gs_block *chain)
{
    for (struct gs_block *next; chain; chain = next) {
        next = chain->next;
        let_go(chain, chain->dropped_references, NULL);
    }
}

static void add_to_dropped(struct gs_block *block, struct gs_block **chain)
{
    block->dropped_references = block->references;
    block->references = 0;
    block->next = *chain;
    *chain = block;
}

/*
 * Puts the block where its priority belongs, and splits what was there into its subtrees. A block
 * with the same handle must have been freed out of our sight, and is added to `dropped`.
 */
static inline void insert(struct gs_block *block, struct gs_block **dropped)
{
    struct gs_block **root = &roots[gs_routes[block->route].space], **place = NULL, **link = root;
    uint64_t handle = block->handle;
    while (*link) {
        if ((*link)->handle == handle) {
            add_to_dropped(unlink_at(link), dropped);
            link = root;
            place = NULL;
            continue;
        }
        if (!place && (*link)->priority < block->priority)
            place = link;
        link = &(*link)->children[handle > (*link)->handle];
    }
    place = place ? place : link;

    struct gs_block **ends[2] = {&block->children[LOWER], &block->children[HIGHER]};
    for (struct gs_block *rest = *place; rest;) {
        int side = rest->handle > handle;
        *ends[side] = rest;
        ends[side] = &rest->children[!side];
        rest = *ends[side];
    }
    *ends[LOWER] = *ends[HIGHER] = NULL;
    *place = block;
    totals[block->device][block->route] += block->bytes;
}

bool gs_blocks_add(struct gs_block *block, uint64_t reserved)
{
    struct gs_block *entry = atomic_exchange(&spare, NULL), *dropped = NULL;
    if (!entry) {
        gs_reset_after_fork(forget_parent);
        entry = malloc(sizeof *entry);
    }
    if (!entry)
        return false;
    *entry = *block;
    entry->references = 1;
    atomic_init(&entry->holders, 1);

    gs_lock(GS_LOCK_MEMORY);
    if (GS_SHARES_PAGE(entry)) {
        /* A mate at the very same address is about to be dropped, with its charge. */
        const struct gs_block *mate = page_mate(entry);
        if (!mate || (mate->handle == entry->handle && mate->charged))
            entry->charged = GS_PAGE_BYTES;
    }
    bool fits = (!reserved && !entry->charged) ||
                gs_account_settle_locked(entry->device, reserved, entry->charged, true);
    if (fits) {
        block->serial = entry->serial = ++last_serial;
        entry->priority = PRIORITY_OF(entry->serial);
        insert(entry, &dropped);
        struct gs_block_sizes *seen = &sizes[entry->device];
        if (entry->bytes > seen->largest)
            *seen = (struct gs_block_sizes){
                entry->bytes, entry->bytes / 2 <= seen->largest ? seen->rises + 1 : 0};
    }
    gs_unlock(GS_LOCK_MEMORY);

    if (dropped)
        drop_all(dropped);
    if (!fits) {
        free(entry);
        errno = EDQUOT;
    }
    return fits;
}

struct gs_block *gs_blocks_take(enum gs_space space, uint64_t handle, uint64_t serial)
{
    gs_lock(GS_LOCK_MEMORY);
    struct gs_block **link = link_to(space, handle), *block = *link;
    if (block && serial && block->serial != serial)
        block = NULL;
    if (block && --block->references == 0)
        unlink_at(link);
    gs_unlock(GS_LOCK_MEMORY);
    return block;
}

struct gs_block *gs_blocks_take_mappings(uint64_t address, uint64_t bytes)
{
    struct gs_block *taken = NULL, *block;
    gs_lock(GS_LOCK_MEMORY);
    while ((block = nearest(GS_MAPPINGS, address, HIGHER)) && block->handle - address < bytes) {
        unlink_at(link_to(GS_MAPPINGS, block->handle))->next = taken;
        block->references = 0;
        taken = block;
    }
    gs_unlock(GS_LOCK_MEMORY);
    return taken;
}

static void add_reference_and_unlock(struct gs_block *block)
{
    struct gs_block *dropped = NULL;
    if (block && block->references++ == 0) {
        block->next = NULL;
        insert(block, &dropped);
    }
    gs_unlock(GS_LOCK_MEMORY);
    drop_all(dropped);
}

void gs_blocks_settle(struct gs_block *taken, bool is_freed, void *stream)
{
    for (struct gs_block *next; taken; taken = next) {
        next = taken->next;
        if (is_freed) {
            let_go(taken, 1, stream);
            continue;
        }
        gs_lock(GS_LOCK_MEMORY);
        add_reference_and_unlock(taken);
    }
}

void gs_block_abandon(void *block)
{
    gs_block_refund(block, NULL);
}

void gs_blocks_put_back(void *taken)
{
    gs_blocks_settle(taken, false, NULL);
}

static int free_on_stream(uint64_t address, void *stream)
{
    int status = gs_real_cuMemFreeAsync(GS_DRIVER, address, stream);
    gs_pending_note(stream);
    return status;
}

int gs_block_free(const struct gs_block *block, void *stream)
{
    switch (block->route) {
    case GS_ROUTE_SPILLED:
        return gs_real_cuMemFreeHost(GS_DRIVER, block->host);
    case GS_ROUTE_RANGE:
        return gs_range_release(block->handle, block->charged, block->spilled);
    case GS_ROUTE_ARRAY:
        return gs_real_cuArrayDestroy(GS_DRIVER, (void *)(uintptr_t)block->handle);
    case GS_ROUTE_MIPMAP:
        return gs_real_cuMipmappedArrayDestroy(GS_DRIVER, (void *)(uintptr_t)block->handle);
    case GS_ROUTE_PHYSICAL:
        return gs_real_cuMemRelease(GS_DRIVER, block->handle);
    case GS_ROUTE_MAPPING:
        return gs_real_cuMemUnmap(GS_DRIVER, block->handle, block->bytes);
    case GS_ROUTE_CONTEXT:
        return CUDA_SUCCESS; /* its hook ends the context */
    case GS_ROUTE_LINEAR:
    case GS_ROUTE_POOL:
    case GS_ROUTE_GRAPH:
    case GS_ROUTE_COUNT:
        break;
    }
    return stream ? free_on_stream(block->handle, stream)
                  : gs_real_cuMemFree_v2(GS_DRIVER, block->handle);
}

bool gs_blocks_find(enum gs_space space, uint64_t address, struct gs_block *block)
{
    gs_lock(GS_LOCK_MEMORY);
    const struct gs_block *found = containing(space, address);
    if (found)
        memcpy(block, found, offsetof(struct gs_block, priority));
    gs_unlock(GS_LOCK_MEMORY);
    return found;
}

uint64_t gs_blocks_before_seam(uint64_t address, uint64_t bytes)
{
    uint64_t seam = bytes, covered = 0;
    gs_lock(GS_LOCK_MEMORY);
    const struct gs_block *first = containing(GS_MAPPINGS, address);
    for (const struct gs_block *mapping = first; mapping && covered < bytes;
         mapping = containing(GS_MAPPINGS, address + covered)) {
        if (!mapping->spilled != !first->spilled)
            seam = gs_min(seam, covered);
        covered = mapping->handle + mapping->bytes - address;
    }
    gs_unlock(GS_LOCK_MEMORY);
    return covered >= bytes ? seam : bytes;
}

struct gs_block gs_block_for_mapping(uint64_t address, uint64_t bytes, uint64_t handle)
{
    struct gs_block mapping = {address, bytes, .route = GS_ROUTE_MAPPING};
    gs_lock(GS_LOCK_MEMORY);
    mapping.physical = *link_to(GS_PHYSICAL_HANDLES, handle);
    if (mapping.physical) {
        mapping.physical->holders++;
        mapping.device = mapping.physical->device;
        mapping.spilled = gs_min(mapping.physical->spilled, bytes);
    }
    gs_unlock(GS_LOCK_MEMORY);
    return mapping;
}

/* The handle may be a new one, for memory that only its mappings have kept alive. */
void gs_blocks_retain(uint64_t handle, uint64_t address)
{
    gs_lock(GS_LOCK_MEMORY);
    struct gs_block *block = *link_to(GS_PHYSICAL_HANDLES, handle);
    const struct gs_block *mapping = block ? NULL : containing(GS_MAPPINGS, address);
    if (mapping && !mapping->physical->references) {
        block = mapping->physical;
        block->handle = handle;
    }
    if (block)
        block->holders++;
    add_reference_and_unlock(block);
}

static bool passes(const struct gs_block *block, const struct gs_block_filter *filter)
{
    return block->device == filter->device && GS_ROUTE_BIT(block->route) & filter->routes &&
           block->bytes >= filter->least_bytes && block->serial > filter->after_serial;
}

struct gs_block_tally gs_blocks_tally(struct gs_block_filter filter)
{
    struct gs_block_tally tally = {0};
    gs_lock(GS_LOCK_MEMORY);
    for (int space = 0; space < GS_SPACE_COUNT; space++)
        for (const struct gs_block *block = after(space, 0); block;
             block = after(space, block->handle))
            if (passes(block, &filter))
                tally =
                    (struct gs_block_tally){tally.count + 1, gs_max(tally.largest, block->bytes)};
    gs_unlock(GS_LOCK_MEMORY);
    return tally;
}

uint64_t gs_blocks_total(int device, enum gs_route route)
{
    gs_lock(GS_LOCK_MEMORY);
    uint64_t bytes = totals[device][route];
    gs_unlock(GS_LOCK_MEMORY);
    return bytes;
}

struct gs_block_sizes gs_blocks_sizes(int device)
{
    gs_lock(GS_LOCK_MEMORY);
    struct gs_block_sizes seen = sizes[device];
    gs_unlock(GS_LOCK_MEMORY);
    return seen;
}

uint64_t gs_blocks_last_serial(void)
{
    gs_lock(GS_LOCK_MEMORY);
    uint64_t serial = last_serial;
    gs_unlock(GS_LOCK_MEMORY);
    return serial;
}

void gs_block_end_with_context(const struct gs_block *block)
{
    if (block->route == GS_ROUTE_RANGE)
        gs_block_free(block, NULL);
}

static void disown(const void *context, uint64_t last, void *heir, bool are_freed)
{
    struct gs_block *dropped = NULL;
    gs_lock(GS_LOCK_MEMORY);
    for (int space = 0; context && space < GS_SPACE_COUNT; space++)
        for (struct gs_block *block = after(space, 0), *next; block; block = next) {
            next = after(space, block->handle);
            if (block->context != context || block->serial > last)
                continue;
            block->context = heir;
            if (are_freed)
                add_to_dropped(unlink_at(link_to(space, block->handle)), &dropped);
        }
    gs_unlock(GS_LOCK_MEMORY);
    for (const struct gs_block *block = dropped; block; block = block->next)
        gs_block_end_with_context(block);
    drop_all(dropped);
}

void gs_blocks_end_context(const void *context, uint64_t last)
{
    disown(context, last, NULL, true);
}

void gs_blocks_move_context(const void *context, uint64_t last, void *heir)
{
    disown(context, last, heir, false);
}
