#include "settings/sources.h"

#include "base/proc.h"
#include "settings/config_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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

static struct gs_text emptied(char (*buffer)[PATH_MAX])
{
    **buffer = '\0';
    return (struct gs_text){.data = *buffer, .capacity = sizeof *buffer};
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
    else if (origin.source == GS_FROM_HAMI)
        gs_text_add(text, "the environment variable%s %s",
                    strchr(sources->hami_variables, ',') ? "s" : "", sources->hami_variables);
    else if (origin.source == GS_FROM_FLAG)
        gs_text_add(text, "the flag %s", gs_setting_flag(id).text);
    else
        gs_text_add(text, origin.source == GS_FROM_DEFAULT ? "the default" : "the outer run");
}

/* A relative path starts beside `file` if there is one, and else in the current folder. */
static void add_absolute(struct gs_text *out, const char *path, const char *file)
{
    const char *home = gs_getenv("HOME");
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
    struct gs_text resolved = emptied(&sources->resolved), reason = GS_TEXT(192);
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
    struct gs_text value = emptied(&sources->expanded);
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

/*
 * Whether a variable is as it was at the earlier reading. If so, a relative path in it must keep
 * its meaning, though the program may have changed its folder since.
 */
static bool is_unchanged(const char *value, uint64_t *hash, const uint64_t *earlier_hash)
{
    *hash = gs_hash(GS_HASH_SEED, value, strlen(value));
    return earlier_hash && *earlier_hash == *hash;
}

static void locate_files(struct gs_sources *sources, const char *named)
{
    struct gs_text path = emptied(&sources->files[GS_FROM_SYSTEM_FILE].path);
    gs_text_add(&path, SYSTEM_FILE);

    const char *folder = gs_getenv("XDG_CONFIG_HOME"), *home = gs_getenv("HOME");
    path = emptied(&sources->files[GS_FROM_USER_FILE].path);
    if (folder && *folder == '/')
        gs_text_add(&path, "%s/gpushim/gpushim.conf", folder);
    else if (home && *home == '/')
        gs_text_add(&path, "%s/.config/gpushim/gpushim.conf", home);

    const struct gs_sources *earlier = sources->earlier;
    path = emptied(&sources->files[GS_FROM_NAMED_FILE].path);
    if (!named || !*named)
        return;
    if (is_unchanged(named, &sources->config_hash, earlier ? &earlier->config_hash : NULL))
        named = earlier->files[GS_FROM_NAMED_FILE].path;
    add_absolute(&path, named, NULL);
}

static void read_variable(struct gs_sources *sources, enum gs_setting_id id)
{
    const struct gs_sources *earlier = sources->earlier;
    const char *value = gs_getenv(gs_setting_variable(id).text);
    if (!value || !*value)
        return;
    if (is_unchanged(value, &sources->variable_hashes[id],
                     earlier ? &earlier->variable_hashes[id] : NULL) &&
        earlier->origins[id].source == GS_FROM_ENVIRONMENT)
        value = earlier->values[id];
    gs_sources_set(sources, id, value, (struct gs_origin){.source = GS_FROM_ENVIRONMENT});
}

/* Returns the value of one of HAMi's variables if it sets a cap. To HAMi, 0 is as good as unset. */
static const char *hami_cap(struct gs_sources *sources, const char *name)
{
    const char *value = gs_getenv(name);
    struct gs_text reason = GS_TEXT(192);
    uint64_t bytes = 0;
    if (value && *value && !gs_parse_size(value, &bytes, &reason)) {
        add_problem(&sources->errors, "bad limit \"%.80s\" in the environment variable %s: %s",
                    value, name, reason.data);
        return NULL;
    }
    return bytes ? value : NULL;
}

/* A device's own variable beats the common one, even if it is larger. */
static void read_hami_limit(struct gs_sources *sources)
{
    struct gs_text limit = emptied(&sources->expanded);
    struct gs_text names = {.data = sources->hami_variables,
                            .capacity = sizeof sources->hami_variables};
    for (int device = 0; device <= GS_MAX_DEVICES; device++) {
        bool is_common = device == GS_MAX_DEVICES;
        struct gs_text name = GS_TEXT(40);
        gs_text_add(&name, is_common ? GS_HAMI_VARIABLE : GS_HAMI_VARIABLE "_%d", device);
        const char *cap = hami_cap(sources, name.data);
        if (!cap)
            continue;
        if (is_common)
            gs_text_add(&limit, limit.length ? ",*=%s" : "%s", cap);
        else
            gs_text_add(&limit, "%s%d=%s", limit.length ? "," : "", device, cap);
        gs_text_add(&names, "%s%s", names.length ? ", " : "", name.data);
    }
    if (limit.length)
        gs_sources_set(sources, GS_SETTING_limit, limit.data,
                       (struct gs_origin){.source = GS_FROM_HAMI});
}

static void warn_if_unknown(struct gs_sources *sources, const char *assignment)
{
    size_t length = strcspn(assignment, "=");
    if (!gs_starts_with(assignment, GS_PREFIX) || gs_starts_with(assignment, GS_OUTER_PREFIX) ||
        !assignment[length] || !assignment[length + 1])
        return;
    struct gs_short_text variable = gs_setting_variable(
        gs_setting_nearest(assignment + strlen(GS_PREFIX), length - strlen(GS_PREFIX)));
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
    locate_files(sources, flags->config ? flags->config : gs_getenv(GS_CONFIG_VARIABLE));
    for (enum gs_source source = GS_FROM_SYSTEM_FILE; is_file(source); source++)
        read_file(sources, source);

    for (int id = 0; id < GS_SETTING_COUNT; id++) {
        read_variable(sources, id);
        if (flags->values[id])
            gs_sources_set(sources, id, flags->values[id],
                           (struct gs_origin){.source = GS_FROM_FLAG});
    }
    if (sources->origins[GS_SETTING_limit].source == GS_FROM_DEFAULT)
        read_hami_limit(sources);
    check_spill(sources);
    gs_each_variable(warn_if_unknown, sources);
}
