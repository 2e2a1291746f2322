/* The locks on a log file, which the kernel releases however their holder ends. */
#ifndef GS_LOGFORMAT_CLAIM_H
#define GS_LOGFORMAT_CLAIM_H

#include <stdbool.h>

/* Waits a bounded time for the turn to write. True also where the file system has no locks. */
bool gs_claim_turn(int descriptor);
void gs_claim_end_turn(int descriptor);

/* Marks the file as a live process's until this one ends. It takes a descriptor open for reading.
 */
void gs_claim_for_life(int descriptor);

enum gs_owner {
    GS_OWNER_LIVES,
    GS_OWNER_ENDED,
    GS_OWNER_UNKNOWN
};

enum gs_owner gs_claim_owner(int descriptor);

#endif
