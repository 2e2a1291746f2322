#include "process/captures.h"

#include "process/clock.h"

#include <stdatomic.h>

#define LONGEST_HOLD_MS 30000

/* Each side raises its own count and then reads the other's, so they cannot both go ahead. */
static atomic_int open_captures, holds;

void gs_capture_opens(void)
{
    open_captures++;
    struct gs_patience patience = {.milliseconds = LONGEST_HOLD_MS};
    while (holds && gs_keep_waiting(&patience))
        continue;
}

void gs_capture_closed(void)
{
    int count = open_captures;
    while (count > 0 && !atomic_compare_exchange_weak(&open_captures, &count, count - 1))
        continue;
}

bool gs_any_capture_is_open(void)
{
    return open_captures > 0;
}

bool gs_captures_hold(void)
{
    holds++;
    if (!gs_any_capture_is_open())
        return true;
    holds--;
    return false;
}

void gs_captures_resume(void)
{
    holds--;
}
