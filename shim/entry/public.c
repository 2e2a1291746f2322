/* The functions of include/gpushim.h. */
#include "entry/wrapper.h"
#include "memory/account.h"
#include "memory/pools.h"
#include "settings/settings.h"
#include "vendor/driver.h"

#define GPUSHIM_FUNCTION GS_VISIBLE
#include "gpushim.h"

#include <errno.h>
#include <string.h>

const char *gpushim_version(void)
{
    return GPUSHIM_VERSION;
}

static int fill(struct gpushim_usage *usage, int device)
{
    if (gs_settings()->mode == GS_MODE_OFF || !gs_cuda_is_in_use || !gs_device_count())
        return GPUSHIM_INACTIVE;
    if (!gs_is_device(device))
        return GPUSHIM_BAD_ARGUMENT;
    gs_pools_refresh(device);
    struct gs_usage now = gs_account_usage(device);
    *usage = (struct gpushim_usage){now.own, now.own + now.others, gs_account_limit(device),
                                    now.spilled};
    return GPUSHIM_OK;
}

int gpushim_get_usage(int device, struct gpushim_usage *usage, size_t size)
{
    int saved_errno = errno;
    struct gpushim_usage whole;
    int result = usage ? fill(&whole, device) : GPUSHIM_BAD_ARGUMENT;
    if (result == GPUSHIM_OK) {
        memset(usage, 0, size);
        memcpy(usage, &whole, gs_min(size, sizeof whole));
    }
    errno = saved_errno;
    return result;
}
