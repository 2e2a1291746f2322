#include "base/captures.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/numbers.h"

#include <string.h>

/* The oldest comes first. Those that find no room are taken to be on every device and thread. */
static struct entry {
    struct gs_capture capture;
    uint64_t thread;
} entries[64];
static atomic_size_t listed, unlisted;

/* Each side makes its own mark and then reads the other's, so they cannot both go ahead. */
static atomic_int holds;

/* A pthread_t would be given to another thread once this one has ended. */
static uint64_t this_thread(void)
{
    static _Atomic uint64_t threads;
    static __thread uint64_t serial;
    if (!serial)
        serial = ++threads;
    return serial;
}

void gs_capture_opens(const struct gs_capture *capture)
{
    gs_lock(GS_LOCK_CAPTURES);
    if (listed < GS_COUNT(entries))
        entries[listed++] = (struct entry){*capture, this_thread()};
    else
        unlisted++;
    gs_unlock(GS_LOCK_CAPTURES);
    GS_WAIT_WHILE(holds, GS_WAIT_TO_CAPTURE_MS);
}

static void remove_at(size_t index)
{
    memmove(&entries[index], &entries[index + 1], (--listed - index) * sizeof *entries);
}

/* A stream that is capturing is listed twice while a second begin is being refused. */
void gs_capture_closed(const struct gs_capture *capture)
{
    gs_lock(GS_LOCK_CAPTURES);
    size_t end = listed;
    while (end && (entries[end - 1].capture.stream != capture->stream ||
                   entries[end - 1].capture.context != capture->context))
        end--;
    if (end)
        remove_at(end - 1);
    else if (unlisted)
        unlisted--;
    gs_unlock(GS_LOCK_CAPTURES);
}

void gs_captures_end_context(const void *context)
{
    gs_lock(GS_LOCK_CAPTURES);
    for (size_t i = listed; i-- > 0;)
        if (entries[i].capture.context == context)
            remove_at(i);
    gs_unlock(GS_LOCK_CAPTURES);
}

bool gs_any_capture_is_open(void)
{
    return listed || unlisted;
}

/* `thread` is 0 for any. */
static bool is_open(uint64_t devices, uint64_t thread)
{
    gs_lock(GS_LOCK_CAPTURES);
    bool is_found = unlisted && devices;
    for (size_t i = 0; i < listed; i++)
        is_found |=
            entries[i].capture.devices & devices && (!thread || entries[i].thread == thread);
    gs_unlock(GS_LOCK_CAPTURES);
    return is_found;
}

bool gs_thread_is_capturing(int device)
{
    return is_open(GS_DEVICE_BIT(device), this_thread());
}

bool gs_captures_hold(uint64_t devices)
{
    holds++;
    if (!is_open(devices, 0))
        return true;
    holds--;
    return false;
}

void gs_captures_resume(void *unused)
{
    (void)unused;
    holds--;
}
