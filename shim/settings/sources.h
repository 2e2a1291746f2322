/* Where settings come from. A flag beats the environment, which beats the files. */
#ifndef GS_SETTINGS_SOURCES_H
#define GS_SETTINGS_SOURCES_H

#include "settings/table.h"

#define GS_PREFIX "GPUSHIM_"
#define GS_CONFIG_VARIABLE "GPUSHIM_CONFIG"
/* Of the variables in which `gpushim run` passes its limit to a run inside it. */
#define GS_OUTER_PREFIX "GPUSHIM_OUTER_"
/* HAMi's limit for every device. With _0, _1 and so on it is that of one. */
#define GS_HAMI_VARIABLE "CUDA_DEVICE_MEMORY_LIMIT"

/* Each beats those before it. */
enum gs_source {
    GS_FROM_DEFAULT,
    GS_FROM_HAMI,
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
    char hami_variables[256]; /* those that have set the limit */

    /* The rest is the reader's. Its long texts are here, since a thread's stack may be small. */
    const struct gs_sources *earlier; /* this process's last reading, or NULL */
    uint64_t variable_hashes[GS_SETTING_COUNT], config_hash;
    char expanded[PATH_MAX], resolved[PATH_MAX];
};

/* `sources` starts as zeros, but for `earlier`. Prints nothing. */
void gs_sources_read(struct gs_sources *sources, const struct gs_flags *flags);

/* Lays one more value over the others, or adds an error. */
bool gs_sources_set(struct gs_sources *sources, enum gs_setting_id id, const char *value,
                    struct gs_origin origin);

/* "the flag --limit", "/etc/gpushim.conf:3" */
void gs_sources_describe(const struct gs_sources *sources, enum gs_setting_id id,
                         struct gs_origin origin, struct gs_text *text);

/* Visits the assignments that may bear on the settings, among them those that have been dropped. */
void gs_each_variable(void (*visit)(struct gs_sources *, const char *assignment),
                      struct gs_sources *sources);

/* It changes when the environment does. It is cheap, and makes no system call. */
uint64_t gs_environment_hash(void);

#endif
