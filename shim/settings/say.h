#ifndef GS_SETTINGS_SAY_H
#define GS_SETTINGS_SAY_H

#include "settings/table.h"

/*
 * Writes one line to stderr if `verbosity` is at least `level`. GS_QUIET is for what must never be
 * hidden. Each caller bounds its own lines.
 */
void gs_say(enum gs_verbosity level, const char *format, ...) GS_PRINTF(2);

/* The same at any verbosity. It reads no settings, so it serves before they are final. */
void gs_say_always(const char *format, ...) GS_PRINTF(1);

#endif
