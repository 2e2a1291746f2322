#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool gs_text_has_room(struct gs_text *text, size_t bytes)
{
    char *larger = bytes >= text->capacity - text->length && text->capacity < text->heap_capacity
                       ? malloc(text->heap_capacity)
                       : NULL;
    if (larger) {
        text->data = memcpy(larger, text->data, text->length + 1);
        text->capacity = text->heap_capacity;
    }
    return bytes < text->capacity - text->length;
}

void gs_text_end(struct gs_text *text)
{
    int error = errno;
    if (text->capacity == text->heap_capacity)
        free(text->data);
    errno = error;
}

void gs_text_add_list(struct gs_text *text, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    size_t room = text->capacity - text->length;
    int wanted = vsnprintf(text->data + text->length, room, format, arguments);
    if (wanted >= 0 && (size_t)wanted >= room && gs_text_has_room(text, (size_t)wanted)) {
        room = text->capacity - text->length;
        wanted = vsnprintf(text->data + text->length, room, format, again);
    }
    va_end(again);
    if (wanted >= 0 && (size_t)wanted < room) {
        text->length += (size_t)wanted;
        return;
    }
    text->cut = true;
    text->length = strnlen(text->data, text->capacity - 1);
}

void gs_text_add(struct gs_text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    gs_text_add_list(text, format, arguments);
    va_end(arguments);
}

struct gs_short_text gs_readable_size(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    double value = (double)bytes;
    for (; value >= 1024; unit++)
        value /= 1024;

    unsigned step = value < 10 ? 1 : value < 100 ? 10 : 100;
    unsigned hundredths = (unsigned)((value * 200 / step + 1) / 2) * step;
    struct gs_short_text result = {{0}};
    struct gs_text text = {.data = result.text, .capacity = sizeof result.text};
    gs_text_add(&text, "%u", hundredths / 100);
    if (hundredths % 10)
        gs_text_add(&text, ".%02u", hundredths % 100);
    else if (hundredths % 100)
        gs_text_add(&text, ".%u", hundredths % 100 / 10);
    gs_text_add(&text, " %s", units[unit]);
    return result;
}

const char *gs_file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool gs_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* FNV-1a. */
uint64_t gs_hash(uint64_t seed, const void *data, size_t bytes)
{
    const unsigned char *next = data;
    for (size_t i = 0; i < bytes; i++)
        seed = (seed ^ next[i]) * UINT64_C(0x100000001b3);
    return seed;
}

char *gs_without_controls(char *text)
{
    for (char *c = text; *c; c++)
        if ((unsigned char)*c < ' ' || *c == 0x7f || (*c == '\xc2' && (unsigned char)c[1] < 0xa0))
            *c = '?';
    return text;
}
