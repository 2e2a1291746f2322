/* Idle memory goes from a job with `give_back` to one that waits, whoever's they are. */
#ifndef GS_RESCUE_GIVE_BACK_H
#define GS_RESCUE_GIVE_BACK_H

#include "record/record.h"

/* Starts the donor's thread, if `give_back` is on. Call it once the process has a context. */
void gs_offer_to_give_back(void);

/* Call it at each look of a wait, for each device that would do. It says so once. */
void gs_ask_to_give_back(struct gs_call *call, const struct gs_details *details, int device,
                         bool *has_said);

#endif
