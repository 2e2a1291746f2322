/* The live allocations that have been charged, so that a free knows what to refund. */
#ifndef GS_MEMORY_BLOCKS_H
#define GS_MEMORY_BLOCKS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Each kind has its own space of handles. */
enum gs_block_kind {
    GS_BLOCK_POINTER,
    GS_BLOCK_ARRAY,
    GS_BLOCK_MIPMAP,
    GS_BLOCK_KINDS
};

struct gs_block {
    uint64_t handle;
    uint64_t bytes;
    void *context;   /* whose end frees it, or NULL */
    uint64_t serial; /* the order of entry, since the driver reuses handles */
    union {
        struct gs_cache *pool; /* a created pool, which is charged in its place */
        void *host;            /* if it is spilled */
    };
    int device;
    uint8_t kind;
    bool is_spilled;
};

void gs_block_refund(const struct gs_block *block);

/*
 * Enters a block that is already charged. One with no serial gets the next. With no host memory
 * for the entry it is false, and the block stays charged, which errs on the limit's side.
 */
bool gs_ledger_enter(struct gs_block *block);

/*
 * Takes a block out, still charged. Call it before the real free: once that returns, another
 * thread can be given the same address. A `serial` other than 0 must match too.
 */
bool gs_ledger_take(enum gs_block_kind kind, uint64_t handle, uint64_t serial,
                    struct gs_block *block);

/* Refunds a taken block if it was freed, and else puts it back. */
void gs_ledger_settle(struct gs_block *block, bool freed);

/* The linear block in which an address lies. Unless that is its start, it looks at every block. */
bool gs_ledger_block_at(uint64_t address, struct gs_block *block);

/* The size of the device's largest linear block among those entered after `after_serial`. */
uint64_t gs_ledger_largest(int device, uint64_t after_serial);

/* How many of the device's linear blocks are at least so large. */
size_t gs_ledger_count(int device, uint64_t least_bytes);

uint64_t gs_ledger_last_serial(void);

/* Refunds what a context held. Later blocks belong to a new context with the same handle. */
void gs_ledger_end_context(const void *context, uint64_t last_serial);

/* Gives them to another context, or with NULL to none. */
void gs_ledger_move_context(const void *from, void *to, uint64_t last_serial);

#endif
