#include "printable.h"

#include <jansson.h>
#include <stdbool.h>

/* C1 controls and the marks that reverse the direction of text steer a terminal too. */
static bool is_control(const unsigned char *c)
{
    return c[0] < ' ' || c[0] == 0x7f || (c[0] == 0xc2 && c[1] < 0xa0) ||
           (c[0] == 0xe2 && c[1] == 0x80 && c[2] >= 0xa8 && c[2] <= 0xae) ||
           (c[0] == 0xe2 && c[1] == 0x81 && c[2] >= 0xa6 && c[2] <= 0xa9);
}

/* 0 if no character starts here. */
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
