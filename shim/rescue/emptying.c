/*
 * A framework empties its cache on every device, and each free waits for the work that is queued
 * there, under the allocator's lock. If that work is a collective that waits for the very call that
 * has failed, the free never returns, and the job hangs where it would have raised an error.
 *
 * So the devices are drained first, by a thread that holds no lock and can be left behind.
 */
#include "rescue/emptying.h"

#include "base/captures.h"
#include "base/clock.h"
#include "base/lock.h"
#include "frameworks/frameworks.h"
#include "memory/account.h"
#include "vendor/driver.h"

const char gs_python_is_out_of_reach[] =
    "Python did not answer in time: a thread was keeping the interpreter's lock, or one that the "
    "framework needs";

/* There is one drain at a time. `is_running` belongs to its thread until that ends. */
static struct {
    atomic_bool is_running;
    atomic_bool is_abandoned; /* so a capture may have begun on the devices that are left */
    atomic_int status;
    size_t count;
    void *contexts[GS_MAX_DEVICES];
} drain;

static void *synchronize_all(void *unused)
{
    int status = CUDA_SUCCESS;
    gs_relax_capture_mode();
    for (size_t i = 0; i < drain.count && status == CUDA_SUCCESS && !drain.is_abandoned; i++) {
        status = gs_real_cuCtxSetCurrent(GS_DRIVER, drain.contexts[i]);
        if (status == CUDA_SUCCESS)
            status = gs_real_cuCtxSynchronize(GS_DRIVER);
    }
    drain.status = status;
    drain.is_running = false;
    return unused;
}

enum outcome {
    DRAINED,
    STILL_BUSY,
    HAS_FAILED
};

static enum outcome drain_devices(int own_device, uint64_t devices)
{
    if (atomic_exchange(&drain.is_running, true))
        return STILL_BUSY;
    drain.count = 0;
    drain.is_abandoned = false;
    for (int device = 0; device < GS_MAX_DEVICES; device++) {
        void *context = !(devices & GS_DEVICE_BIT(device)) ? NULL
                        : device == own_device             ? gs_current_context()
                                                           : gs_active_primary(device);
        if (context)
            drain.contexts[drain.count++] = context;
    }
    if (!gs_start_thread(synchronize_all, NULL)) {
        drain.is_running = false;
        return HAS_FAILED;
    }
    GS_WAIT_WHILE(drain.is_running, GS_WAIT_FOR_DEVICES_MS);
    drain.is_abandoned = drain.is_running;
    return drain.is_abandoned ? STILL_BUSY : drain.status == CUDA_SUCCESS ? DRAINED : HAS_FAILED;
}

/* A framework has a cache only where the process holds memory. */
static uint64_t devices_with_memory(void)
{
    uint64_t devices = 0;
    for (int device = 0; device < GS_MAX_DEVICES; device++) {
        struct gs_usage usage =
            gs_account_is_open[device] ? gs_account_last_usage(device) : (struct gs_usage){0};
        if (usage.own || usage.spilled)
            devices |= GS_DEVICE_BIT(device);
    }
    return devices;
}

static bool hold_captures(uint64_t devices, bool waits)
{
    for (int device = 0; device < GS_MAX_DEVICES; device++)
        waits &= !(devices & GS_DEVICE_BIT(device) && gs_thread_is_capturing(device));
    bool is_held = false;
    GS_WAIT_WHILE(!(is_held = gs_captures_hold(devices)), waits ? GS_WAIT_FOR_CAPTURE_END_MS : 0);
    return is_held;
}

const char *gs_empty_caches_safely(int device, bool waits_for_capture)
{
    uint64_t devices = devices_with_memory() | GS_DEVICE_BIT(device);
    if (!hold_captures(devices, waits_for_capture))
        return "a graph capture is open, which emptying the cache would spoil";
    enum outcome outcome = GS_GUARDED(gs_captures_resume, NULL, drain_devices(device, devices));
    bool is_emptied =
        outcome == DRAINED && GS_GUARDED(gs_captures_resume, NULL, gs_empty_caches(devices));
    gs_captures_resume(NULL);
    if (outcome == STILL_BUSY)
        return "the work on the device did not end in time, as with a collective in flight";
    if (outcome == HAS_FAILED)
        return "the device could not be waited for";
    return is_emptied ? NULL : "the framework did not empty its cache, or not in time";
}
