#include "budget/account.h"

#include "process/lock.h"
#include "settings/settings.h"
#include "vendor/driver.h"

#include <string.h>

static uint64_t used[GS_MAX_DEVICES];

static void forget_parent(void)
{
    memset(used, 0, sizeof used);
}

uint64_t gs_account_limit(int device)
{
    struct gs_cap cap = gs_settings()->limit.of_device[device];
    return gs_cap_bytes(cap, cap.millionths ? gs_device_total(device) : 0);
}

bool gs_account_reserve(int device, uint64_t bytes)
{
    uint64_t limit = gs_may_intervene() ? gs_account_limit(device) : GS_UNLIMITED;
    gs_lock(GS_LOCK_ACCOUNT);
    gs_reset_after_fork(GS_LOCK_ACCOUNT, forget_parent);
    bool fits = bytes <= gs_less(limit, used[device]);
    if (fits)
        used[device] += bytes;
    gs_unlock(GS_LOCK_ACCOUNT);
    return fits;
}

void gs_account_refund(int device, uint64_t bytes)
{
    gs_lock(GS_LOCK_ACCOUNT);
    used[device] = gs_less(used[device], bytes);
    gs_unlock(GS_LOCK_ACCOUNT);
}

uint64_t gs_account_used(int device)
{
    gs_lock(GS_LOCK_ACCOUNT);
    uint64_t bytes = used[device];
    gs_unlock(GS_LOCK_ACCOUNT);
    return bytes;
}
