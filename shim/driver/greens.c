#include "driver/greens.h"

#include "base/lock.h"
#include "base/text.h"

static struct green {
    void *context;
    int device;
} greens[1024];
static size_t count;

void gs_green_enter(void *context, int device)
{
    gs_lock(GS_LOCK_LEDGER);
    if (count < GS_COUNT(greens))
        greens[count++] = (struct green){context, device};
    gs_unlock(GS_LOCK_LEDGER);
}

/* By its context, or by its device if `wanted` has no context. */
static struct green take(struct green wanted)
{
    struct green found = {0};
    gs_lock(GS_LOCK_LEDGER);
    for (size_t i = 0; i < count && !found.context; i++)
        if (wanted.context ? greens[i].context == wanted.context
                           : greens[i].device == wanted.device) {
            found = greens[i];
            greens[i] = greens[--count];
        }
    gs_unlock(GS_LOCK_LEDGER);
    return found;
}

bool gs_green_take(void *context, int *device)
{
    struct green found = take((struct green){context, -1});
    *device = found.device;
    return found.context != NULL;
}

void *gs_green_take_any(int device)
{
    return take((struct green){NULL, device}).context;
}
