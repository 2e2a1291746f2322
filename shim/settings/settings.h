/*
 * This process's settings. They become final when CUDA is initialised. Until then they are
 * provisional, and nothing that follows from them may be kept.
 *
 * Messages go to stderr from here too, since `verbosity` decides which are shown.
 */
#ifndef GS_SETTINGS_SETTINGS_H
#define GS_SETTINGS_SETTINGS_H

#include "settings/table.h"

#include <stdatomic.h>

/* NULL until they are final. Test it before reading a setting whose effect is to be cached. */
extern const struct gs_settings *_Atomic gs_final_settings;
const struct gs_settings *gs_provisional_settings(void);

/* What it points to never changes. The address is a new one only if a setting has changed. */
static inline const struct gs_settings *gs_settings(void)
{
    const struct gs_settings *settings =
        atomic_load_explicit(&gs_final_settings, memory_order_acquire);
    return settings ? settings : gs_provisional_settings();
}

/*
 * Reads them for the last time if `cuda_starts`, and else again if the environment has changed.
 * Returns whether they are final. Hold no lock.
 */
bool gs_settings_update(bool cuda_starts);

/*
 * Whether a lookup must give out wrappers. Under a provisional mode=off it must, or no call could
 * be reached if the program turned gpushim on afterwards.
 */
static inline bool gs_wraps_lookups(void)
{
    return gs_settings()->mode != GS_MODE_OFF || !gs_final_settings;
}

/* Whether the shim may change what the program sees. */
static inline bool gs_may_intervene(void)
{
    return gs_settings()->mode == GS_MODE_ON;
}

/* Prints what is wrong with the settings, the first time. False if a value is bad. */
bool gs_settings_review(void);

/* The same for settings that the command has read, every time. Warnings obey their `verbosity`. */
struct gs_sources;
bool gs_sources_review(const struct gs_sources *sources);

/*
 * Writes one line to stderr if `verbosity` is at least `level`. GS_QUIET is for what must never be
 * hidden. Each caller bounds its own lines.
 */
void gs_say(enum gs_verbosity level, const char *format, ...) GS_PRINTF(2);

/* The same at any verbosity. It reads no settings, so it serves before they are final. */
void gs_say_always(const char *format, ...) GS_PRINTF(1);

#endif
