/* This process's settings. They are read at first use, so other processes pay nothing. */
#ifndef GS_SETTINGS_SETTINGS_H
#define GS_SETTINGS_SETTINGS_H

#include "settings/table.h"

#include <stdatomic.h>

extern const struct gs_settings *_Atomic gs_loaded_settings;
const struct gs_settings *gs_settings_load(void);

static inline const struct gs_settings *gs_settings(void)
{
    const struct gs_settings *settings =
        atomic_load_explicit(&gs_loaded_settings, memory_order_acquire);
    return settings ? settings : gs_settings_load();
}

/* Whether the shim may change what the program sees. */
static inline bool gs_may_intervene(void)
{
    return gs_settings()->mode == GS_MODE_ON;
}

/* Prints what is wrong with the settings, the first time. False if a value is bad. */
bool gs_settings_review(void);

#endif
