#include "budget/ledger.h"

#include "budget/account.h"
#include "process/hash.h"
#include "process/lock.h"

#define KEY_BYTES offsetof(struct gs_block, bytes)

struct entry {
    struct gs_block block;
    UT_hash_handle hh;
};

static struct entry *entries;
static uint64_t last_serial;

/* The parent's entries are not freed, as that would copy their pages into every child. */
static void forget_parent(void)
{
    entries = NULL;
}

/* uthash frees an empty table and builds it again, which one entry that never leaves prevents. */
static void open_ledger(void)
{
    static struct entry permanent = {.block.kind = UINT64_MAX};
    gs_reset_after_fork(GS_LOCK_LEDGER, forget_parent);
    HASH_ADD(hh, entries, block, KEY_BYTES, &permanent);
}

static struct entry *find(const struct gs_block *key)
{
    struct entry *entry = NULL;
    HASH_FIND(hh, entries, key, KEY_BYTES, entry);
    return entry;
}

void gs_block_refund(const struct gs_block *block)
{
    if (block->is_spilled)
        gs_account_refund_spill(block->device, block->bytes);
    else
        gs_account_refund(block->device, block->bytes);
}

static bool add(const struct gs_block *block)
{
    struct entry *entry = malloc(sizeof *entry);
    if (!entry)
        return false;
    entry->block = *block;
    HASH_ADD(hh, entries, block, KEY_BYTES, entry);
    if (GS_HASH_WAS_ADDED(entry))
        return true;
    free(entry);
    return false;
}

bool gs_ledger_enter(struct gs_block *block)
{
    gs_lock(GS_LOCK_LEDGER);
    if (!entries)
        open_ledger();
    if (!block->serial)
        block->serial = ++last_serial;
    struct entry *freed_unseen = find(block);
    if (freed_unseen) {
        gs_block_refund(&freed_unseen->block);
        freed_unseen->block = *block;
    }
    bool entered = freed_unseen || add(block);
    gs_unlock(GS_LOCK_LEDGER);
    return entered;
}

static void drop(struct entry *entry)
{
    HASH_DEL(entries, entry);
    free(entry);
}

bool gs_ledger_take(enum gs_block_kind kind, uint64_t handle, uint64_t serial,
                    struct gs_block *block)
{
    gs_lock(GS_LOCK_LEDGER);
    struct entry *entry = find(&(struct gs_block){.handle = handle, .kind = kind});
    bool found = entry && (!serial || entry->block.serial == serial);
    if (found) {
        *block = entry->block;
        drop(entry);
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

bool gs_ledger_is_spilled(uint64_t address)
{
    gs_lock(GS_LOCK_LEDGER);
    const struct entry *entry = entries;
    while (entry &&
           !(entry->block.is_spilled && address - entry->block.handle < entry->block.bytes))
        entry = entry->hh.next;
    gs_unlock(GS_LOCK_LEDGER);
    return entry != NULL;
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
    HASH_ITER(hh, entries, entry, next) {
        if (context && entry->block.context == context && entry->block.serial <= last) {
            gs_block_refund(&entry->block);
            drop(entry);
        }
    }
    gs_unlock(GS_LOCK_LEDGER);
}
