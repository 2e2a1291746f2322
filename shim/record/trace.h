/* The `call` records of trace=on. */
#ifndef GS_RECORD_TRACE_H
#define GS_RECORD_TRACE_H

#include "base/call.h"

#include <stdatomic.h>

/* True until the settings have been read, so that one test keeps a call on its fast path. */
extern __attribute__((visibility("hidden"))) atomic_bool gs_may_trace;

/* It reads the settings, and brings gs_may_trace up to date. */
bool gs_trace_is_on(void);

/* For a call that began at call->began, and whose real work ended at `ended`. */
void gs_trace_write(const struct gs_call *call, int status, uint64_t ended);

#endif
