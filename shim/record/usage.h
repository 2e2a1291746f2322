/* How much of a framework's memory was live, over time. Its cache hides that from the driver. */
#ifndef GS_RECORD_USAGE_H
#define GS_RECORD_USAGE_H

#include "base/text.h"

/* The driver's wrappers count it down, and call gs_usage_tick when it is below 0. */
extern __attribute__((visibility("hidden"))) __thread int gs_calls_until_tick;
void gs_usage_tick(void);

/* Call it after a wait for a stream, which is where a loop has least alive. */
void gs_usage_note_wait(void);

/* From then on the ticks and the waits ask Python's main thread for looks. */
void gs_usage_start(void);

/* Samples each device in use. Hold the interpreter's lock. */
void gs_usage_look(void);

/* Adds `usage`, with every sample, if there are any. It makes no CUDA call. */
void gs_usage_add(struct gs_text *json);

/* The most that was seen on a device outside the frameworks' allocators. */
uint64_t gs_usage_most_outside(int device);

#endif
