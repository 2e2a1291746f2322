/* The syntax of a config file. What its keys mean is in sources.c. */
#ifndef GS_SETTINGS_CONFIG_FILE_H
#define GS_SETTINGS_CONFIG_FILE_H

#include "base/text.h"

/*
 * The file as new UTF-8 text whose lines end in "\n", or NULL with the reason in `error`. No-break
 * spaces and curly quotes become plain ones. It never waits for a writer.
 */
char *gs_config_read(const char *path, struct gs_text *error);

struct gs_config_line {
    const char *key;   /* as it was written; NULL for a line that says nothing */
    const char *name;  /* the key without `--` or `GPUSHIM_` */
    const char *value; /* without quotes or a comment */
    bool is_literal;   /* it was in single quotes */
};

/* Cuts up one line in place. */
bool gs_config_parse(char *text, struct gs_config_line *line, struct gs_text *error);

/* Adds the line's value to `out`, with $NAME and ${NAME} replaced as a shell would. */
bool gs_config_expand(const struct gs_config_line *line, struct gs_text *out,
                      struct gs_text *error);

#endif
