/* Text built in a caller's buffer, with no dependence on the locale. */
#ifndef GS_BASE_TEXT_H
#define GS_BASE_TEXT_H

#include "base/numbers.h"

#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GS_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

struct gs_text {
    char *data;
    size_t capacity;
    size_t length;
    bool cut;             /* something did not fit */
    size_t heap_capacity; /* what it may move to when its first buffer is full, or 0 */
};

/* An empty text over a new buffer that lives as long as the enclosing block. */
#define GS_TEXT(bytes) ((struct gs_text){.data = (char[bytes]){0}, .capacity = (bytes)})

/*
 * Declares a text that is usually short. A thread's stack may be as small as 16 KiB, so beyond
 * `usual` bytes it moves to the heap, until the enclosing block ends.
 */
#define GS_GROWING_TEXT(name, usual, most)                                                         \
    struct gs_text name                                                                            \
        __attribute__((cleanup(gs_text_end))) = {(char[usual]){0}, usual, .heap_capacity = (most)}
#define GS_PATH_TEXT(name) GS_GROWING_TEXT(name, 256, PATH_MAX)

void gs_text_end(struct gs_text *text);

/* Whether that many more bytes fit, if need be after a move to the heap. */
bool gs_text_has_room(struct gs_text *text, size_t bytes);

void gs_text_add(struct gs_text *text, const char *format, ...) GS_PRINTF(2);
void gs_text_add_list(struct gs_text *text, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

static inline void gs_text_cut_to(struct gs_text *text, size_t length)
{
    text->length = length;
    text->cut = false;
    text->data[length] = '\0';
}

struct gs_short_text {
    char text[24];
};

/* A size as people read it, to three digits: "24 MiB", "7.45 GiB". */
struct gs_short_text gs_readable_size(uint64_t bytes);

/* Puts '?' for each control character, in place, so that text from outside can go to a terminal. */
char *gs_without_controls(char *text);

const char *gs_file_name(const char *path);
bool gs_starts_with(const char *text, const char *prefix);

#define GS_HASH_SEED UINT64_C(0xcbf29ce484222325)
uint64_t gs_hash(uint64_t seed, const void *data, size_t bytes);

#endif
