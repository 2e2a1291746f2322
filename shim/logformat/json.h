/* JSON written into a gs_text. A NULL key makes an element of an array. */
#ifndef GS_LOGFORMAT_JSON_H
#define GS_LOGFORMAT_JSON_H

#include "base/text.h"

void gs_json_string(struct gs_text *json, const char *key, const char *value);
void gs_json_integer(struct gs_text *json, const char *key, long long value);
void gs_json_size(struct gs_text *json, const char *key, uint64_t value);
void gs_json_integers(struct gs_text *json, const char *key, const long long *values, int count);

/* Writes the key and then `text` as it is: `true`, `null`, or the `{` or `[` that opens a value. */
void gs_json_raw(struct gs_text *json, const char *key, const char *text);

#endif
