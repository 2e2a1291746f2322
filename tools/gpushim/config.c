/* gpushim config: the value of each setting, and where it came from. */
#include "commands.h"
#include "flags.h"
#include "printable.h"
#include "run/run.h"

#include <stdio.h>
#include <string.h>

#define WIDEST_ALIGNED_VALUE 32

static int widest_value(const struct gs_sources *sources)
{
    size_t widest = 0;
    for (int id = 0; id < GS_SETTING_COUNT; id++)
        if (strlen(sources->values[id]) <= WIDEST_ALIGNED_VALUE)
            widest = gs_max(widest, strlen(sources->values[id]));
    return (int)widest;
}

/* Quoted where it must be, so that the output is itself a config file. */
static void add_value(struct gs_text *text, const char *value)
{
    const char *quote = !strpbrk(value, "#;$\"'") ? "" : strchr(value, '\'') ? "\"" : "'";
    gs_text_add(text, "%s%s%s", quote, value, quote);
}

static void print_setting(const struct gs_sources *sources, enum gs_setting_id id, int width)
{
    struct gs_text value = GS_TEXT(PATH_MAX + 2), origin = GS_TEXT(PATH_MAX + 16);
    add_value(&value, sources->values[id]);
    gs_sources_describe(sources, id, sources->origins[id], &origin);
    printf("%-14s = %-*s  # %s\n", gs_setting_table[id].name, width, make_printable(value.data),
           make_printable(origin.data));
}

static void print_files(struct gs_sources *sources)
{
    for (int source = GS_FROM_SYSTEM_FILE; source <= GS_FROM_NAMED_FILE; source++) {
        struct gs_source_file *file = &sources->files[source];
        if (*file->path)
            printf("# %s: %s\n", make_printable(file->path), file->was_read ? "read" : "not read");
    }
}

int command_config(int argc, char **argv)
{
    (void)argc;
    struct flags flags;
    if (!flags_parse(argv, &flags))
        return EXIT_USAGE;
    if (flags.wants_help || *flags.rest)
        return usage_of("config", flags.wants_help ? "--help" : *flags.rest);
    struct gs_sources *sources = flags_read_settings(&flags);
    /* Whoever asks this wants to hear of a mistyped name, even if jobs are to be quiet. */
    sources->settings.verbosity = GS_NORMAL;
    run_obey_outer(sources);
    if (!gs_sources_review(sources))
        return EXIT_USAGE;
    for (int id = 0; id < GS_SETTING_COUNT; id++)
        print_setting(sources, id, widest_value(sources));
    print_files(sources);
    return 0;
}
