/*
 * A claim of `gpushim run --gpus` lasts while any process of the job lives. They inherit its locks
 * on descriptors, but a launcher may close those for its children, as Python does. So the locks are
 * also listed in a variable, and each program that starts with the library takes them again.
 *
 * A line of the variable is "BYTE PATH", for a shared lock on that byte. A BYTE of "post" is the
 * claim's post on the board, where each process locks a byte that gives its pid. It comes
 * ahead of its claim's locks.
 */
#ifndef GS_GROUP_CLAIMS_H
#define GS_GROUP_CLAIMS_H

#include "settings/sources.h"

#define GS_CLAIM_LOCKS GS_OUTER_PREFIX "LOCKS"
#define GS_PID_SHIFT 24

#endif
