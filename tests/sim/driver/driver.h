/*
 * What the files of the simulated driver share. One recursive lock, taken by ENTER, guards all of
 * it, and queued work runs under that lock in the thread that waits for it, or in the one that
 * host_function.c starts.
 */
#ifndef GPUSIM_DRIVER_H
#define GPUSIM_DRIVER_H

#include "common/cards.h"
#include "common/report.h"
#include "common/settings.h"
#include "gpusim.h"

#include <cuda.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#define BLOCK_BYTES (2 * MIB)
#define STEP_BYTES ((size_t)512)
#define POOL_STEP_BYTES (32 * MIB)
#define POISON_CHUNK_BYTES (64 * KIB)
#define ALL_DEVICES (~0U)

/* Stands where a device's ordinal would, for memory of the host. */
#define HOST (-1)

#define TRY(call)                                                                                  \
    do {                                                                                           \
        CUresult tried = (call);                                                                   \
        if (tried != CUDA_SUCCESS)                                                                 \
            return tried;                                                                          \
    } while (0)

#define REQUIRE(condition, status)                                                                 \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return status;                                                                         \
    } while (0)

#define REQUIRE_VALUE(condition) REQUIRE(condition, CUDA_ERROR_INVALID_VALUE)

/* Saturates, so that an absurd request fails for lack of memory. */
static inline size_t round_up(size_t bytes, size_t step)
{
    return bytes > SIZE_MAX - step ? SIZE_MAX / step * step : (bytes + step - 1) / step * step;
}

static inline size_t saturating_product(size_t a, size_t b)
{
    return b && a > SIZE_MAX / b ? SIZE_MAX : a * b;
}

/* entry.c */

int driver_lock(void);
void driver_unlock(const int *saved_errno);
CUresult driver_state(void);
uint64_t thread_serial(void);

/* Holds the lock until the enclosing block ends, and then restores errno. */
#define LOCK() __attribute__((cleanup(driver_unlock), unused)) int saved_errno = driver_lock()

#define ENTER()                                                                                    \
    REQUIRE(!host_function_is_calling(), CUDA_ERROR_NOT_PERMITTED);                                \
    LOCK();                                                                                        \
    TRY(driver_state())

/* For calls that need a healthy current context. Declares `name`. */
#define ENTER_CONTEXT(name)                                                                        \
    ENTER();                                                                                       \
    CUcontext name = context_current();                                                            \
    TRY(context_state(name))

/* For calls that take a context's memory. Declares `name`. */
#define ENTER_OWNER(name)                                                                          \
    ENTER_CONTEXT(name);                                                                           \
    (name) = (name)->owner

/* For calls that work on a stream. Turns `name` from a default stream's alias into the stream. */
#define ENTER_STREAM(name)                                                                         \
    ENTER();                                                                                       \
    TRY(stream_resolve(&(name)))

/* handle.c: the objects that callers name, so that a stale name is an error and never a crash. */

enum handle_kind {
    HANDLE_CONTEXT,
    HANDLE_GREEN,
    HANDLE_RESOURCES,
    HANDLE_STREAM,
    HANDLE_EVENT,
    HANDLE_POOL,
    HANDLE_PHYSICAL,
    HANDLE_ARRAY,
    HANDLE_MIPMAP,
    HANDLE_MODULE,
    HANDLE_FUNCTION,
    HANDLE_GRAPH,
    HANDLE_NODE,
    HANDLE_EXEC,
};

void *handle_new(enum handle_kind kind, size_t bytes) __attribute__((returns_nonnull));
bool handle_is(const void *object, enum handle_kind kind);
void handle_delete(void *object);

#define REQUIRE_HANDLE(object, kind) REQUIRE(handle_is(object, kind), CUDA_ERROR_INVALID_HANDLE)

/* device.c */

CUresult devices_find(void);
int device_count(void);
int device_card(CUdevice device);

