/* The `call` records of trace=on. */
#ifndef GS_RECORD_TRACE_H
#define GS_RECORD_TRACE_H

#include "process/call.h"

#include <stdatomic.h>

/* True until the settings have been read, so that one test keeps a call on its fast path. */
extern __attribute__((visibility("hidden"))) atomic_bool gs_may_trace;

/* The time, or 0 if calls are not traced. */
uint64_t gs_trace_clock(void);

static inline uint64_t gs_trace_begin(void)
{
    bool may_trace = atomic_load_explicit(&gs_may_trace, memory_order_relaxed);
    return __builtin_expect(may_trace, 0) ? gs_trace_clock() : 0;
}

/* For a call that began at call->began, and whose real work ended at `ended`. */
void gs_trace_write(const struct gs_call *call, int status, uint64_t ended);

#endif
