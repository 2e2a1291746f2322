/* How sizes, durations and limits are spelled. A parser that fails says why in `error`. */
#ifndef GS_SETTINGS_VALUES_H
#define GS_SETTINGS_VALUES_H

#include "base/text.h"

#define GS_AUTO (UINT64_MAX - 1)

/* The lower of the two holds. 0 is no cap. */
struct gs_cap {
    uint64_t bytes;
    uint64_t millionths;
};

struct gs_limit {
    bool is_set;
    struct gs_cap of_device[GS_MAX_DEVICES];
};

/* Adds the reason to `error`, and returns false. */
bool gs_fail(struct gs_text *error, const char *format, ...) GS_PRINTF(2);

bool gs_parse_size(const char *text, uint64_t *bytes, struct gs_text *error);

/* `forever` gives GS_UNLIMITED. */
bool gs_parse_duration(const char *text, uint64_t *milliseconds, struct gs_text *error);

bool gs_parse_limit(const char *text, struct gs_limit *limit, struct gs_text *error);

/* Whether `limit` allows no more than `other` does, on every device of any size. */
bool gs_limit_is_within(const struct gs_limit *limit, const struct gs_limit *other);

/* In bytes on a card of `total` bytes, or GS_UNLIMITED. */
uint64_t gs_cap_bytes(struct gs_cap cap, uint64_t total);

/* Whether `text` is `word`, apart from case and surrounding space. */
bool gs_is_word(const char *text, const char *word);

/* As secure_getenv, but a variable that the process started with, and has dropped, still holds. */
const char *gs_getenv(const char *name);

#endif
