/* Device memory that a library owns, and a kernel's view of the memory that it is given. */
#ifndef GPUSIM_CLIENT_MEMORY_H
#define GPUSIM_CLIENT_MEMORY_H

#include "driver.h"

struct client_range {
    void *address;
    size_t bytes;
};

/* A request for no bytes succeeds and leaves the range empty, as does a failure. */
CUresult client_allocate(struct client_range *range, size_t bytes);

void client_free(struct client_range *range);

/* Whether a range is still there. Its address may be another's once its context has ended. */
bool client_still_owns(struct client_range range, const struct client_context *owner);

/* The host's view of a range. It is a violation if a GPU could not reach all of it. */
char *client_view(struct client_range range, const char *what);

bool client_overlap(struct client_range a, struct client_range b);
bool client_is_aligned(const void *address, size_t alignment);

/* Leaves bytes that read as NaN in every floating-point type. */
void client_scribble(void *view, size_t bytes);

/* Queues `run` on a copy of `work`. */
CUresult client_enqueue(CUstream stream, int (*run)(void *), const void *work, size_t bytes);

#define CLIENT_MAX_OPERANDS 12

/*
 * Queues a kernel that computes nothing, and traces it as a launch. When it runs, each operand
 * that has any bytes must lie within one live allocation. `name` must last as long as the process.
 */
CUresult client_launch_idle(CUstream stream, const char *name, const struct client_range *operands,
                            size_t count);

/* Zeroed host memory for a kernel, which has no way to fail: it aborts if there is none. */
void *client_scratch(size_t bytes);

#endif
