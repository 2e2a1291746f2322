/* How this process's use of each device has moved: finely of late, and more coarsely further back.
 */
#ifndef GS_RECORD_HISTORY_H
#define GS_RECORD_HISTORY_H

#include "budget/account.h"
#include "process/text.h"

/*
 * Samples gs_changed_devices. Call it as an intercepted call ends, when what a refused request
 * reserved has been refunded.
 */
void gs_history_sample(void);

/* Adds `history`, with the samples that no record has had yet. Call it under GS_LOCK_LOG. */
void gs_history_add(struct gs_text *json);

#endif
