/*
 * A job's ticket is its post on the board: first as a waiter, and then as a claim. The queue's
 * order and its claims rest on locks (queue.h). Tickets only say who is who, and whether a waiter
 * is awake.
 */
#ifndef GPUSHIM_RUN_TICKET_H
#define GPUSHIM_RUN_TICKET_H

#include "group/board.h"

/* A waiter shows this often that it is awake. The signal for that also ends any sleep. */
#define BEAT_MS 2000

/* Posts it, and may make its arrival later to keep that unique. It lasts until the exec. */
struct gs_post *ticket_take(const struct gs_post *first);

/* Posts it again if it has been deleted, and returns it. */
struct gs_post *ticket_mend(void);

/* Turns it into a claim on the cards of `chosen`, which the job inherits. */
void ticket_claim(uint64_t chosen, struct gs_text *locks);

/* `pid` is 0 if it is not known here. Not awake is stopped, or frozen in its container. */
bool waiter_is_awake(uint64_t arrival, long pid);

/* A live process of the claim's job. It puts that one's name in `program`. */
long claim_holder(const struct gs_posting *claim, char program[static 32]);

/* Moves a descriptor to where the job inherits it, out of the way of its own files. */
int hand_down(int descriptor);

#endif
