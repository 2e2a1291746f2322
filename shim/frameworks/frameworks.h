/*
 * All that gpushim knows of particular frameworks is in this folder, behind these questions: is one
 * the caller; is this its last try; what could its cache supply; empty it. The rest of the library
 * goes by the traits in a framework's row, and never by its name.
 *
 * docs/architecture.md says how to add one.
 */
#ifndef GS_FRAMEWORKS_FRAMEWORKS_H
#define GS_FRAMEWORKS_FRAMEWORKS_H

#include "base/figures.h"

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
    bool may_retry; /* the caller may have something else to try, even after that */
};

struct gs_known_stack;

struct gs_framework {
    /* How often it asks for one size before it gives up, the first time included; 0 for never. */
    unsigned tries;
    /* For one whose last try cannot be known by counting. `count` includes this refusal. */
    struct gs_verdict (*judge)(const struct gs_refusal *refusal, unsigned count,
                               const struct gs_known_stack *stack);

    /* Its cache of freed blocks, if it has one, which is reached through Python. */
    struct gs_cache {
        const char *module;
        const char *empty[2]; /* methods; each is called on the result of the one before */
        const char
            *supply; /* optional code that sets `supply`, from `module`, `device` and `room` */
        /* A request above `small_request` takes at least `least_segment` from the driver. */
        uint64_t small_request, least_segment;
    } cache;

    /*
     * Its pool, if it takes much of the card for one. It then chooses its convolutions' methods
     * among those that fit, and stores their sizes.
     */
    struct gs_framework_pool {
        uint64_t (*reserve)(const struct gs_memory *memory); /* what it would not leave by itself */
        uint64_t (*largest_fft_area)(void);                  /* NULL if it has no cap */
        bool cannot_grow;                                    /* once it was taken in one piece */
    } pool;

    /* It asks for the size of every method, and goes on to the next when a workspace is refused. */
    bool tries_methods_in_turn;
};

static inline bool gs_has_pool(const struct gs_framework *framework)
{
    return framework && framework->pool.reserve;
}

/*
 * The framework with a cache or a pool that made the call in progress, or NULL. A library that it
 * has called, such as a custom operator, has habits of its own and does not count.
 */
const struct gs_framework *gs_calling_framework(void);

/* The same, but an unknown caller is taken for a framework with a pool, where one is loaded. */
const struct gs_framework *gs_presumed_framework(void);

/* That framework, if any is loaded. It is cheaper than a look at the stack. */
const struct gs_framework *gs_loaded_pool_framework(void);

/* Call it once for each of the program's refusals. */
struct gs_verdict gs_judge_refusal(const struct gs_refusal *refusal);

/* Tell it of what else this thread does, since a caller's last try is known by the order of events.
 */
void gs_note_allocation(void);
void gs_note_spilled_free(void);

/* The same for cuMemGetInfo. True if it shows that the caller has given up on its last refusal. */
bool gs_note_memory_query(void);

/* False for a communication library, whose buffers must be on the device. */
bool gs_caller_may_spill(bool is_inside_library);

/* Whether a library on the stack makes this driver call fail on purpose. */
bool gs_caller_expects_failure(const char *function, int status);

/* What `reserve = auto` hides from this caller. It reads every field but `reserve`. */
uint64_t gs_frameworks_reserve(const struct gs_memory *memory);

bool gs_any_cache_is_loaded(void);

/*
 * The most that one request could get from the room and a framework's cache, or with NULL from any
 * that is loaded. It changes nothing, and is GS_UNLIMITED if a framework does not answer.
 */
uint64_t gs_cache_supply(const struct gs_framework *framework, int device, uint64_t room);

/* It imports nothing, and is false if no framework was there to ask. */
bool gs_empty_caches(void);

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
