/* Early warnings of libraries that are known not to work here. They call CUDA, so hold no lock. */
#ifndef GS_RECORD_MISMATCH_H
#define GS_RECORD_MISMATCH_H

#include "base/call.h"

/* Checks the libraries in use against the card. Call it at a library's first use, and after cuInit.
 */
void gs_warn_of_mismatches(struct gs_call *call);

/* A runtime gives up on an old driver with no failing call, just after asking for its version. */
void gs_warn_of_old_driver(struct gs_call *call, int driver_version);

#endif
