/*
 * The one table of live blocks, whatever the route that made them.
 *
 * A block knows what it is charged and who owns it, so that its free, or the end of its owner,
 * refunds the right amount. A free has two steps. The block is taken out before the real call,
 * because the driver may give the same handle to another thread as soon as that returns. It is
 * settled afterwards: refunded if the call succeeded, and else put back.
 *
 * docs/internals/architecture.md says how to add a route.
 */
#ifndef GS_MEMORY_BLOCKS_H
#define GS_MEMORY_BLOCKS_H

#include "base/call.h"
#include "base/figures.h"
#include "memory/pools.h"

#include <stdatomic.h>

/* A handle is unique only within its space. */
enum gs_space {
    GS_ADDRESSES,
    GS_MAPPINGS,
    GS_ARRAYS,
    GS_MIPMAPS,
    GS_PHYSICAL_HANDLES,
    GS_CONTEXTS,
    GS_SPACE_COUNT
};

enum gs_route {
    GS_ROUTE_LINEAR,  /* cuMemAlloc, and its pitched and managed kinds */
    GS_ROUTE_SPILLED, /* pinned host memory in place of cuMemAlloc's, or of a pool's */
    GS_ROUTE_RANGE,   /* the same, as one range with the card's memory first and then the host's */
    GS_ROUTE_POOL,    /* stream-ordered. The pool is charged in its place, if it can be read */
    GS_ROUTE_GRAPH,   /* left allocated by a graph's launch, as part of the graph memory's charge */
    GS_ROUTE_ARRAY,
    GS_ROUTE_MIPMAP,
    GS_ROUTE_PHYSICAL, /* cuMemCreate. It lives while a handle or a mapping holds it */
    GS_ROUTE_MAPPING,  /* cuMemMap of such memory. It has no charge of its own */
    GS_ROUTE_CONTEXT,  /* a context's own memory. Its hook names the context that it ends with */
    GS_ROUTE_COUNT
};

struct gs_route_row {
    enum gs_space space;
    bool ends_with_context; /* and is made on the device of this thread's context */
    bool is_paged;          /* the driver gives a large block whole pages, and small ones share */
};

extern const struct gs_route_row gs_routes[GS_ROUTE_COUNT];

struct gs_block {
    uint64_t handle; /* its address, if it has one; 0 for no block */
    uint64_t bytes;
    uint64_t charged; /* to the device's account, for this block itself */
    uint64_t spilled; /* how much of it is in host memory */
    uint64_t serial;  /* the order of entry, since the driver reuses handles */
    void *context;    /* whose end frees it, or NULL */
    union {
        struct gs_pool *pool;      /* that is charged in its place, or NULL */
        struct gs_block *physical; /* GS_ROUTE_MAPPING: what is mapped */
        void *host;                /* GS_ROUTE_SPILLED */
    };
    enum gs_route route;
    int device;

    /* The rest is the table's. */
    unsigned priority;
    unsigned references; /* the program's, to the handle. It is in the table while there are any */
    atomic_uint holders; /* those, the ones that have been taken out, and its mappings */
    unsigned dropped_references;
    struct gs_block *children[2];
    struct gs_block *next; /* among those that were taken out together */
};

/*
 * Only its address tells whether a small block has taken a new page, so it is charged as it is
 * entered. One block in each such page carries the charge, and passes it on when it goes.
 */
#define GS_SHARES_PAGE(block) ((block)->bytes <= GS_MIB && gs_routes[(block)->route].is_paged)

/*
 * Enters a copy of a block, sets its serial, and turns the `reserved` bytes into its charge. It
 * fails with ENOMEM if the host has no memory, and with EDQUOT if the limit refuses a charge beyond
 * them.
 */
bool gs_blocks_add(struct gs_block *block, uint64_t reserved);

/* Takes a block out, still charged, or gives NULL. A `serial` other than 0 must match too. */
struct gs_block *gs_blocks_take(enum gs_space space, uint64_t handle, uint64_t serial);

/* The same for all the mappings that start in a range. They are settled together. */
struct gs_block *gs_blocks_take_mappings(uint64_t address, uint64_t bytes);