#define REQUIRE_DEVICE(device)                                                                     \
    REQUIRE((device) >= 0 && (device) < device_count(), CUDA_ERROR_INVALID_DEVICE)

/* capacity.c: `place` is a device or HOST. */

bool capacity_take(int place, size_t bytes);
void capacity_give_back(int place, size_t bytes);
CUresult location_place(const CUmemLocation *location, int *place);
CUresult access_apply(unsigned *devices, const CUmemAccessDesc *access, size_t count);

/* context.c */

struct CUctx_st {
    CUdevice device;
    bool is_primary;
    bool is_active;
    unsigned long long id;
    unsigned flags;
    int retains;
    CUresult sticky;
    unsigned peers;
    CUstream legacy;
    CUstream streams;
    CUevent events;
    CUmodule modules;
    size_t code_bytes; /* taken by gpusim_load_code */
    struct array *arrays;
    struct region *regions;
    struct block *blocks;
    /* A green context has its own streams, events and modules, and its primary's memory. */
    CUcontext owner; /* of its memory; for any other context, itself */
    CUgreenCtx green;
    CUcontext greens, next_green;
};

CUcontext context_current(void);
CUresult context_state(CUcontext context);
CUcontext context_begin_green(CUcontext primary, CUgreenCtx green);
void context_end_green(CUcontext context);

/* region.c: every range of addresses that the driver knows. */

enum region_kind {
    REGION_LINEAR,
    REGION_MANAGED,
    REGION_PINNED,
    REGION_REGISTERED,
    REGION_POOL,
    REGION_GRAPH,
    REGION_MAPPING,
};

struct region {
    CUdeviceptr base;
    size_t bytes;
    enum region_kind kind;
    int place;
    unsigned reached_by;
    unsigned long long id;
    /* The host's view of the contents, made at first use, and a flag for each poisoned chunk. */
    char *view;
    unsigned char *poisoned;
    bool borrows_view;
    /* The caller has freed it, though work queued before that may still use it. */
    bool is_freed;
    size_t charged;
    CUcontext context;
    /* By kind: the block, pool, graph allocation or physical memory that it comes from. */
    void *source;
    struct region *prev, *next;
};

struct region *region_add(enum region_kind kind, CUdeviceptr base, size_t bytes, int place);
void region_remove(struct region *region);
void region_forget_contents(struct region *region);
void region_trace(const char *verb, const struct region *region);
struct region *region_overlapping(CUdeviceptr address, size_t bytes);
struct region *region_at(CUdeviceptr base, enum region_kind kind);
size_t region_before_seam(CUdeviceptr address, size_t bytes);
bool region_covers(CUdeviceptr address, size_t bytes);
void *region_resolve(CUdeviceptr address, size_t bytes, CUcontext reader);

/* pages.c */

CUdeviceptr pages_reserve(size_t bytes, size_t alignment);
CUdeviceptr pages_reserve_32_bit(size_t bytes);
void *pages_zeroed(size_t bytes);
void *pages_poisoned(size_t bytes);
void pages_release(CUdeviceptr base, size_t bytes);

/* linear.c and host.c */

CUresult linear_allocate(CUdeviceptr *address, size_t bytes, bool is_32_bit);
void linear_free(struct region *region);
void host_free(struct region *region);
CUresult free_synchronize(CUcontext context);

/* queue.c: work on its way through a stream. */

struct work {
    int (*run)(void *);
    void (*release)(void *);
    void *data;
    int references;
    atomic_bool is_elsewhere; /* the driver's own thread has it, and has not finished */
};

/* Everything queued on a stream up to some moment. It stays valid after the stream has gone. */
struct mark {
    CUstream stream;
    uint64_t serial;
};

#define MAX_CAPTURE_STREAMS 64

/* For each stream of a capture, how many of its nodes lie before some point. */
struct capture_clock {
    unsigned nodes[MAX_CAPTURE_STREAMS];
};

