/* What every subcommand uses to build text, to print it safely and to give up. */
#ifndef GPUSHIM_OUTPUT_H
#define GPUSHIM_OUTPUT_H

#include "settings/settings.h"

#include <stdio.h>
#include <stdlib.h>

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

#endif
