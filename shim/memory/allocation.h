/*
 * The one path of an allocation, on every route: reserve, call the driver, and then enter the block
 * or give the reservation back. No lock is held across the driver's call.
 *
 * A hook describes its request in a gs_allocation, and supplies only the real call.
 */
#ifndef GS_MEMORY_ALLOCATION_H
#define GS_MEMORY_ALLOCATION_H

#include "base/call.h"
#include "memory/blocks.h"

/* What a failure means for the job. */
enum gs_outlook {
    GS_MAY_BE_FATAL,
    GS_MAY_BE_SURVIVED, /* the caller has something else to try, so stderr does not hear of it yet
                         */
    GS_IS_A_PROBE,      /* the caller was only asking whether such memory exists */
};

struct gs_allocation {
    /* Its route and size. Unless the route ends with a context, also its device and its pool. */
    struct gs_block block;
    bool has_device; /* else it takes no device memory, and is only passed on */

    /* Makes the real call. It sets block.handle, and block.bytes if only the driver knows them. */
    int (*call_driver)(struct gs_allocation *allocation);
    void *arguments;

    /* Optional. After a lack of memory, gives the status that the driver would have put first. */
    int (*find_other_error)(struct gs_allocation *allocation);

    /* A bad call must get the driver's answer and not the limit's, so the driver is asked first. */
    bool looks_wrong;

    bool is_managed;
    bool can_spill;
    /* It would have fitted, and was refused only so that it would spill. If it does not, it gets */
    bool prefers_host;   /* the card's memory after all; */
    bool spares_reserve; /* the same, but only at its caller's last try */
    bool is_last_try;
    int handle_types;     /* that a spilled cuMemCreate should keep */
    void *stream;         /* of a stream-ordered request */
    uint64_t pool_in_use; /* beyond what the driver reports */

    bool was_undone; /* the driver gave a block that was taken back: clear the caller's pointer */
    bool lacked_host_memory; /* to enter it in the table */
    enum gs_refuser refused_by;
    enum gs_outlook outlook;
};

/* Returns the status for the caller. It may be called again after a failure. */
int gs_allocate(struct gs_allocation *allocation);

/* The `call_driver` of cuMemAlloc, whose `arguments` is the caller's pointer. */
int gs_call_cuMemAlloc(struct gs_allocation *allocation);

/* A request for device memory of the shim's own, which is charged like the program's. */
#define GS_OWN_ALLOCATION(size)                                                                    \
    ((struct gs_allocation){{.bytes = (size)},                                                     \
                            .call_driver = gs_call_cuMemAlloc,                                     \
                            .arguments = &(CUdeviceptr){0},                                        \
                            .can_spill = true})

/*
 * Frees such a block. It does nothing for an empty block, or if its context has ended, since the
 * address may then be another's. A green context's memory outlives it, and is freed.
 */
void gs_own_free(struct gs_block *own);

/* For a call that is about to return CUDA_ERROR_OUT_OF_MEMORY, on the route of cuMemAlloc. */
int gs_find_capture_error(struct gs_allocation *allocation);

#endif
