#include "slicing/told.h"

#include "base/figures.h"
#include "base/hash.h"
#include "base/lock.h"
#include "base/text.h"

/* In place of a device, these name the entries that sum up all devices, and all methods too. */
#define ANY_DEVICE (-1)
#define ANY_METHOD (-2)

/* One size serves every batch of a problem, so that it can neither fall nor rise with the batch. */
struct slices {
    uint64_t key;
    struct gs_told told;
    struct gs_block area; /* with whose free the reliance ends; no serial if there is none */
    UT_hash_handle hh;
};

struct whole {
    struct gs_workspace workspace;
    uint64_t bytes;
    uint64_t serial; /* of the last block when it was first told */
};

static struct slices *slices;
static atomic_bool has_slices[GS_WORKSPACE_USES];
static struct whole wholes[256];
static unsigned next_whole;

static uint64_t key_of(const struct gs_workspace *workspace, int device)
{
    uint64_t method = device == ANY_METHOD ? 0 : workspace->method;
    uint64_t parts[] = {workspace->use, workspace->shape, method, (uint64_t)device};
    return gs_hash(GS_HASH_SEED, parts, sizeof parts);
}

static struct slices *find(const struct gs_workspace *workspace, int device)
{
    uint64_t key = key_of(workspace, device);
    struct slices *entry = NULL;
    HASH_FIND(hh, slices, &key, sizeof key, entry);
    return entry;
}

static struct slices *add(const struct gs_workspace *workspace, int device)
{
    struct slices *entry = malloc(sizeof *entry);
    if (!entry)
        return NULL;
    *entry = (struct slices){.key = key_of(workspace, device), .told.bytes = GS_UNLIMITED};
    HASH_ADD(hh, slices, key, sizeof entry->key, entry);
    if (GS_HASH_WAS_ADDED(entry))
        return entry;
    free(entry);
    return NULL;
}

static void end_reliance_if_freed(struct slices *entry)
{
    struct gs_block block;
    if (entry->area.serial && !(gs_blocks_find(GS_ADDRESSES, entry->area.handle, &block) &&
                                block.serial == entry->area.serial)) {
        entry->told = (struct gs_told){.bytes = GS_UNLIMITED};
        entry->area.serial = 0;
    }
}

static void note(const struct gs_workspace *workspace, int device, uint64_t bytes)
{
    struct slices *entry = find(workspace, device);
    if (!entry && !(entry = add(workspace, device)))
        return;
    end_reliance_if_freed(entry);
    if (bytes <= entry->told.bytes)
        entry->told = (struct gs_told){bytes, gs_max(entry->told.batch, workspace->batch)};
    entry->area.serial = 0;
}

void gs_remember_sliced_size(const struct gs_workspace *workspace, uint64_t bytes, bool binds)
{
    gs_lock(GS_LOCK_TOLD);
    has_slices[workspace->use] = true;
    note(workspace, ANY_METHOD, bytes);
    note(workspace, ANY_DEVICE, bytes);
    if (binds)
        note(workspace, workspace->device, bytes);
    gs_unlock(GS_LOCK_TOLD);
}

bool gs_told_any_slices(enum gs_workspace_use use)
{
    return has_slices[use];
}

static struct gs_told told_on(const struct gs_workspace *workspace, int device)
{
    struct gs_told told = {.bytes = GS_UNLIMITED};
    if (!has_slices[workspace->use])
        return told;
    gs_lock(GS_LOCK_TOLD);
    struct slices *entry = find(workspace, device);
    if (entry) {
        end_reliance_if_freed(entry);
        told = entry->told;
    }
    gs_unlock(GS_LOCK_TOLD);
    return told;
}

bool gs_told_slices_of_shape(const struct gs_workspace *workspace)
{
    return told_on(workspace, ANY_METHOD).bytes != GS_UNLIMITED;
}

struct gs_told gs_told_slices(const struct gs_workspace *workspace)
{
    return told_on(workspace, workspace->device);
}

uint64_t gs_told_least(const struct gs_workspace *workspace)
{
    struct gs_told told = told_on(workspace, ANY_DEVICE);
    return workspace->batch <= told.batch ? told.bytes : GS_UNLIMITED;
}

bool gs_is_block_of_size(uint64_t address, uint64_t bytes, struct gs_block *block)
{
    return gs_blocks_find(GS_ADDRESSES, address, block) && block->handle == address &&
           block->bytes >= bytes && block->bytes - bytes < GS_PAGE_BYTES;
}

void gs_told_area(const struct gs_workspace *workspace, uint64_t address, uint64_t bytes)
{
    gs_lock(GS_LOCK_TOLD);
    note(workspace, workspace->device, bytes);
    struct slices *entry = find(workspace, workspace->device);
    if (entry && !gs_is_block_of_size(address, bytes, &entry->area))
        entry->area.serial = 0;
    gs_unlock(GS_LOCK_TOLD);
}

static bool is_alike(const struct whole *whole, const struct gs_workspace *workspace)
{
    return whole->bytes && whole->workspace.use == workspace->use &&
           whole->workspace.device == workspace->device;
}

static bool was_told(const struct gs_workspace *workspace, uint64_t bytes)
{
    for (const struct whole *whole = wholes; whole < wholes + GS_COUNT(wholes); whole++)
        if (whole->bytes == bytes && is_alike(whole, workspace) &&
            whole->workspace.shape == workspace->shape &&
            whole->workspace.batch == workspace->batch)
            return true;
    return false;
}

void gs_remember_whole_size(const struct gs_workspace *workspace, uint64_t bytes)
{
    gs_lock(GS_LOCK_TOLD);
    if (!was_told(workspace, bytes))
        wholes[next_whole++ % GS_COUNT(wholes)] =
            (struct whole){*workspace, bytes, gs_blocks_last_serial()};
    gs_unlock(GS_LOCK_TOLD);
}

uint64_t gs_told_for_smaller_batch(const struct gs_workspace *workspace, uint64_t most)
{
    uint64_t largest = 0;
    gs_lock(GS_LOCK_TOLD);
    for (const struct whole *whole = wholes; whole < wholes + GS_COUNT(wholes); whole++)
        if (is_alike(whole, workspace) &&
            (whole->workspace.shape ? whole->workspace.shape == workspace->shape &&
                                          whole->workspace.batch < workspace->batch
                                    : whole->bytes <= most))
            largest = gs_max(largest, whole->bytes);
    gs_unlock(GS_LOCK_TOLD);
    return largest;
}

bool gs_told_area_may_be_held(const struct gs_workspace *workspace, uint64_t bytes)
{
    uint64_t earliest = GS_UNLIMITED;
    gs_lock(GS_LOCK_TOLD);
    for (const struct whole *whole = wholes; whole < wholes + GS_COUNT(wholes); whole++)
        if (is_alike(whole, workspace) && whole->bytes >= bytes)
            earliest = gs_min(earliest, whole->serial);
    gs_unlock(GS_LOCK_TOLD);
    struct gs_block_filter since = {workspace->device, GS_ROUTES_WITH_POINTERS, bytes, earliest};
    return earliest != GS_UNLIMITED && gs_blocks_tally(since).count > 0;
}
