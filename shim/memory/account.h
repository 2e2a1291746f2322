/* How much each device has been charged, by this process and its group, and the limit on that. */
#ifndef GS_MEMORY_ACCOUNT_H
#define GS_MEMORY_ACCOUNT_H

#include "base/numbers.h"
#include "vendor/uuid.h"

#include <stdatomic.h>
#include <stdint.h>

/* For the log's history: each device's charge, and a bit for each that this thread has changed. */
extern __attribute__((visibility("hidden"))) _Atomic uint64_t gs_used_bytes[GS_MAX_DEVICES];
extern __thread uint64_t gs_changed_devices;

/* In bytes, or GS_UNLIMITED. Under mode=observe it is reported but not enforced. */
uint64_t gs_account_limit(int device);

/* Whether a request on this device can be refused at all. */
bool gs_account_is_limited(int device);

/* First use calls CUDA, so this comes before any use under a lock. */
void gs_account_open(int device);
bool gs_account_is_open(int device);

/* Joins the group that the settings name, on every device. On failure it has told stderr why. */
bool gs_account_join_group(void);

/*
 * Makes room for `bytes`, of which `cached` may be charged already, unless what is then in use
 * would pass the limit. It charges the difference. Call it before the driver is asked.
 */
bool gs_account_reserve(int device, uint64_t bytes, uint64_t cached);

/* For memory that the driver has taken already. It can pass the limit. */
void gs_account_charge(int device, uint64_t bytes);

void gs_account_refund(int device, uint64_t bytes);

/* Host memory in place of the device's, within `spill` for the whole process. */
bool gs_account_reserve_spill(int device, uint64_t bytes);
void gs_account_refund_spill(int device, uint64_t bytes);

/* The peak counts only what the driver has really given. */
void gs_account_confirm_spill(void);
uint64_t gs_account_most_spilled(void);

/* For `gpushim status`, and for other processes that think of waiting for this one. */
void gs_account_mark_active(int device);
void gs_account_mark_waiting(int device, bool begins);

/* This process's slot in its roster, or -1. */
int gs_account_slot(int device);

struct gs_usage {
    uint64_t own;
    uint64_t others; /* the rest of the group */
    uint64_t spilled;
};

struct gs_usage gs_account_usage(int device);

/* What the limit leaves. It makes no system call, so the group's part may be out of date. */
uint64_t gs_account_last_room(int device);

/* What the group holds on a device that this process has no ordinal for. */
uint64_t gs_account_group_usage(const struct gs_uuid *uuid);

#endif
