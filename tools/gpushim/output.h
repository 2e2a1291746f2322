/* What every subcommand uses to build text, to print it safely and to give up. */
#ifndef GPUSHIM_OUTPUT_H
#define GPUSHIM_OUTPUT_H

#include "settings/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/types.h>

/* The formatted text, in a buffer that lives as long as the enclosing block. */
#define FORMAT(...) format_into(&GS_TEXT((size_t)2 * PATH_MAX), __VA_ARGS__)
char *format_into(struct gs_text *text, const char *format, ...) GS_PRINTF(2);

/* An empty gs_text that writes into an existing array. */
#define TEXT_OVER(array) ((struct gs_text){.data = (array), .capacity = sizeof(array)})

#define SIZE(bytes) gs_readable_size(bytes).text
#define PLURAL(count) ((count) == 1 ? "" : "s")

/* Prints "gpushim: " and the message on stderr, and exits. */
#define DIE(status, ...) (gs_say_always(__VA_ARGS__), exit(status))

/*
 * Makes text from outside safe for a terminal and valid for JSON, in place: control characters and
 * bytes that are not UTF-8 become '?'. Returns `text`.
 */
char *make_printable(char *text);

/* A section of a diagnosis or of the doctor's findings. Sentences that do not fit are dropped. */
struct sentences {
    size_t count;
    char text[16][640];
};

void say(struct sentences *sentences, const char *format, ...) GS_PRINTF(2);

/* Prints nothing, not even the title, if there are no sentences. */
void print_sentences(FILE *out, const char *title, const struct sentences *sentences);

/* Prints the value on one line of stdout, and releases it. */
struct json_t;
void print_json_line(struct json_t *json);

/* JSON's integers end before GS_UNLIMITED. */
struct json_t *size_or_null(uint64_t bytes);

struct gs_short_text size_or_dash(uint64_t bytes, bool has_one);

/* To its largest unit: "40s", "12m", "3h", "9d". */
struct gs_short_text readable_seconds(uint64_t seconds);

/* How long ago that many nanoseconds since 1970 were. */
uint64_t seconds_since(uint64_t moment);

/* The user's name, or the number if it has none here. It is printable. */
struct user_name {
    char text[64];
} user_name(uid_t user);

#endif
