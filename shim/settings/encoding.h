/* The encoding of config files and logs: UTF-8, or UTF-16 behind its byte-order mark. */
#ifndef GS_SETTINGS_ENCODING_H
#define GS_SETTINGS_ENCODING_H

#include "base/text.h"

bool gs_has_utf16_mark(const char *bytes);

/*
 * Converts `*count` bytes, which a NUL follows, to new UTF-8 text, and sets `*count` to its length.
 * If `may_be_cut`, half a character at the end is dropped. Returns NULL with the reason in
 * `*problem`. It may load a module, so the caller must hold no lock.
 */
char *gs_to_utf8(char *bytes, size_t *count, bool may_be_cut, const char **problem);

#endif
