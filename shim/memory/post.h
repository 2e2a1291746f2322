/*
 * This process's post on the board, and the promises that bind it.
 *
 * A process arrives on a device with its first context there. It is bound by the promises that
 * other jobs had by then, and by no later one. So one look at the board shows whether it ever has
 * to look again, and a job with no such neighbour pays nothing for each allocation.
 */
#ifndef GS_MEMORY_POST_H
#define GS_MEMORY_POST_H

#include "group/board.h"
#include "group/promises.h"

/* Until a card is posted, or if no file can be had, it is only in memory. */
extern struct gs_post *_Atomic gs_own_post;

/* Call it under GS_LOCK_MEMORY, when the device's account is opened. The rest need that done. */
struct gs_post_card *gs_post_card(int device, struct gs_uuid uuid);

bool gs_post_is_public(void);

/* Whether an earlier promise may still be alive there. */
extern atomic_bool gs_is_bound_by_promises[GS_MAX_DEVICES];

/* The promises that bind this process, or would if it arrived now. */
struct gs_promises_query gs_promises_to_others(int device);

/* It must leave their sum of the device's free memory. */
struct gs_promises gs_promises_on(int device);

/* Call it in a turn at the board. A promise of 0 withdraws it. */
void gs_post_promise(int device, uint64_t bytes);

void gs_post_arrival(int device);

#endif
