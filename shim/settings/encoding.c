/* iconv would load modules into the program, and small containers lack them. */
#include "settings/encoding.h"

#include <stdlib.h>
#include <string.h>

enum encoding {
    UTF8,
    UTF16_LITTLE,
    UTF16_BIG
};

/* No replacement is longer than what it replaces. */
static const struct {
    const char *saved, *plain;
} replacements[] = {
    {"\r\n", "\n"},   {"\r", "\n"},    {"\ufeff", ""},  {"\u200b", ""},
    {"\u00a0", " "},  {"\u202f", " "}, {"\u3000", " "}, {"\u201c", "\""},
    {"\u201d", "\""}, {"\u2018", "'"}, {"\u2019", "'"},
};

/* With no mark, UTF-16 shows in the zero half of its first character, which is ASCII. */
static enum encoding encoding_of(const unsigned char *bytes, size_t count)
{
    if (count < 2)
        return UTF8;
    if ((bytes[0] == 0xff && bytes[1] == 0xfe) || (bytes[0] && !bytes[1]))
        return UTF16_LITTLE;
    return (bytes[0] == 0xfe && bytes[1] == 0xff) || (!bytes[0] && bytes[1]) ? UTF16_BIG : UTF8;
}

static uint32_t unit_at(const unsigned char *pair, enum encoding encoding)
{
    return (uint32_t)(encoding == UTF16_BIG ? pair[0] << 8 | pair[1] : pair[1] << 8 | pair[0]);
}

static size_t put_utf8(char *out, uint32_t character)
{
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    size_t extra = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    for (size_t i = extra; i > 0; i--, character >>= 6)
        out[i] = (char)(0x80 | (character & 0x3f));
    out[0] = (char)(leads[extra] | character);
    return extra + 1;
}

static size_t from_utf16(char *out, const unsigned char *bytes, size_t count,
                         enum encoding encoding)
{
    size_t length = 0;
    for (size_t i = 0; i < count; i += 2) {
        uint32_t character = unit_at(bytes + i, encoding);
        uint32_t next = i + 2 < count ? unit_at(bytes + i + 2, encoding) : 0;
        if ((character & 0xfc00) == 0xd800 && (next & 0xfc00) == 0xdc00) {
            character = 0x10000 + ((character & 0x3ff) << 10 | (next & 0x3ff));
            i += 2;
        }
        length += put_utf8(out + length, character);
    }
    return length;
}

static void make_plain(char *text)
{
    char *out = text;
    for (const char *in = text; *in;) {
        size_t i = 0;
        while (i < GS_COUNT(replacements) &&
               (*in != *replacements[i].saved || !gs_starts_with(in, replacements[i].saved)))
            i++;
        if (i == GS_COUNT(replacements)) {
            *out++ = *in++;
        } else {
            in += strlen(replacements[i].saved);
            out = mempcpy(out, replacements[i].plain, strlen(replacements[i].plain));
        }
    }
    *out = '\0';
}

char *gs_plain_text(const unsigned char *bytes, size_t count, struct gs_text *error)
{
    enum encoding encoding = encoding_of(bytes, count);
    if (encoding != UTF8 && count % 2) {
        gs_text_add(error, "it starts as UTF-16 and does not end so; save it as UTF-8");
        return NULL;
    }
    char *text = calloc(count + count / 2 + 1, 1);
    if (!text) {
        gs_text_add(error, "there is no memory to read it");
        return NULL;
    }
    size_t length = count;
    if (encoding == UTF8)
        memcpy(text, bytes, count);
    else
        length = from_utf16(text, bytes, count, encoding);
    if (strlen(text) != length) {
        gs_text_add(error, "it is not text in UTF-8 or UTF-16");
        free(text);
        return NULL;
    }
    make_plain(text);
    return text;
}
