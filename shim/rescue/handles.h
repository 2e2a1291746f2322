#ifndef GS_RESCUE_HANDLES_H
#define GS_RESCUE_HANDLES_H

#include "base/call.h"

/* Makes the real call that creates a library's handle, and once more after a reclaim. */
int gs_create_handle(struct gs_call *call, void *handle);

#endif
