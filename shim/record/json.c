#include "record/json.h"

#include <inttypes.h>
#include <string.h>

/* The length of the valid UTF-8 sequence at `text`, or 0. */
static int utf8_length(const unsigned char *text)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (*text < 0x80)
        return 1;
    int length = *text >= 0xf8 ? 0 : *text >= 0xf0 ? 4 : *text >= 0xe0 ? 3 : *text >= 0xc0 ? 2 : 0;
    uint32_t code = *text & (0x7fU >> length);
    for (int i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    bool surrogate = code >= 0xd800 && code < 0xe000;
    return code >= smallest[length] && code <= 0x10ffff && !surrogate ? length : 0;
}

static void add_quoted(struct gs_text *json, const char *text)
{
    gs_text_add(json, "\"");
    for (const unsigned char *next = (const unsigned char *)text; *next;) {
        int length = utf8_length(next);
        if (length == 0)
            gs_text_add(json, "\\ufffd");
        else if (*next < ' ' || *next == 0x7f)
            gs_text_add(json, "\\u%04x", *next);
        else
            gs_text_add(json, "%s%.*s", *next == '"' || *next == '\\' ? "\\" : "", length, next);
        next += length ? length : 1;
    }
    gs_text_add(json, "\"");
}

void gs_json_raw(struct gs_text *json, const char *key, const char *text)
{
    if (json->length && !strchr("{[", json->data[json->length - 1]))
        gs_text_add(json, ",");
    if (key)
        gs_text_add(json, "\"%s\":", key);
    gs_text_add(json, "%s", text);
}

void gs_json_string(struct gs_text *json, const char *key, const char *value)
{
    gs_json_raw(json, key, "");
    add_quoted(json, value);
}

void gs_json_integer(struct gs_text *json, const char *key, long long value)
{
    gs_json_raw(json, key, "");
    gs_text_add(json, "%lld", value);
}

void gs_json_size(struct gs_text *json, const char *key, uint64_t value)
{
    gs_json_raw(json, key, "");
    gs_text_add(json, "%" PRIu64, value);
}

void gs_json_integers(struct gs_text *json, const char *key, const long long *values, int count)
{
    gs_json_raw(json, key, "[");
    for (int i = 0; i < count; i++)
        gs_json_integer(json, NULL, values[i]);
    gs_text_add(json, "]");
}
