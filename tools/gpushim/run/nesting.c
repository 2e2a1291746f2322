/*
 * A run inside another run may tighten its limit, but never loosen it.
 *
 * GPUSHIM_LIMIT cannot ensure that, because the inner run's flag beats it. So a run with a limit
 * also exports that limit as GPUSHIM_OUTER_LIMIT, and likewise every setting by which a job could
 * escape it. An inner run lays those over its own settings.
 */
#include "run.h"

#include "../launch.h"

#include <string.h>

static const enum gs_setting_id binding[] = {GS_SETTING_limit,       GS_SETTING_group,
                                             GS_SETTING_mode,        GS_SETTING_exclude,
                                             GS_SETTING_runtime_dir, GS_SETTING_count_context};
static const struct gs_origin outer_run = {.source = GS_FROM_OUTER_RUN};

#define OUTER_VARIABLE(id)                                                                         \
    FORMAT(GS_OUTER_PREFIX "%s", gs_setting_variable(id).text + strlen("GPUSHIM_"))

static const char *outer_value(enum gs_setting_id id)
{
    const char *value = getenv(OUTER_VARIABLE(id));
    return value ? value : "";
}

static void keep_outer(struct gs_sources *sources, enum gs_setting_id id)
{
    if (sources->origins[id].source != GS_FROM_DEFAULT && sources->settings.verbosity >= GS_NORMAL)
        gs_say_always("%s \"%s\" is not used: an outer gpushim run has the limit %s, and an inner "
                      "one can only tighten it",
                      gs_setting_table[id].name, sources->values[id],
                      outer_value(GS_SETTING_limit));
    /* An empty variable would let the library take the value from this run's config file. */
    const char *unset = id == GS_SETTING_runtime_dir ? "auto" : "none";
    gs_sources_set(sources, id, *outer_value(id) ? outer_value(id) : unset, outer_run);
}

static void tighten_limit(struct gs_sources *sources)
{
    const char *spelled = outer_value(GS_SETTING_limit);
    const struct gs_limit *inner = &sources->settings.limit;
    struct gs_limit outer;
    if (!gs_parse_limit(spelled, &outer, &GS_TEXT(1))) {
        gs_sources_set(sources, GS_SETTING_limit, spelled, outer_run); /* for its error */
    } else if (gs_limit_is_within(inner, &outer)) {
        return;
    } else if (gs_limit_is_within(&outer, inner)) {
        keep_outer(sources, GS_SETTING_limit);
    } else {
        /* Which of 6G and 50% is lower depends on the card, so both are kept. */
        gs_sources_set(sources, GS_SETTING_limit,
                       FORMAT("%s & %s", spelled, sources->values[GS_SETTING_limit]), outer_run);
    }
}

void obey_outer_run(struct gs_sources *sources)
{
    if (!*outer_value(GS_SETTING_limit))
        return;
    for (size_t i = 0; i < GS_COUNT(binding); i++) {
        enum gs_setting_id id = binding[i];
        if (id == GS_SETTING_limit)
            tighten_limit(sources);
        else if (id == GS_SETTING_count_context &&
                 (sources->settings.count_context || !*outer_value(id)))
            continue; /* counting more only tightens the limit */
        else if (!gs_setting_values_agree(id, sources->values[id], outer_value(id)))
            keep_outer(sources, id);
    }
}

void bind_inner_runs(const struct gs_sources *sources)
{
    if (!sources->settings.limit.is_set || sources->settings.mode != GS_MODE_ON)
        return;
    for (size_t i = 0; i < GS_COUNT(binding); i++)
        if (*sources->values[binding[i]])
            export_variable(OUTER_VARIABLE(binding[i]), sources->values[binding[i]]);
}
