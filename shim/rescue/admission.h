/* Waiting at the start, for a device that is not busy and has what the job needs. */
#ifndef GS_RESCUE_ADMISSION_H
#define GS_RESCUE_ADMISSION_H

#include "base/call.h"

/* Calls `create`, which makes or retains a context on `device`. Returns the caller's status. */
int gs_admit(struct gs_call *call, int device, int (*create)(const void *), const void *request);

/* Counts the contexts from cuCtxCreate, which the driver does not list. */
void gs_count_created_contexts(int change);

#endif
