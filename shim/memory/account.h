/*
 * How much each device has been charged, by this process and its group, and the limit on that.
 *
 * A request first reserves its bytes, so that two threads or processes cannot both fit into the
 * same room, and settles once the driver has answered. The limit and the group count what is
 * reserved as well as what is charged. The history shows only what is charged.
 */
#ifndef GS_MEMORY_ACCOUNT_H
#define GS_MEMORY_ACCOUNT_H

#include "base/numbers.h"
#include "group/holders.h"

#include <stdatomic.h>
#include <stdint.h>

/* In bytes, or GS_UNLIMITED. Under mode=observe it is reported but not enforced. */
uint64_t gs_account_limit(int device);

/* Whether a request on this device can be refused at all. */
bool gs_account_is_limited(int device);

/* It calls CUDA, so hold no lock. An account must be open before it is charged. */
void gs_account_open(int device);
extern atomic_bool gs_account_is_open[GS_MAX_DEVICES];

/* Joins the group that the settings name, on every device. On failure it has told stderr why. */
bool gs_account_join_group(void);

/* False if the limit refuses. `idle` bytes of the charge are a pool's cache, which it overlooks. */
bool gs_account_reserve(int device, uint64_t bytes, uint64_t idle);

/* Ends a reservation and charges what the driver has given, which can pass the limit. */
void gs_account_settle(int device, uint64_t reserved, uint64_t charged);
/* The same under GS_LOCK_MEMORY. If the limit may refuse, and does, the reservation stands. */
bool gs_account_settle_locked(int device, uint64_t reserved, uint64_t charged, bool may_refuse);

void gs_account_refund(int device, uint64_t bytes);

/* Host memory in place of the device's, within `most` for the whole process. */
bool gs_account_reserve_spill(int device, uint64_t bytes, uint64_t most);
void gs_account_refund_spill(int device, uint64_t bytes);

uint64_t gs_account_spilled(void);

/* The peak counts only what the driver has really given. */
void gs_account_confirm_spill(void);
uint64_t gs_account_most_spilled(void);

/* For `gpushim status`, and for other processes that think of waiting for this one. */
void gs_account_mark_active(int device);
void gs_account_mark_waiting(int device, bool begins);

/* A query for the others that hold the device, with this process's own slot left out. */
struct gs_holders_query gs_account_neighbours(int device);

struct gs_usage {
    uint64_t own;
    uint64_t others; /* the rest of the group */
    uint64_t spilled;
};

struct gs_usage gs_account_usage(int device);

/* The same with no system call, so `others` may be out of date or count members that have ended. */
struct gs_usage gs_account_last_usage(int device);

/* How often any device has reached a new peak. */
extern _Atomic uint64_t gs_account_peaks;

/* One step in the history of a device's charge, which is fine of late and coarse further back. */
struct gs_sample {
    uint64_t nanoseconds;
    uint64_t used; /* from then until the next sample */
    uint64_t peak; /* the most in between */
};

/* Gives the oldest sample that has not been taken yet. */
bool gs_account_take_sample(int device, struct gs_sample *sample);

#endif
