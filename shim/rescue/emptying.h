/* Emptying the frameworks' caches, in a way that cannot hang the job or spoil a graph capture. */
#ifndef GS_RESCUE_EMPTYING_H
#define GS_RESCUE_EMPTYING_H

#include "base/call.h"

/*
 * A context of `device` must be current. It may wait a little for another thread's capture to end.
 * Returns NULL, or why it was not done.
 */
const char *gs_empty_caches_safely(int device, bool waits_for_capture);

/* What is said when Python does not answer. */
extern const char gs_python_is_out_of_reach[];

#endif