/* `stream` is that of an asynchronous free, and else NULL. `taken` may be NULL. */
void gs_blocks_settle(struct gs_block *taken, bool is_freed, void *stream);

/* Evaluates to `status`, the real call that frees what was taken, and settles that by it. */
#define GS_FREE(taken, status)                                                                     \
    ({                                                                                             \
        int freed_ = GS_GUARDED(gs_blocks_put_back, taken, status);                                \
        gs_blocks_settle(taken, freed_ == 0, NULL);                                                \
        freed_;                                                                                    \
    })

/* For a free that never returns. Nobody knows if the block is gone, so it stays charged. */
void gs_blocks_put_back(void *taken);

/* Gives back what a block that is not in the table was charged, or holds of its owner. */
void gs_block_refund(const struct gs_block *block, void *stream);

/* The same, as the undo of a guard. */
void gs_block_abandon(void *block);

/* Has the driver free a block. For a spilled one that may be in use, see memory/spill_frees.h. */
int gs_block_free(const struct gs_block *block, void *stream);

/* For one whose context has ended. The driver has freed it, unless it is a range. */
void gs_block_end_with_context(const struct gs_block *block);

/* Copies the block in which an address lies, or the one that has a handle. It takes log time. */
bool gs_blocks_find(enum gs_space space, uint64_t address, struct gs_block *block);

/* Describes a mapping that is about to be made, which holds its memory until it is refunded.
 * `physical` is NULL for a handle that is not in the table. */
struct gs_block gs_block_for_mapping(uint64_t address, uint64_t bytes, uint64_t handle);

/* After cuMemRetainAllocationHandle has given `handle` for `address`. */
void gs_blocks_retain(uint64_t handle, uint64_t address);

/*
 * How many of `bytes` from an address lie before the first seam between mappings of the card's
 * memory and of spilled memory. It is all of them unless they are all mapped.
 */
uint64_t gs_blocks_before_seam(uint64_t address, uint64_t bytes);

#define GS_ROUTE_BIT(route) (1U << (route))
#define GS_ROUTES_OF_SPILL (GS_ROUTE_BIT(GS_ROUTE_SPILLED) | GS_ROUTE_BIT(GS_ROUTE_RANGE))
/* The blocks that a program could hand out in parts. Those of a driver's pool are its tensors. */
#define GS_ROUTES_OF_REGIONS                                                                       \
    (GS_ROUTE_BIT(GS_ROUTE_LINEAR) | GS_ROUTES_OF_SPILL | GS_ROUTE_BIT(GS_ROUTE_PHYSICAL) |        \
     GS_ROUTE_BIT(GS_ROUTE_MAPPING))
/* The blocks that could be given to a library as its work area. */
#define GS_ROUTES_WITH_POINTERS                                                                    \
    (GS_ROUTE_BIT(GS_ROUTE_LINEAR) | GS_ROUTES_OF_SPILL | GS_ROUTE_BIT(GS_ROUTE_POOL))

struct gs_block_filter {
    int device;
    unsigned routes;
    uint64_t least_bytes;
    uint64_t after_serial;
};

struct gs_block_tally {
    size_t count;
    uint64_t largest;
};

/* It looks at every block, so it is for a job that is short of memory. */
struct gs_block_tally gs_blocks_tally(struct gs_block_filter filter);

/* The size of all the device's blocks of one route. */
uint64_t gs_blocks_total(int device, enum gs_route route);

struct gs_block_sizes {
    uint64_t largest; /* of any block that the device has had */
    uint64_t rises;   /* how many times in a row that has risen, by no more than itself */
};

struct gs_block_sizes gs_blocks_sizes(int device);

uint64_t gs_blocks_last_serial(void);

/* Refunds what a context held. Later blocks belong to a new context with the same handle. */
void gs_blocks_end_context(const void *context, uint64_t last_serial);

/* Gives them to another context, or with NULL to none. */
void gs_blocks_move_context(const void *context, uint64_t last_serial, void *heir);

#endif
