/*
 * All that gpushim knows of particular frameworks is in this folder, behind these questions: is one
 * the caller; is this its last try; what could its cache supply; empty it. The rest of the library
 * goes by the traits in a framework's row, and never by its name.
 *
 * docs/internals/architecture.md says how to add one.
 */
#ifndef GS_FRAMEWORKS_FRAMEWORKS_H
#define GS_FRAMEWORKS_FRAMEWORKS_H

#include "base/figures.h"
#include "base/text.h"

#include <stdatomic.h>

/* An allocation that the limit or the card has refused. */
struct gs_refusal {
    uint64_t bytes;
    bool is_stream_ordered;
    bool exceeds_room; /* no trim of a pool could serve it */
};

/*
 * Frameworks fail allocations on purpose, and then free their caches or ask for less. Only the
 * failure that a caller will not get over by itself is printed, waited out or spilled.
 */
struct gs_verdict {
    bool is_last;
    bool may_be_last; /* that cannot be known of this caller */
    bool may_retry;   /* the caller may have something else to try, even after that */
    bool is_routine;  /* a step of a pool's back-off, which healthy jobs take */
};

struct gs_known_stack;
struct gs_cache_figures;

/* A pool's query of a device's memory, from which it will size itself. */
struct gs_pool_query {
    const struct gs_memory *memory;
    uint64_t spill;       /* what it may have on the host */
    bool may_wait;        /* for memory that other processes hold */
    uint64_t free, total; /* the answer, which starts as any program's would be */

    /* For the framework's row to set. */
    bool is_told_of_more;    /* than it can have now, so it must be kept from taking everything */
    uint64_t usual_request;  /* its first region if it were told of no more */
    uint64_t greedy_request; /* the size of a first region that would starve its libraries, or 0 */
};

struct gs_framework {
    const char *name;
    const char *distributions[3]; /* its names on PyPI, by which its release is found */

    /* How often it asks for one size before it gives up, the first time included; 0 for never. */
    unsigned tries;
    /* For one whose last try cannot be known by counting. `count` includes this refusal. */
    struct gs_verdict (*judge)(const struct gs_refusal *refusal, unsigned count,
                               const struct gs_known_stack *stack);

    /* Its cache of freed blocks, if it has one, which is reached through Python. */
    struct gs_cache {
        const char *module;
        const char *empty[2]; /* methods; each is called on the result of the one before */
        const char *supply;   /* code that sets `supply`, from `module`, `device` and `room` */
        const char *idle;     /* code that sets `idle`, the bytes that it holds and does not use */
        bool is_locked_in_allocator; /* whose driver calls must then never wait for Python */
        bool (*read)(int device, struct gs_cache_figures *figures); /* see gs_read_cache_figures */
        /* A request above `small_request` takes at least `least_segment` from the driver. */
        uint64_t small_request, least_segment;
    } cache;

    /*
     * Its pool, if it takes much of the card for one. It then chooses its convolutions' methods
     * among those that fit, and stores their sizes.
     */
    struct gs_framework_pool {
        void (*answer)(struct gs_pool_query *query); /* corrects the figures that it is told */
        bool (*is_bypassed)(void);          /* the user has chosen an allocator with no pool */
        bool (*can_grow)(void);             /* once it was taken in one piece */
        uint64_t (*largest_fft_area)(void); /* NULL if it has no cap */
    } pool;

    /* It asks for the size of every method, and goes on to the next when a workspace is refused. */
    bool tries_methods_in_turn;
};

static inline bool gs_has_pool(const struct gs_framework *framework)
{
    return framework && framework->pool.answer;
}

/*
 * The framework with a cache or a pool that made the call in progress, or NULL. A library that it
 * has called, such as a custom operator, has habits of its own and does not count.
 */
const struct gs_framework *gs_calling_framework(void);

/* The same, but an unknown caller is taken for a framework with a pool, where one is loaded. */
const struct gs_framework *gs_presumed_framework(void);

