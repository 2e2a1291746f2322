#include "memory/blocks.h"

#include "base/hash.h"
#include "base/lock.h"
#include "memory/account.h"

struct entry {
    struct gs_block block;
    UT_hash_handle hh;
};

static struct entry *tables[GS_BLOCK_KINDS];
static struct entry *spare; /* the last one dropped, which saves a malloc and a free */
static uint64_t last_serial;

/* The parent's entries are not freed, as that would copy their pages into every child. */
static void forget_parent(void)
{
    memset(tables, 0, sizeof tables);
}

/* uthash frees an empty table and builds it again, which one entry that never leaves prevents. */
static __attribute__((noinline)) void open_table(enum gs_block_kind kind)
{
    static struct entry permanent[GS_BLOCK_KINDS];
    gs_reset_after_fork(GS_LOCK_LEDGER, forget_parent);
    HASH_ADD(hh, tables[kind], block.handle, sizeof(uint64_t), &permanent[kind]);
}

/* No block has the handle 0, which is the permanent entry's. */
static inline struct entry *find(enum gs_block_kind kind, uint64_t handle)
{
    struct entry *entry = NULL;
    if (handle)
        HASH_FIND(hh, tables[kind], &handle, sizeof handle, entry);
    return entry;
}

void gs_block_refund(const struct gs_block *block)
{
    if (block->is_spilled)
        gs_account_refund_spill(block->device, block->bytes);
    else
        gs_account_refund(block->device, block->bytes);
}

static inline bool add(const struct gs_block *block)
{
    struct entry *entry = spare ? spare : malloc(sizeof *entry);
    if (!entry)
        return false;
    entry->block = *block;
    HASH_ADD(hh, tables[block->kind], block.handle, sizeof block->handle, entry);
    spare = GS_HASH_WAS_ADDED(entry) ? NULL : entry;
    return !spare;
}

bool gs_ledger_enter(struct gs_block *block)
{
    gs_lock_briefly(GS_LOCK_LEDGER);
    if (!tables[block->kind])
        open_table(block->kind);
    if (!block->serial)
        block->serial = ++last_serial;
    struct entry *freed_unseen = find(block->kind, block->handle);
    if (freed_unseen) {
        gs_block_refund(&freed_unseen->block);
        freed_unseen->block = *block;
    }
    bool entered = freed_unseen || add(block);
    gs_unlock(GS_LOCK_LEDGER);
    return entered;
}

static inline void drop(enum gs_block_kind kind, struct entry *entry)
{
    HASH_DEL(tables[kind], entry);
    if (spare)
        free(spare);
    spare = entry;
}

bool gs_ledger_take(enum gs_block_kind kind, uint64_t handle, uint64_t serial,
                    struct gs_block *block)
{
    gs_lock_briefly(GS_LOCK_LEDGER);
    struct entry *entry = find(kind, handle);
    bool found = entry && (!serial || entry->block.serial == serial);
    if (found) {
        *block = entry->block;
        drop(kind, entry);
    }
    gs_unlock(GS_LOCK_LEDGER);
    return found;
}

void gs_ledger_settle(struct gs_block *block, bool freed)
{
    if (freed)
        gs_block_refund(block);
    else
        gs_ledger_enter(block);
}

bool gs_ledger_block_at(uint64_t address, struct gs_block *block)
{
    gs_lock(GS_LOCK_LEDGER);
    const struct entry *entry = find(GS_BLOCK_POINTER, address);
    for (const struct entry *other = tables[GS_BLOCK_POINTER]; other && !entry;
         other = other->hh.next)
        if (address - other->block.handle < other->block.bytes)
            entry = other;
    if (entry)
        *block = entry->block;
    gs_unlock(GS_LOCK_LEDGER);
    return entry != NULL;
}

uint64_t gs_ledger_largest(int device, uint64_t after_serial)
{
    uint64_t largest = 0;
    gs_lock(GS_LOCK_LEDGER);
    for (const struct entry *entry = tables[GS_BLOCK_POINTER]; entry; entry = entry->hh.next)
        if (entry->block.device == device && entry->block.serial > after_serial)
            largest = gs_max(largest, entry->block.bytes);
    gs_unlock(GS_LOCK_LEDGER);
    return largest;
}

size_t gs_ledger_count(int device, uint64_t least_bytes)
{
    size_t count = 0;
    gs_lock(GS_LOCK_LEDGER);
    for (const struct entry *entry = tables[GS_BLOCK_POINTER]; entry; entry = entry->hh.next)
        count += entry->block.device == device && entry->block.bytes >= least_bytes;
    gs_unlock(GS_LOCK_LEDGER);
    return count;
}

uint64_t gs_ledger_last_serial(void)
{
    gs_lock(GS_LOCK_LEDGER);
    uint64_t serial = last_serial;
    gs_unlock(GS_LOCK_LEDGER);
    return serial;
}

void gs_ledger_end_context(const void *context, uint64_t last)
{
    struct entry *entry, *next;
    gs_lock(GS_LOCK_LEDGER);
    for (int kind = 0; kind < GS_BLOCK_KINDS; kind++)
        HASH_ITER(hh, tables[kind], entry, next) {
            if (context && entry->block.context == context && entry->block.serial <= last) {
                gs_block_refund(&entry->block);
                drop(kind, entry);
            }
        }
    gs_unlock(GS_LOCK_LEDGER);
}

void gs_ledger_move_context(const void *from, void *to, uint64_t last)
{
    gs_lock(GS_LOCK_LEDGER);
    for (int kind = 0; kind < GS_BLOCK_KINDS; kind++)
        for (struct entry *entry = tables[kind]; entry; entry = entry->hh.next)
            if (from && entry->block.context == from && entry->block.serial <= last)
                entry->block.context = to;
    gs_unlock(GS_LOCK_LEDGER);
}
