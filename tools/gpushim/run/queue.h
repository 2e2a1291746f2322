/*
 * The queue for one device: an empty file that every user can lock. A claim is a lock on one byte,
 * and a waiter locks the byte whose number is the time of its arrival. A newcomer, which does not
 * know yet whether it must wait, locks a second byte too.
 *
 * They are POSIX locks, which last through an exec and end with the process, whatever its children
 * do. Closing the file ends them too.
 */
#ifndef GPUSHIM_QUEUE_H
#define GPUSHIM_QUEUE_H

#include "vendor/uuid.h"

#include <limits.h>
#include <stdint.h>

#define NOBODY (-1)
#define DEEPEST_QUEUE 1000

struct queue {
    int descriptor;
    unsigned level; /* jobs inside a job that has claimed the device queue among themselves */
    uint64_t ticket;
    char path[PATH_MAX];
};

/* Takes a place at the back. False after an error has been printed. */
bool queue_join(struct queue *queue, const struct gs_uuid *uuid, unsigned level, uint64_t ticket);

/* Joins again, with the same ticket, if the file has been deleted. */
bool queue_mend(struct queue *queue);

/* A pid, 0 for a process in another namespace, or NOBODY. */
long queue_holder(const struct queue *queue);
long queue_waiter_ahead(const struct queue *queue);

/* Whether one who is ahead may be gone in a moment. Settle once this one knows that it waits. */
bool queue_has_newcomer_ahead(const struct queue *queue);
void queue_settle(const struct queue *queue);

bool queue_claim(const struct queue *queue);
void queue_unclaim(const struct queue *queue);

/* Gives up the place. A claim is kept, on a descriptor that the job inherits. */
void queue_leave(const struct queue *queue, bool has_claim);

#endif
