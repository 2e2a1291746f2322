/* gpushim config: the settings that `run` would use with the same flags, and where each came from.
 */
#include "../commands.h"
#include "../flags.h"
#include "../output.h"
#include "run.h"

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

/* A value is quoted where it must be, so that the output is itself a config file. */
static void print_setting(const struct gs_sources *sources, enum gs_setting_id id, int width)
{
    const char *value = sources->values[id];
    const char *quote = !strpbrk(value, "#;$\"'") ? "" : strchr(value, '\'') ? "\"" : "'";
    struct gs_text origin = GS_TEXT(PATH_MAX + 16);
    gs_sources_describe(sources, id, sources->origins[id], &origin);
    printf("%-14s = %-*s  # %s\n", gs_setting_table[id].name, width,
           make_printable(FORMAT("%s%s%s", quote, value, quote)), make_printable(origin.data));
}

int command_config(int argc, char **argv)
{
    (void)argc;
    static struct gs_sources sources;
    struct flags flags = flags_parse(argv, EXIT_USAGE);
    if (flags.wants_help || *flags.rest)
        return usage_of("config", flags.wants_help ? "--help" : *flags.rest);
    gs_sources_read(&sources, &flags.given);
    /* Whoever asks this wants to hear of a mistyped name, even if jobs are to be quiet. */
    sources.settings.verbosity = GS_NORMAL;
    obey_outer_run(&sources);
    if (!gs_sources_review(&sources))
        return EXIT_USAGE;
    for (int id = 0; id < GS_SETTING_COUNT; id++)
        print_setting(&sources, id, widest_value(&sources));
    for (struct gs_source_file *file = sources.files; file <= &sources.files[GS_FROM_NAMED_FILE];
         file++)
        if (*file->path)
            printf("# %s: %s\n", make_printable(file->path), file->was_read ? "read" : "not read");
    return 0;
}
