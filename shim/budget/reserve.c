/*
 * A smaller pool can fail inside the framework, where we see nothing. So `auto` hides only what
 * the frameworks in this process would not leave free by themselves.
 */
#include "budget/reserve.h"

#include "process/caller.h"
#include "settings/settings.h"
#include "vendor/driver.h"

#define SIZES_NO_POOL (GS_PYTORCH | GS_CUPY)

uint64_t gs_reserve(const struct gs_memory *memory)
{
    if (!gs_may_intervene())
        return 0;
    if (gs_settings()->reserve != GS_AUTO)
        return gs_settings()->reserve;
    unsigned frameworks = gs_loaded_frameworks();
    if (frameworks && !(frameworks & ~SIZES_NO_POOL))
        return 0;
    return gs_min(gs_budget(memory) / 8, GS_GIB);
}
