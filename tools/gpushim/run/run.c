/* gpushim run: sets up the environment and execs, so nothing of ours stays beside the job. */
#include "run.h"

#include "../commands.h"
#include "../flags.h"
#include "settings/settings.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define TENSORFLOW_MARGIN "TF_DEVICE_MIN_SYS_MEMORY_IN_MB"
#define OUTER_MARGIN GS_OUTER_PREFIX "TENSORFLOW_MARGIN"
#define TENSORFLOW_SMALLEST_MARGIN (225 * GS_MIB)

void run_export(const char *variable, const char *value)
{
    if (setenv(variable, value, true) == 0)
        return;
    gs_say_always("cannot set %s: %m", variable);
    exit(EXIT_RUN_FAILED);
}

static void join_a_group(struct gs_sources *sources)
{
    if (*sources->settings.group)
        return;
    struct gs_text name = GS_TEXT(GS_NAME_CAPACITY);
    run_make_up_group(&name);
    gs_sources_set(sources, GS_SETTING_group, name.data,
                   (struct gs_origin){.source = GS_FROM_ENVIRONMENT});
}

/*
 * The library reads the files itself, and in the environment their values would beat the file of
 * an inner run. Variables are set again for their paths, which must survive a change of folder.
 */
static void export_settings(const struct gs_sources *sources)
{
    for (int id = 0; id < GS_SETTING_COUNT; id++)
        if (sources->origins[id].source >= GS_FROM_ENVIRONMENT)
            run_export(gs_setting_variable(id).text, sources->values[id]);
    if (sources->files[GS_FROM_NAMED_FILE].was_read)
        run_export(GS_CONFIG_VARIABLE, sources->files[GS_FROM_NAMED_FILE].path);
}

/* A site's `mode = observe` must not make a user believe in a limit. So this is never quiet. */
static void warn_of_idle_limit(const struct gs_sources *sources)
{
    struct gs_origin mode = sources->origins[GS_SETTING_mode];
    if (!sources->settings.limit.is_set || sources->settings.mode == GS_MODE_ON ||
        mode.source >= GS_FROM_ENVIRONMENT ||
        mode.source >= sources->origins[GS_SETTING_limit].source)
        return;
    struct gs_text where = GS_TEXT(PATH_MAX + 16);
    gs_sources_describe(sources, GS_SETTING_mode, mode, &where);
    gs_say_always("warning: the limit %s does not hold, because mode is %s in %s; add --mode on",
                  sources->values[GS_SETTING_limit], sources->values[GS_SETTING_mode], where.data);
}

static bool user_has_set_margin(void)
{
    const char *margin = getenv(TENSORFLOW_MARGIN), *of_outer_run = getenv(OUTER_MARGIN);
    return margin && !(of_outer_run && strcmp(margin, of_outer_run) == 0);
}

/*
 * TensorFlow keeps up to 1800 MiB back from what it is told, mostly for the context and its code,
 * which the limit does not count. The library tops this smaller margin up to its own reserve.
 */
static void trim_tensorflow_margin(const struct gs_settings *settings)
{
    if (!settings->limit.is_set || settings->mode != GS_MODE_ON || user_has_set_margin())
        return;
    uint64_t margin = TENSORFLOW_SMALLEST_MARGIN;
    for (int device = 0; device < GS_MAX_DEVICES; device++)
        if (settings->limit.of_device[device].bytes)
            margin = gs_min(margin, settings->limit.of_device[device].bytes / 8);
    struct gs_text mebibytes = GS_TEXT(24);
    gs_text_add(&mebibytes, "%" PRIu64, gs_max(margin / GS_MIB, 1));
    run_export(TENSORFLOW_MARGIN, mebibytes.data);
    run_export(OUTER_MARGIN, mebibytes.data);
}

static bool prepare_environment(const struct flags *flags)
{
    struct gs_sources *sources = flags_read_settings(flags);
    run_obey_outer(sources);
    if (!gs_sources_review(sources) || !run_preload_library())
        return false;
    warn_of_idle_limit(sources);
    join_a_group(sources);
    export_settings(sources);
    run_bind_inner(sources);
    trim_tensorflow_margin(&sources->settings);
    return true;
}

int command_run(int argc, char **argv)
{
    (void)argc;
    struct flags flags;
    if (!flags_parse(argv, &flags))
        return EXIT_RUN_FAILED;
    if (flags.wants_help)
        return usage_of("run", "--help");
    if (!*flags.rest) {
        gs_say_always("run needs a command, as in: gpushim run --limit 6G -- python train.py");
        return EXIT_RUN_FAILED;
    }
    if (!prepare_environment(&flags))
        return EXIT_RUN_FAILED;
    /* gs_settings() and gs_say() read the environment once, so they serve only from here on. */
    run_check_program(*flags.rest);
    if (flags.gpus && !run_claim_gpus(flags.gpus))
        return EXIT_RUN_FAILED;
    return run_exec_program(flags.rest);
}
