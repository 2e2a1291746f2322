/* How this process's use of each device has moved: finely of late, and coarsely further back. */
#ifndef GS_RECORD_HISTORY_H
#define GS_RECORD_HISTORY_H

#include "budget/account.h"
#include "process/clock.h"
#include "process/text.h"

/* A device's last sample. Changes that come in a rush join it, with no lock and no call. */
struct gs_rush {
    _Atomic uint64_t began, ticks, used, peak;
};

extern __attribute__((visibility("hidden"))) struct gs_rush gs_rushes[GS_MAX_DEVICES];

/*
 * Samples gs_changed_devices. Call it as an intercepted call ends, when what a refused request
 * reserved has been refunded.
 */
void gs_history_sample(void);

/* The same where that is cheap, for a gs_changed_devices that is not 0. Else false. */
static inline bool gs_history_join_rush(uint64_t devices)
{
    unsigned device = (unsigned)__builtin_ctzll(devices);
    struct gs_rush *rush = &gs_rushes[device];
    if (devices & (devices - 1) ||
        gs_ticks() - atomic_load_explicit(&rush->began, memory_order_relaxed) >=
            atomic_load_explicit(&rush->ticks, memory_order_relaxed))
        return false;
    uint64_t used = atomic_load_explicit(&gs_used_bytes[device], memory_order_relaxed);
    atomic_store_explicit(&rush->used, used, memory_order_relaxed);
    if (used > atomic_load_explicit(&rush->peak, memory_order_relaxed))
        atomic_store_explicit(&rush->peak, used, memory_order_relaxed);
    gs_changed_devices = 0;
    return true;
}

/* Adds `history`, with the samples that no record has had yet. Call it under GS_LOCK_LOG. */
void gs_history_add(struct gs_text *json);

#endif
