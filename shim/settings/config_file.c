#include "settings/config_file.h"

#include "settings/encoding.h"
#include "settings/table.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LARGEST_FILE GS_MIB
#define SPACE " \t\f\v"
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

static bool fail(struct gs_text *error, const char *reason)
{
    gs_text_add(error, "%s", reason);
    return false;
}

/* Every process of a job reads the file again, so a pipe will not do. */
static bool is_usable(const struct stat *status, struct gs_text *error)
{
    if (!S_ISREG(status->st_mode))
        return fail(error, S_ISDIR(status->st_mode) ? "it is a folder" : "it is not a plain file");
    return (uint64_t)status->st_size <= LARGEST_FILE || fail(error, "it is larger than 1 MiB");
}

static bool read_up_to(int descriptor, unsigned char *bytes, size_t capacity, size_t *count)
{
    for (*count = 0; *count < capacity;) {
        ssize_t got = read(descriptor, bytes + *count, capacity - *count);
        if (got > 0)
            *count += (size_t)got;
        else if (got == 0 || errno != EINTR)
            return got == 0;
    }
    return true;
}

static char *read_open_file(int descriptor, struct gs_text *error)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0) {
        gs_text_add(error, "%m");
        return NULL;
    }
    if (!is_usable(&status, error))
        return NULL;
    size_t count;
    char *text = NULL;
    unsigned char *bytes = malloc((size_t)status.st_size + 1);
    if (bytes && read_up_to(descriptor, bytes, (size_t)status.st_size, &count))
        text = gs_plain_text(bytes, count, error);
    else
        gs_text_add(error, "%m");
    free(bytes);
    return text;
}

char *gs_config_read(const char *path, struct gs_text *error)
{
    if (strcmp(path, "/dev/null") == 0)
        return gs_plain_text((const unsigned char *)"", 0, error);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (descriptor < 0) {
        gs_text_add(error, "%m");
        return NULL;
    }
    char *text = read_open_file(descriptor, error);
    close(descriptor);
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

/* `prefix` is in lower case, and matches any. */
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
        return fail(error, "a quote is not closed");
    *end = '\0';
    trim_end(value + 1);
    line->value = skip_space(value + 1);
    return says_nothing(end + 1) || fail(error, "there is more after the closing quote");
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
        return fail(error, "there are no sections; every line holds for every program");
    char *exported = after(text, "export");
    if (skip_space(exported) != exported)
        text = skip_space(exported);

    char *separator = text + strcspn(text, "=:#;");
    if (separator == text || (*separator != '=' && *separator != ':'))
        return fail(error, "it must be key = value, as in limit = 6G");
    *separator = '\0';
    trim_end(text);
    text = unquoted(text);
    /* `limit 0=6G` must not pass for an unknown key, which only gets a warning. */
    if (text[strcspn(text, SPACE)] && gs_setting_named(text, strlen(text)) < 0)
        return fail(error, "it must be key = value, as in limit = 6G");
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
        return fail(error, "only $NAME and ${NAME} are replaced; single quotes keep a $ as it is");
    struct gs_text name = GS_TEXT(128);
    gs_text_add(&name, "%.*s", (int)length, *text + braced);
    const char *value = secure_getenv(name.data);
    if (!value || !*value) {
        gs_text_add(error, "the variable %s is not set", name.data);
        return false;
    }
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
            return !out->cut || fail(error, "the value is too long");
        if (!expand_variable(&text, out, error))
            return false;
    }
}
