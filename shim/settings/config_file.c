#include "settings/config_file.h"

#include "base/files.h"
#include "settings/encoding.h"
#include "settings/table.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LARGEST_FILE GS_MIB
#define SPACE " \t\f\v"
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

/* What editors and web pages put into text. No replacement is longer than what it replaces. */
static const struct {
    const char *saved, *plain;
} replacements[] = {
    {"\r\n", "\n"},   {"\r", "\n"},    {"\ufeff", ""},  {"\u200b", ""},
    {"\u00a0", " "},  {"\u202f", " "}, {"\u3000", " "}, {"\u201c", "\""},
    {"\u201d", "\""}, {"\u2018", "'"}, {"\u2019", "'"},
};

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

/* Takes over `bytes`. An ASCII file, which is the usual kind, costs a process no iconv_open. */
static char *decode(char *bytes, size_t count, const char **problem)
{
    char *text = bytes;
    size_t ascii = 0;
    while (ascii < count && isascii(bytes[ascii]))
        ascii++;
    if (ascii < count) {
        text = gs_to_utf8(bytes, &count, false, problem);
        free(bytes);
    }
    if (text && strlen(text) != count) {
        *problem = "it is not text in UTF-8; save it as UTF-8";
        free(text);
        return NULL;
    }
    if (text)
        make_plain(text);
    return text;
}

/* Every process of a job reads the file again, so a pipe will not do. */
static const char *why_unusable(const struct stat *status)
{
    if (!S_ISREG(status->st_mode))
        return S_ISDIR(status->st_mode) ? "it is a folder" : "it is not a plain file";
    return (uint64_t)status->st_size > LARGEST_FILE ? "it is larger than 1 MiB" : NULL;
}

/* Returns new memory with a NUL after the `*count` bytes that were read, or NULL with errno set. */
static char *read_whole(int descriptor, size_t size, size_t *count)
{
    char *bytes = calloc(size + 1, 1);
    ssize_t got = 0;
    while (bytes && (got = TEMP_FAILURE_RETRY(read(descriptor, bytes + *count, size - *count))) > 0)
        *count += (size_t)got;
    if (got == 0)
        return bytes;
    free(bytes);
    return NULL;
}

char *gs_config_read(const char *path, struct gs_text *error)
{
    if (strcmp(path, "/dev/null") == 0)
        return strdup("");
    struct stat status;
    const char *problem = NULL;
    char *bytes = NULL;
    size_t count = 0;
    int descriptor = gs_file_open(AT_FDCWD, path, O_RDONLY, 0);
    if (descriptor >= 0 && fstat(descriptor, &status) == 0 && !(problem = why_unusable(&status)))
        bytes = read_whole(descriptor, (size_t)status.st_size, &count);
    if (descriptor >= 0)
        gs_file_close(descriptor);
    char *text = bytes ? decode(bytes, count, &problem) : NULL;
    if (!text)
        gs_text_add(error, "%s", problem ? problem : strerror(errno));
    return text;
}

static char *skip_space(char *text)
{
    return text + strspn(text, SPACE);
}

static void trim_end(char *text)
{
    for (size_t length = strlen(text); length && strchr(SPACE, text[length - 1]);)
        text[--length] = '\0';
}

static bool says_nothing(char *text)
{
    return strchr("#;", *skip_space(text));
}

/* Skips `prefix` if the text starts with it in any case. `prefix` is in lower case. */
static char *after(char *text, const char *prefix)
{
    struct gs_text start = GS_TEXT(16);
    gs_text_add(&start, "%.*s", (int)strlen(prefix), text);
    return start.length == strlen(prefix) && gs_is_word(start.data, prefix) ? text + start.length
                                                                            : text;
}

/* Inside a word, # and ; are kept: they may be part of a path, or stand between two limits. */
static void cut_comment(char *value)
{
    for (char *c = value; *c; c++)
        if (strchr("#;", *c) && (c == value || strchr(SPACE, c[-1]) || strcmp(c, ";") == 0)) {
            *c = '\0';
            break;
        }
    trim_end(value);
}

static bool parse_value(char *value, struct gs_config_line *line, struct gs_text *error)
{
    line->value = value;
    line->is_literal = *value == '\'';
    if (*value != '"' && *value != '\'') {
        cut_comment(value);
        return true;
    }
    char *end = strchr(value + 1, *value);
    if (!end)
        return gs_fail(error, "a quote is not closed");
    *end = '\0';
    trim_end(value + 1);
    line->value = skip_space(value + 1);
    return says_nothing(end + 1) || gs_fail(error, "there is more after the closing quote");
}

static char *unquoted(char *key)
{
    size_t length = strlen(key);
    if (length < 2 || !strchr("\"'", *key) || key[length - 1] != *key)
        return key;
    key[length - 1] = '\0';
    return key + 1;
}

bool gs_config_parse(char *text, struct gs_config_line *line, struct gs_text *error)
{
    *line = (struct gs_config_line){0};
    text = skip_space(text);
    trim_end(text);
    if (says_nothing(after(text, "[gpushim]")))
        return true;
    if (*text == '[')
        return gs_fail(error, "there are no sections; every line holds for every program");
    char *exported = after(text, "export");
    if (skip_space(exported) != exported)
        text = skip_space(exported);

    char *separator = text + strcspn(text, "=:#;");
    if (separator == text || (*separator != '=' && *separator != ':'))
        return gs_fail(error, "it must be key = value, as in limit = 6G");
    *separator = '\0';
    trim_end(text);
    text = unquoted(text);
    /* `limit 0=6G` must not pass for an unknown key, which only gets a warning. */
    if (text[strcspn(text, SPACE)] && gs_setting_named(text, strlen(text)) < 0)
        return gs_fail(error, "it must be key = value, as in limit = 6G");
    line->key = text;
    line->name = after(after(text, "--"), "gpushim_");
    return parse_value(skip_space(separator + 1), line, error);
}

/* `*text` is just past a dollar sign, and is moved past the variable. */
static bool expand_variable(const char **text, struct gs_text *out, struct gs_text *error)
{
    bool braced = **text == '{';
    size_t length = strspn(*text + braced, NAME_CHARACTERS);
    if (!length || (braced && (*text)[length + 1] != '}'))
        return gs_fail(error,
                       "only $NAME and ${NAME} are replaced; single quotes keep a $ as it is");
    struct gs_text name = GS_TEXT(128);
    gs_text_add(&name, "%.*s", (int)length, *text + braced);
    const char *value = gs_getenv(name.data);
    if (!value || !*value)
        return gs_fail(error, "the variable %s is not set", name.data);
    gs_text_add(out, "%s", value);
    *text += length + (braced ? 2 : 0);
    return true;
}

bool gs_config_expand(const struct gs_config_line *line, struct gs_text *out, struct gs_text *error)
{
    for (const char *text = line->value;;) {
        size_t length = strcspn(text, line->is_literal ? "" : "$");
        gs_text_add(out, "%.*s", (int)length, text);
        text += length;
        if (!*text++)
            return !out->cut || gs_fail(error, "the value is too long");
        if (!expand_variable(&text, out, error))
            return false;
    }
}
