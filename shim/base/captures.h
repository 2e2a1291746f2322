/* The graph captures that are open in this process. Waiting for a context would invalidate them. */
#ifndef GS_BASE_CAPTURES_H
#define GS_BASE_CAPTURES_H

#include <stdbool.h>

/* Before the driver is asked to begin one, and after one has ended or failed to begin. */
void gs_capture_opens(const void *context);
void gs_capture_closed(const void *context);

/* A context's captures end with it. */
void gs_captures_end_context(const void *context);

bool gs_any_capture_is_open(void);

/* Holds new captures back, for a bounded time. False if one is open already. */
bool gs_captures_hold(void);
void gs_captures_resume(void);

#endif