struct CUstream_st {
    CUcontext context;
    unsigned flags;
    int priority;
    uint64_t owner_thread;
    bool is_destroyed;
    bool hides_context; /* from the first form of cuStreamGetCtx */
    struct operation *queue;
    size_t queued;
    uint64_t last_serial;
    uint64_t polled_serial;
    struct capture *capture;
    int capture_index;
    struct capture_clock clock;
    CUstream prev, next;
};

struct work *work_new(int (*run)(void *), void (*release)(void *), void *data);
void work_drop(struct work *work);
CUcontext queue_running_context(void);
void queue_push(CUstream stream, struct work *work);
void queue_wait(CUstream stream, struct mark mark);
struct mark queue_mark(CUstream stream);
bool queue_is_done(struct mark mark);
void queue_run_until(struct mark mark);
void queue_run_context(CUcontext context);

/* The same, but they stop at work that is elsewhere, and are then false. */
bool queue_try_until(struct mark mark);
bool queue_try_context(CUcontext context);

/* stream.c and event.c */

CUstream stream_new(CUcontext context, unsigned flags);
CUresult stream_resolve(CUstream *stream);
CUresult stream_submit(CUstream stream, struct work *work);
CUresult stream_finish(CUstream stream);
CUresult synchronized(CUcontext context);
void streams_end(CUcontext context);
void events_end(CUcontext context);

/* host_function.c: whether this is the driver's own thread, inside a host function. */

bool host_function_is_calling(void);

/* capture.c */

CUresult capture_admit(CUstream stream);
CUresult capture_refuse(CUstream stream);
CUresult capture_refuse_context(CUcontext context);
CUresult capture_refuse_unsafe(void);
CUgraph capture_next_node(CUstream stream);
uint64_t capture_id(CUstream stream);
CUresult capture_refuse_event(uint64_t id);
CUresult capture_wait(CUstream stream, uint64_t id, const struct capture_clock *clock);
void capture_abandon(CUstream stream);

/* graph.c and graph_memory.c */

struct graph_allocation;

struct node {
    CUgraphNodeType type;
    struct work *work;
    struct graph_allocation *allocation;
};

CUgraph graph_new(void);
void graph_delete(CUgraph graph);
CUgraphNode graph_append(CUgraph graph, struct node node);
CUresult graph_exchange_work(CUgraph original, CUgraph recaptured);
CUresult graph_allocation_node(struct node *node, CUDA_MEM_ALLOC_NODE_PARAMS *params);
CUresult graph_free_node(struct node *node, CUdeviceptr address);
CUDA_MEM_ALLOC_NODE_PARAMS graph_allocation_params(const struct graph_allocation *allocation);
CUresult graph_memory_reserve(const struct node *nodes, size_t count);
CUresult graph_memory_launch(const struct node *nodes, size_t count, bool frees_first,
                             struct work **completion);
CUresult graph_memory_free(struct region *region, CUstream stream);

/* pool.c, physical.c, array.c and module.c */

void pool_free_now(struct region *region);
void pools_release_excess(void);
void pools_yield(int place);
void physical_collect(void);
void arrays_end(CUcontext context);
void modules_end(CUcontext context);

/* cubin.c and known_kernels.c */

struct variable {
    size_t bytes;
    void *initial;
    CUdeviceptr address; /* 0 until it is first asked for */
    struct variable *next;
    char name[];
};

/* The caller frees each variable, and its `initial`. */
struct variable *variables_in_cubin(const char *image);

/* NULL for a kernel that computes nothing. */
struct work *known_kernel(const char *name, void **arguments);

/* copy.c: the synchronous calls, for either kind of default stream. */

enum copy_sides {
    ANY_SIDES = 0,
    TO_DEVICE = 1,
    FROM_DEVICE = 2,
};

CUresult copy_synchronously(CUdeviceptr to, CUdeviceptr from, size_t bytes, unsigned sides,
                            CUstream stream);

#endif
