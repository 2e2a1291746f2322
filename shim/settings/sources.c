#include "settings/sources.h"

#include "base/proc.h"
#include "settings/config_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PREFIX "GPUSHIM_"
#define SYSTEM_FILE "/etc/gpushim.conf"

static GS_PRINTF(2) void add_problem(struct gs_problems *problems, const char *format, ...)
{
    if (problems->count++ >= GS_COUNT(problems->kept))
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problems->kept[problems->count - 1], sizeof problems->kept[0], format, arguments);
    va_end(arguments);
}

static bool is_file(enum gs_source source)
{
    return source >= GS_FROM_SYSTEM_FILE && source <= GS_FROM_NAMED_FILE;
}

void gs_sources_describe(const struct gs_sources *sources, enum gs_setting_id id,
                         struct gs_origin origin, struct gs_text *text)
{
    if (is_file(origin.source))
        gs_text_add(text, "%s:%u", sources->files[origin.source].path, origin.line);
    else if (origin.source == GS_FROM_ENVIRONMENT)
        gs_text_add(text, "the environment variable %s", gs_setting_variable(id).text);
    else if (origin.source == GS_FROM_FLAG)
        gs_text_add(text, "the flag %s", gs_setting_flag(id).text);
    else
        gs_text_add(text, origin.source == GS_FROM_DEFAULT ? "the default" : "the outer run");
}

/* A relative path starts beside `file` if there is one, and else in the current folder. */
static void add_absolute(struct gs_text *out, const char *path, const char *file)
{
    const char *home = secure_getenv("HOME");
    if (*path == '~' && (!path[1] || path[1] == '/') && home && *home == '/') {
        gs_text_add(out, "%s%s", home, path + 1);
        return;
    }
    if (*path != '/' && file) {
        gs_text_add(out, "%.*s", (int)(gs_file_name(file) - file), file);
    } else if (*path != '/' && getcwd(out->data, out->capacity)) {
        out->length = strlen(out->data);
        gs_text_add(out, "%s", out->length > 1 ? "/" : "");
    }
    gs_text_add(out, "%s", path);
}

static void add_resolved(const struct gs_sources *sources, enum gs_setting_id id, const char *value,
                         enum gs_source source, struct gs_text *out)
{
    if (gs_setting_is_path(id, value))
        add_absolute(out, value, is_file(source) ? sources->files[source].path : NULL);
    else
        gs_text_add(out, "%s", value);
}

static void refuse(struct gs_sources *sources, enum gs_setting_id id, const char *value,
                   struct gs_origin origin, const char *reason)
{
    struct gs_text where = GS_TEXT(384);
    gs_sources_describe(sources, id, origin, &where);
    add_problem(&sources->errors, "bad %s \"%.80s\" in %s: %s", gs_setting_table[id].name, value,
                where.data, reason);
}

bool gs_sources_set(struct gs_sources *sources, enum gs_setting_id id, const char *value,
                    struct gs_origin origin)
{
    struct gs_text resolved = GS_TEXT(PATH_MAX), reason = GS_TEXT(192);
    add_resolved(sources, id, value, origin.source, &resolved);
    if (resolved.cut || !gs_settings_set(&sources->settings, id, resolved.data, &reason)) {
        refuse(sources, id, value, origin, resolved.cut ? "it is too long" : reason.data);
        /* A mistake in one layer must not undo `mode = off` in the one below. */
        gs_settings_set(&sources->settings, id, sources->values[id], &reason);
        return false;
    }
    memcpy(sources->values[id], resolved.data, resolved.length + 1);
    sources->origins[id] = origin;
    return true;
}

static void set_from_file(struct gs_sources *sources, enum gs_setting_id id, const char *value,
                          struct gs_origin origin)
{
    struct gs_origin earlier = sources->origins[id];
    char *before = earlier.source == origin.source ? strdup(sources->values[id]) : NULL;
    if (gs_sources_set(sources, id, value, origin) && before &&
        !gs_setting_values_agree(id, before, sources->values[id]))
        add_problem(&sources->errors,
                    "%s:%u: %s is \"%.80s\" here and \"%.80s\" on line %u; keep one",
                    sources->files[origin.source].path, origin.line, gs_setting_table[id].name,
                    sources->values[id], before, earlier.line);
    free(before);
}

static void read_line(struct gs_sources *sources, char *text, struct gs_origin origin)
{
    const char *path = sources->files[origin.source].path;
    struct gs_text reason = GS_TEXT(192);
    struct gs_config_line line;
    if (!gs_config_parse(text, &line, &reason)) {
        add_problem(&sources->errors, "%s:%u: %s", path, origin.line, reason.data);
        return;
    }
    if (!line.key)
        return;
    int id = gs_setting_named(line.name, strlen(line.name));
    struct gs_text value = GS_TEXT(PATH_MAX);
    if (id < 0)
        add_problem(&sources->warnings, "%s:%u: %.80s is not a setting; did you mean %s?", path,
                    origin.line, line.key,
                    gs_setting_table[gs_setting_nearest(line.name, strnlen(line.name, 80))].name);
    else if (!gs_config_expand(&line, &value, &reason))
        refuse(sources, id, line.value, origin, reason.data);
    else if (value.length)
        set_from_file(sources, id, value.data, origin);
}

