/*
 * Frees that their streams have not reached yet. Their memory is still taken, and another stream
 * cannot reuse it. So after each asynchronous free under a limit, an event is recorded on its
 * stream, and a query of that event tells when the stream has caught up.
 */
#ifndef GS_MEMORY_PENDING_H
#define GS_MEMORY_PENDING_H

#include <stdbool.h>
#include <stdint.h>

#define GS_EVERY_DEVICE (-1)

/* After a cuMemFreeAsync that was not captured. Streams are explicit: see gs_explicit_stream. */
void gs_pending_note(void *stream);

/* Refunds `bytes` once the frees that are pending now have run. It makes no CUDA call. */
void gs_pending_refund_later(int device, uint64_t bytes);
uint64_t gs_pending_refunds(int device);

/* Makes the refunds that have come due. `device` may be GS_EVERY_DEVICE. */
void gs_pending_poll(int device);

bool gs_pending_on_other_streams(int device, void *stream);

/* For a bounded time: a stream may be held up by work that waits for this very thread. */
void gs_pending_wait(int device);

/* Around a call that may end a context, and its events with it. `ended` is NULL if none did. */
void gs_pending_pause(void);
void gs_pending_resume(const void *ended);

#endif
