#include "output.h"

#include <jansson.h>

/* C1 controls and the marks that reverse the direction of text steer a terminal too. */
static bool is_control(const unsigned char *c)
{
    return c[0] < ' ' || c[0] == 0x7f || (c[0] == 0xc2 && c[1] < 0xa0) ||
           (c[0] == 0xe2 && c[1] == 0x80 && c[2] >= 0xa8 && c[2] <= 0xae) ||
           (c[0] == 0xe2 && c[1] == 0x81 && c[2] >= 0xa6 && c[2] <= 0xa9);
}

/* The length of the UTF-8 character that starts here, or 0 if none does. */
static size_t character_length(const char *text)
{
    unsigned char lead = (unsigned char)*text;
    if (lead < 0x80)
        return 1;
    size_t length = 1;
    while (length < (lead < 0xe0 ? 2U : lead < 0xf0 ? 3U : 4U) && text[length])
        length++;
    json_t *valid = json_stringn(text, length);
    json_decref(valid);
    return valid ? length : 0;
}

char *make_printable(char *text)
{
    for (char *next = text; *next;) {
        size_t length = character_length(next);
        if (length && !is_control((const unsigned char *)next))
            next += length;
        else
            *next++ = '?';
    }
    return text;
}

char *format_into(struct gs_text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    gs_text_add_list(text, format, arguments);
    va_end(arguments);
    return text->data;
}

void say(struct sentences *sentences, const char *format, ...)
{
    if (sentences->count == GS_COUNT(sentences->text))
        return;
    char *text = sentences->text[sentences->count++];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof *sentences->text, format, arguments);
    va_end(arguments);
    make_printable(text);
}

void print_sentences(FILE *out, const char *title, const struct sentences *sentences)
{
    if (sentences->count)
        fprintf(out, "\n%s\n", title);
    for (size_t i = 0; i < sentences->count; i++)
        fprintf(out, "  %s\n", sentences->text[i]);
}

void print_json_line(json_t *json)
{
    json_dumpf(json, stdout, JSON_COMPACT);
    putchar('\n');
    json_decref(json);
}
