/* The graph captures that are open in this process. Waiting for a context would spoil them. */
#ifndef GS_PROCESS_CAPTURES_H
#define GS_PROCESS_CAPTURES_H

#include <stdbool.h>

/* Before the driver is asked to begin one, and after one has ended or failed to begin. */
void gs_capture_opens(void);
void gs_capture_closed(void);

bool gs_any_capture_is_open(void);

/* Holds new captures back, for a bounded time. False if one is open already. */
bool gs_captures_hold(void);
void gs_captures_resume(void);

#endif
