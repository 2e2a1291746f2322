/* Where settings come from. A flag beats the environment, which beats the files. */
#ifndef GS_SETTINGS_SOURCES_H
#define GS_SETTINGS_SOURCES_H

#include "settings/table.h"

#define GS_CONFIG_VARIABLE "GPUSHIM_CONFIG"
/* Of the variables in which `gpushim run` passes its limit to a run inside it. */
#define GS_OUTER_PREFIX "GPUSHIM_OUTER_"

/* Each beats those before it. */
enum gs_source {
    GS_FROM_DEFAULT,
    GS_FROM_SYSTEM_FILE,
    GS_FROM_USER_FILE,
    GS_FROM_NAMED_FILE,
    GS_FROM_ENVIRONMENT,
    GS_FROM_FLAG,
    GS_FROM_OUTER_RUN
};

struct gs_origin {
    enum gs_source source;
    unsigned line;
};

struct gs_flags {
    const char *config;
    const char *values[GS_SETTING_COUNT];
};

struct gs_problems {
    unsigned count; /* may be more than are kept */
    char kept[8][768];
};

struct gs_sources {
    struct gs_settings settings;
    struct gs_origin origins[GS_SETTING_COUNT];
    char values[GS_SETTING_COUNT][PATH_MAX]; /* uncut, and with paths made absolute */
    struct gs_source_file {
        bool was_read;
        char path[PATH_MAX];
    } files[GS_FROM_NAMED_FILE + 1];
    struct gs_problems errors, warnings;
};

/* `sources` starts as zeros. Prints nothing. */
void gs_sources_read(struct gs_sources *sources, const struct gs_flags *flags);

/* Lays one more value over the others, or adds an error. */
bool gs_sources_set(struct gs_sources *sources, enum gs_setting_id id, const char *value,
                    struct gs_origin origin);

/* "the flag --limit", "/etc/gpushim.conf:3" */
void gs_sources_describe(const struct gs_sources *sources, enum gs_setting_id id,
                         struct gs_origin origin, struct gs_text *text);

#endif
