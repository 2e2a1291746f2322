/* Text files as editors save them. */
#ifndef GS_SETTINGS_ENCODING_H
#define GS_SETTINGS_ENCODING_H

#include "base/text.h"

/*
 * Returns new UTF-8 text whose lines end in "\n", from UTF-8 or UTF-16 with any line ending.
 * Byte-order marks are dropped, and no-break spaces and curly quotes become plain ones.
 * NULL, with the reason in `error`, if the bytes are not text.
 */
char *gs_plain_text(const unsigned char *bytes, size_t count, struct gs_text *error);

#endif