static void read_file(struct gs_sources *sources, enum gs_source source)
{
    struct gs_source_file *file = &sources->files[source];
    struct stat status;
    /* A home that we may not enter, as after `docker run --user`, holds no file of ours. */
    if (!*file->path || (source != GS_FROM_NAMED_FILE && stat(file->path, &status) != 0))
        return;
    struct gs_text reason = GS_TEXT(192);
    char *text = gs_config_read(file->path, &reason);
    if (!text)
        add_problem(&sources->errors, "cannot use the config file %s: %s", file->path, reason.data);
    file->was_read = text;
    struct gs_origin origin = {source, 1};
    for (char *rest = text; rest; origin.line++)
        read_line(sources, strsep(&rest, "\n"), origin);
    free(text);
}

static struct gs_text path_of(struct gs_sources *sources, enum gs_source source)
{
    return (struct gs_text){.data = sources->files[source].path, .capacity = PATH_MAX};
}

static void locate_files(struct gs_sources *sources, const char *named)
{
    struct gs_text path = path_of(sources, GS_FROM_SYSTEM_FILE);
    gs_text_add(&path, SYSTEM_FILE);

    const char *folder = secure_getenv("XDG_CONFIG_HOME"), *home = secure_getenv("HOME");
    path = path_of(sources, GS_FROM_USER_FILE);
    if (folder && *folder == '/')
        gs_text_add(&path, "%s/gpushim/gpushim.conf", folder);
    else if (home && *home == '/')
        gs_text_add(&path, "%s/.config/gpushim/gpushim.conf", home);

    path = path_of(sources, GS_FROM_NAMED_FILE);
    if (named && *named)
        add_absolute(&path, named, NULL);
}

static void warn_if_unknown(struct gs_sources *sources, const char *assignment)
{
    size_t length = strcspn(assignment, "=");
    if (!gs_starts_with(assignment, PREFIX) || gs_starts_with(assignment, GS_OUTER_PREFIX) ||
        !assignment[length] || !assignment[length + 1])
        return;
    struct gs_short_text variable = gs_setting_variable(
        gs_setting_nearest(assignment + strlen(PREFIX), length - strlen(PREFIX)));
    const char *nearest = gs_name_distance(assignment, length, GS_CONFIG_VARIABLE) <
                                  gs_name_distance(assignment, length, variable.text)
                              ? GS_CONFIG_VARIABLE
                              : variable.text;
    if (strlen(nearest) != length || !gs_starts_with(assignment, nearest))
        add_problem(&sources->warnings, "%.*s is not a setting; did you mean %s?",
                    (int)gs_min(length, 80), assignment, nearest);
}

/*
 * Spilled memory is pinned, so a job that took more than there is would be killed and not slowed.
 * Only the final value counts: a site's file may hold one that is too much for this job's cgroup.
 */
static void check_spill(struct gs_sources *sources)
{
    bool is_cgroup_limit = false;
    uint64_t most = sources->settings.spill ? gs_host_memory_total(&is_cgroup_limit) : 0;
    if (sources->settings.spill <= most)
        return;
    struct gs_text reason = GS_TEXT(192);
    gs_text_add(&reason, "it is more than the %s of memory that this %s",
                gs_readable_size(most).text, is_cgroup_limit ? "job's cgroup allows" : "host has");
    refuse(sources, GS_SETTING_spill, sources->values[GS_SETTING_spill],
           sources->origins[GS_SETTING_spill], reason.data);
}

void gs_sources_read(struct gs_sources *sources, const struct gs_flags *flags)
{
    for (int id = 0; id < GS_SETTING_COUNT; id++)
        gs_sources_set(sources, id, gs_setting_table[id].fallback, (struct gs_origin){0});
    locate_files(sources, flags->config ? flags->config : secure_getenv(GS_CONFIG_VARIABLE));
    for (enum gs_source source = GS_FROM_SYSTEM_FILE; is_file(source); source++)
        read_file(sources, source);

    for (int id = 0; id < GS_SETTING_COUNT; id++) {
        const char *value = secure_getenv(gs_setting_variable(id).text);
        if (value && *value)
            gs_sources_set(sources, id, value, (struct gs_origin){.source = GS_FROM_ENVIRONMENT});
        if (flags->values[id])
            gs_sources_set(sources, id, flags->values[id],
                           (struct gs_origin){.source = GS_FROM_FLAG});
    }
    check_spill(sources);
    for (char **assignment = environ; assignment && *assignment; assignment++)
        warn_if_unknown(sources, *assignment);
}
