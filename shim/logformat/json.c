#include "logformat/json.h"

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

/* Formatting would take several times as long, and a repeated failure is described each time. */
static void add_bytes(struct gs_text *json, const void *bytes, size_t length)
{
    if (!gs_text_has_room(json, length)) {
        json->cut = true;
        return;
    }
    memcpy(json->data + json->length, bytes, length);
    json->length += length;
    json->data[json->length] = '\0';
}

static void add_plain(struct gs_text *json, const char *text)
{
    add_bytes(json, text, strlen(text));
}

static size_t unescaped_length(const unsigned char *text)
{
    const unsigned char *end = text;
    while (*end >= ' ' && *end != 0x7f && *end != '"' && *end != '\\' && utf8_length(end))
        end += utf8_length(end);
    return (size_t)(end - text);
}

static void add_quoted(struct gs_text *json, const char *text)
{
    add_plain(json, "\"");
    for (const unsigned char *next = (const unsigned char *)text; *next;) {
        size_t length = unescaped_length(next);
        if (length)
            add_bytes(json, next, length);
        else if (*next == '"' || *next == '\\')
            gs_text_add(json, "\\%c", *next);
        else
            gs_text_add(json, "\\u%04x", *next < 0x80 ? *next : 0xfffd);
        next += length ? length : 1;
    }
    add_plain(json, "\"");
}

void gs_json_raw(struct gs_text *json, const char *key, const char *text)
{
    if (json->length && !strchr("{[", json->data[json->length - 1]))
        add_plain(json, ",");
    if (key) {
        add_plain(json, "\"");
        add_plain(json, key);
        add_plain(json, "\":");
    }
    add_plain(json, text);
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
