#include "output.h"

#include "base/clock.h"

#include <inttypes.h>
#include <jansson.h>
#include <pwd.h>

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

json_t *size_or_null(uint64_t bytes)
{
    return bytes > INT64_MAX ? json_null() : json_integer((json_int_t)bytes);
}

struct gs_short_text size_or_dash(uint64_t bytes, bool has_one)
{
    return has_one ? gs_readable_size(bytes) : (struct gs_short_text){"-"};
}

struct gs_short_text readable_seconds(uint64_t seconds)
{
    static const struct {
        uint64_t seconds;
        char letter;
    } units[] = {{86400, 'd'}, {3600, 'h'}, {60, 'm'}, {1, 's'}};
    size_t unit = 0;
    while (unit + 1 < GS_COUNT(units) && seconds < 2 * units[unit].seconds)
        unit++;
    struct gs_short_text text = {""};
    gs_text_add(&TEXT_OVER(text.text), "%" PRIu64 "%c", seconds / units[unit].seconds,
                units[unit].letter);
    return text;
}

uint64_t seconds_since(uint64_t moment)
{
    return gs_sub_saturating(gs_nanoseconds(CLOCK_REALTIME), moment) / 1000000000;
}

struct user_name user_name(uid_t user)
{
    struct user_name name;
    const struct passwd *entry = getpwuid(user);
    if (entry)
        snprintf(name.text, sizeof name.text, "%s", entry->pw_name);
    else
        snprintf(name.text, sizeof name.text, "%u", user);
    make_printable(name.text);
    return name;
}
