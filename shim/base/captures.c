#include "base/captures.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/numbers.h"

#include <stdatomic.h>

/* Each side raises its own count and then reads the other's, so they cannot both go ahead. */
static atomic_int open_captures, holds;

/* One entry for each open capture, as far as they go. */
static const void *_Atomic contexts[64];

static bool replace_one(const void *before, const void *after)
{
    for (size_t i = 0; i < GS_COUNT(contexts); i++)
        if (atomic_compare_exchange_strong(&contexts[i], &(const void *){before}, after))
            return true;
    return false;
}

void gs_capture_opens(const void *context)
{
    open_captures++;
    replace_one(NULL, context);
    GS_WAIT_WHILE(holds, GS_WAIT_TO_CAPTURE_MS);
}

static void count_down(void)
{
    int count = open_captures;
    while (count > 0 && !atomic_compare_exchange_weak(&open_captures, &count, count - 1))
        continue;
}

void gs_capture_closed(const void *context)
{
    replace_one(context, NULL);
    count_down();
}

void gs_captures_end_context(const void *context)
{
    while (context && replace_one(context, NULL))
        count_down();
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
