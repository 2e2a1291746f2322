/* gpushim config: the settings that `run` would use with the same flags, and where each came from.
 */
#include "../commands.h"
#include "../flags.h"
#include "../output.h"
#include "run.h"

#include <jansson.h>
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

static void print_text(const struct gs_sources *sources)
{
    for (int id = 0; id < GS_SETTING_COUNT; id++)
        print_setting(sources, id, widest_value(sources));
    for (size_t i = 0; i < GS_COUNT(sources->files); i++)
        if (*sources->files[i].path)
            printf("# %s: %s\n", make_printable(FORMAT("%s", sources->files[i].path)),
                   sources->files[i].was_read ? "read" : "not read");
}

static void print_json(const struct gs_sources *sources)
{
    json_t *settings = json_object(), *files = json_array();
    for (int id = 0; id < GS_SETTING_COUNT; id++) {
        struct gs_text origin = GS_TEXT(PATH_MAX + 16);
        gs_sources_describe(sources, id, sources->origins[id], &origin);
        json_object_set_new(settings, gs_setting_table[id].name,
                            json_pack("{ssss}", "value",
                                      make_printable(FORMAT("%s", sources->values[id])), "from",
                                      make_printable(origin.data)));
    }
    for (size_t i = 0; i < GS_COUNT(sources->files); i++)
        if (*sources->files[i].path)
            json_array_append_new(files,
                                  json_pack("{sssb}", "path",
                                            make_printable(FORMAT("%s", sources->files[i].path)),
                                            "read", sources->files[i].was_read));
    print_json_line(json_pack("{soso}", "settings", settings, "files", files));
}

/* Removes `--json` from the words, since the rest are read as those of `run`. */
static bool take_json_flag(char **words)
{
    char **kept = words;
    for (; *words; words++)
        if (strcmp(*words, "--json") != 0)
            *kept++ = *words;
    *kept = NULL;
    return kept != words;
}

int command_config(int argc, char **argv)
{
    (void)argc;
    static struct gs_sources sources;
    bool wants_json = take_json_flag(argv);
    struct flags flags = flags_parse(argv, EXIT_USAGE);
    if (flags.wants_help || *flags.rest)
        return usage_of("config", flags.wants_help ? "--help" : *flags.rest);
    gs_sources_read(&sources, &flags.given);
    /* Whoever asks this wants to hear of a mistyped name, even if jobs are to be quiet. */
    sources.settings.verbosity = GS_NORMAL;
    obey_outer_run(&sources);
    if (!gs_sources_review(&sources))
        return EXIT_USAGE;
    (wants_json ? print_json : print_text)(&sources);
    return 0;
}