/* The one whose allocator is at work, or else the first that is loaded, or NULL. */
const struct gs_framework *gs_likely_framework(void);

/* The framework with a pool, if any is loaded. It is cheaper than a look at the stack. */
const struct gs_framework *gs_loaded_pool_framework(void);

/* The framework whose allocator is making the call in progress, or NULL. */
const struct gs_framework *gs_allocating_framework(void);

/* If so, asking for the interpreter's lock could deadlock with a thread that reads its figures. */
bool gs_is_under_allocator_lock(void);

/* Whether the call comes from inside a library that may be holding a lock of its own. */
bool gs_caller_may_hold_locks(void);

/* Call it once for each of the program's refusals. */
struct gs_verdict gs_judge_refusal(const struct gs_refusal *refusal);

/* Tell it of what else this thread does, since a caller's last try is known by the order of events.
 */
void gs_note_allocation(void);
void gs_note_spilled_free(void);

/* The same for cuMemGetInfo. True if it shows that the caller has given up on its last refusal. */
bool gs_note_memory_query(void);
void gs_note_told_free(uint64_t bytes);

/* False for a communication library, whose buffers must be on the device. */
bool gs_caller_may_spill(bool is_inside_library);

/* Whether a library on the stack makes this driver call fail on purpose. */
bool gs_caller_expects_failure(const char *function, int status);

/* "TensorFlow 2.10.1", or only the name if its release cannot be found. */
void gs_describe_framework(struct gs_text *text, const struct gs_framework *framework);

/* pools.c has the overview of what follows. */

/* Corrects the answer, and returns the framework, if the caller is one with a pool. */
const struct gs_framework *gs_answer_pool(struct gs_pool_query *query);

/* The calling framework if it has a pool, which is then known to use the device; or NULL. */
const struct gs_framework *gs_note_pool_caller(int device);

/* Whether a framework with a pool has asked about this device. */
bool gs_has_pool_on(int device);
bool gs_first_region_was_held_back(int device);

/* Until it is set, no request is held back. */
extern atomic_bool gs_requests_are_judged;

enum gs_pool_answer {
    GS_GRANT,
    GS_HOLD_BACK,   /* refuse it, so that the pool asks for less */
    GS_PREFER_HOST, /* it is the pool's real need: spill it, or else grant it */
};

/* For any caller that is no pool, it is GS_GRANT. */
enum gs_pool_answer gs_judge_request(const struct gs_memory *memory, uint64_t bytes);

/* Tell it of a workspace's size that this thread's caller has been given, and may now ask for. */
void gs_note_workspace_size(uint64_t bytes);

bool gs_any_cache_is_loaded(void);

/*
 * The most that one request could get from the room and a framework's cache, or with NULL from any
 * that is loaded. It changes nothing, and is GS_UNLIMITED if a framework does not answer.
 */
uint64_t gs_cache_supply(const struct gs_framework *framework, int device, uint64_t room);

enum gs_cache_state {
    GS_NO_CACHE,     /* Python has imported no framework that has one */
    GS_OUT_OF_REACH, /* Python did not answer in time */
    GS_CACHE_FOUND
};

/* What the caches hold on a device and do not use. It is GS_UNLIMITED if one does not say. */
enum gs_cache_state gs_look_at_caches(int device, uint64_t *idle);

/* False if that was not done, as when a graph capture is open on one of `devices`. */
bool gs_empty_caches(uint64_t devices);

/*
 * This thread's search for a convolution engine, for a framework that tries them in turn. When a
 * workspace is refused it plans the next engine, and at last those of cuDNN's fallback list. So
 * that refusal ends no job, and it is the moment at which slices begin to help.
 */
void gs_note_engine_list(bool is_fallback);
bool gs_engine_search_is_short(void);

/* Call it when a convolution has run. True if that ends a search that was short of memory. */
bool gs_end_engine_search(void);

#endif
