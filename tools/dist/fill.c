/* Copies a template from stdin to stdout, and fills in each `# @NAME@` line from the tables. */
#include "../gpushim/commands.h"
#include "../gpushim/flags.h"
#include "gpushim.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ROW(name, arguments, purpose, example) {#name, arguments, purpose},
static const struct {
    const char *name, *arguments, *purpose;
} commands[] = {COMMANDS(ROW)};

/* A bare hyphen may be typeset as one that cannot be pasted into a shell. */
static void put_roff(const char *before, const char *text, const char *after)
{
    fputs(before, stdout);
    for (; *text; text++)
        printf("%s%c", *text == '-' || *text == '\\' ? "\\" : "", *text);
    fputs(after, stdout);
}

static void manual_commands(void)
{
    for (size_t i = 0; i < GS_COUNT(commands); i++) {
        put_roff(".TP\n\\fB", commands[i].name, "\\fR");
        put_roff(" ", commands[i].arguments, "\n");
        put_roff("\\&", commands[i].purpose, ".\n");
    }
}

static void manual_flags(void)
{
    for (int i = 0; i < FLAG_COUNT; i++) {
        struct flag flag = flag_at(i);
        put_roff(".TP\n\\fB", flag.name.text, "\\fR");
        put_roff(" \\fI", flag.placeholder, "\\fR");
        if (i < GS_SETTING_COUNT)
            printf(", \\fB%s\\fR", gs_setting_variable(i).text);
        put_roff("\n\\&", flag.meaning, ".\n");
        if (*flag.fallback)
            put_roff("The default is \\fB", flag.fallback, "\\fR.\n");
    }
}

/* The flags that a command's usage names, as `--json` in `[--json] [LOG...]`. */
static void put_flags_in(const char *usage)
{
    while (*(usage += strspn(usage, "[]| "))) {
        int length = (int)strcspn(usage, "[]| ");
        if (*usage == '-' && strspn(usage, "-") < (size_t)length)
            printf(" %.*s", length, usage);
        usage += length;
    }
}

static void completion_commands(void)
{
    for (size_t i = 0; i < GS_COUNT(commands); i++) {
        printf("        [%s]='--help", commands[i].name);
        put_flags_in(commands[i].arguments);
        puts("'");
    }
}

static void completion_flags(void)
{
    for (int i = 0; i < FLAG_COUNT; i++)
        printf("        [%s]='%s %s'\n", flag_at(i).name.text, flag_at(i).placeholder,
               flag_at(i).suggestions);
}

static void fill(const char *line)
{
    if (strcmp(line, "# @manual-title@\n") == 0)
        puts(".TH GPUSHIM 1 \"\" \"gpushim " GPUSHIM_VERSION "\" \"User Commands\"");
    else if (strcmp(line, "# @manual-commands@\n") == 0)
        manual_commands();
    else if (strcmp(line, "# @manual-flags@\n") == 0)
        manual_flags();
    else if (strcmp(line, "# @completion-commands@\n") == 0)
        completion_commands();
    else if (strcmp(line, "# @completion-flags@\n") == 0)
        completion_flags();
    else
        errx(1, "the template names an unknown part: %s", line);
}

int main(void)
{
    char *line = NULL;
    for (size_t capacity = 0; getline(&line, &capacity, stdin) > 0;) {
        const char *start = line + strspn(line, " ");
        if (gs_starts_with(start, "# @"))
            fill(start);
        else
            fputs(line, stdout);
    }
    free(line);
    return fflush(stdout) != 0 || ferror(stdout);
}
