/*
 * The graph captures that are open in this process. Waiting for a context would invalidate those in
 * it, and so would emptying a framework's cache on their device.
 */
#ifndef GS_BASE_CAPTURES_H
#define GS_BASE_CAPTURES_H

#include <stdbool.h>
#include <stdint.h>

#define GS_DEVICE_BIT(device) (UINT64_C(1) << (device))
#define GS_ALL_DEVICES UINT64_MAX

/* The stream that began a capture. */
struct gs_capture {
    uintptr_t stream; /* see gs_stream_identity */
    const void *context;
    uint64_t devices; /* the bit of its device, or all of them if that is unknown */
};

/* Before the driver is asked to begin one, and after one has ended or failed to begin. */
void gs_capture_opens(const struct gs_capture *capture);
void gs_capture_closed(const struct gs_capture *capture);

/* A context's captures end with it. */
void gs_captures_end_context(const void *context);

bool gs_any_capture_is_open(void);

/* Whether this thread has begun a capture on the device. */
bool gs_thread_is_capturing(int device);

/* Holds new captures back, for a bounded time. False if one is open already on these devices. */
bool gs_captures_hold(uint64_t devices);
void gs_captures_resume(void *unused);

#endif
