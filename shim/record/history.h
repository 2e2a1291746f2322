/* How this process's use of each device has moved: finely of late, and coarsely further back. */
#ifndef GS_RECORD_HISTORY_H
#define GS_RECORD_HISTORY_H

#include "base/clock.h"
#include "base/text.h"
#include "memory/account.h"

/* A device's last sample. Changes that come in a rush join it, with no lock and no call. */
struct gs_rush {
    _Atomic uint64_t began, ticks, used, peak;
    _Atomic uint64_t timed_use; /* what was used when the clock was last read */
};

extern __attribute__((visibility("hidden"))) struct gs_rush gs_rushes[GS_MAX_DEVICES];

/*
 * Samples gs_changed_devices. Call it as an intercepted call ends, when what a refused request
 * reserved has been refunded.
 */
void gs_history_sample(void);

/* Reading the clock would be a fifth of a small allocation's cost, for a change that no chart
 * shows. */
#define GS_UNTIMED_CHANGE (UINT64_C(256) << 10)

static inline bool gs_rush_takes(struct gs_rush *rush, uint64_t used)
{
    uint64_t ticks = atomic_load_explicit(&rush->ticks, memory_order_relaxed);
    uint64_t change = used - atomic_load_explicit(&rush->timed_use, memory_order_relaxed);
    if (change + GS_UNTIMED_CHANGE <= 2 * GS_UNTIMED_CHANGE)
        return ticks != 0;
    if (gs_ticks() - atomic_load_explicit(&rush->began, memory_order_relaxed) >= ticks)
        return false;
    atomic_store_explicit(&rush->timed_use, used, memory_order_relaxed);
    return true;
}

/* gs_history_sample where that is cheap, for a gs_changed_devices that is not 0. Else false. */
static inline bool gs_history_join_rush(uint64_t devices)
{
    unsigned device = (unsigned)__builtin_ctzll(devices);
    struct gs_rush *rush = &gs_rushes[device];
    uint64_t used = atomic_load_explicit(&gs_used_bytes[device], memory_order_relaxed);
    if (devices & (devices - 1) || !gs_rush_takes(rush, used))
        return false;
    atomic_store_explicit(&rush->used, used, memory_order_relaxed);
    if (used > atomic_load_explicit(&rush->peak, memory_order_relaxed))
        atomic_store_explicit(&rush->peak, used, memory_order_relaxed);
    gs_changed_devices = 0;
    return true;
}

/* Adds `history`, with the samples that no record has had yet. Call it under GS_LOCK_LOG. */
void gs_history_add(struct gs_text *json);

#endif
