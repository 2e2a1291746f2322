#include "lines.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>

#define BLOCK (64 << 10)
#define LONGEST_LINE (1 << 20)

struct splitter {
    const struct line_handler *handler;
    size_t length;
    bool is_too_long;
    char line[LONGEST_LINE + 1];
};

static void end_line(struct splitter *splitter)
{
    splitter->line[splitter->length] = '\0';
    if (splitter->length || splitter->is_too_long)
        splitter->handler->take_line(splitter->is_too_long ? NULL : splitter->line,
                                     splitter->length, splitter->handler->context);
    splitter->length = 0;
    splitter->is_too_long = false;
}

/* A NUL ends a line too: a crash on a network file system leaves runs of them. */
static void split(struct splitter *splitter, char *text, size_t size)
{
    text[size] = '\0';
    for (size_t at = 0; at < size; at++) {
        size_t length = strcspn(text + at, "\r\n");
        splitter->is_too_long |= splitter->length + length > LONGEST_LINE;
        if (!splitter->is_too_long) {
            memcpy(splitter->line + splitter->length, text + at, length);
            splitter->length += length;
        }
        at += length;
        if (at < size)
            end_line(splitter);
    }
}

/* Gives how many bytes are left at the block's start, being part of a character. */
static size_t split_converted(struct splitter *splitter, iconv_t converter, char *block,
                              size_t size)
{
    static char converted[2 * BLOCK];
    char *in = block, *out = converted;
    size_t room = sizeof converted - 1;
    while (iconv(converter, &in, &size, &out, &room) == (size_t)-1 && errno == EILSEQ && size > 1) {
        in += 2;
        size -= 2;
    }
    split(splitter, converted, (size_t)(out - converted));
    memmove(block, in, size);
    return size;
}

static bool opens_with(const char *block, size_t size, const char *mark)
{
    return size >= strlen(mark) && memcmp(block, mark, strlen(mark)) == 0;
}

static bool is_compressed(const char *block, size_t size)
{
    static const char *const marks[] = {"\x1f\x8b", "\x28\xb5\x2f\xfd", "\3757zXZ", "BZh9",
                                        "PK\3\4"};
    for (size_t i = 0; i < sizeof marks / sizeof *marks; i++)
        if (opens_with(block, size, marks[i]))
            return true;
    return false;
}

const char *read_lines(FILE *file, const struct line_handler *handler)
{
    static struct splitter splitter;
    static char block[BLOCK + 1];
    splitter.handler = handler;
    size_t size = fread(block, 1, BLOCK, file), left = 0;
    if (is_compressed(block, size))
        return "it is compressed. Unpack it, or pipe it in and name the log \"-\"";
    bool is_wide = opens_with(block, size, "\xff\xfe") || opens_with(block, size, "\xfe\xff");
    iconv_t converter = is_wide ? iconv_open("UTF-8", "UTF-16") : NULL;
    if (converter == (iconv_t)-1)
        return "it is in UTF-16, which this system cannot convert";
    for (; size; size = fread(block + left, 1, BLOCK - left, file)) {
        if (is_wide)
            left = split_converted(&splitter, converter, block, left + size);
        else
            split(&splitter, block, size);
        handler->note_progress(size, handler->context);
    }
    const char *problem = ferror(file) ? strerror(errno) : NULL;
    end_line(&splitter);
    if (is_wide)
        iconv_close(converter);
    return problem;
}
