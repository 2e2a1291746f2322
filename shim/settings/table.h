/* The one table of settings, behind the files, the environment, the flags and the help. */
#ifndef GS_SETTINGS_TABLE_H
#define GS_SETTINGS_TABLE_H

#include "settings/values.h"

#include <limits.h>

/* X(name, kind, default, meaning) */
#define GS_SETTINGS(X)                                                                             \
    X(limit, limit, "none", "Cap on each device: 6G, 50%, or by ordinal 0=6G,1=2G")                \
    X(group, name, "", "Processes that name the same group share one limit")                       \
    X(count_context, switch, "off", "Charge each context's own memory to the limit too")           \
    X(reserve, reserve, "auto", "Memory kept from a framework's pool, for the libraries")          \
    X(reclaim, switch, "on", "Empty the framework's cache when it starves another call")           \
    X(fft_workspace, threshold, "auto", "Largest work area of an unsplit FFT plan")                \
    X(conv_workspace, threshold, "auto", "Largest workspace of an unsliced convolution")           \
    X(wait, duration, "0", "Longest total wait for a device or memory")                            \
    X(need, size, "none", "Memory that must be free at the start, and is then kept for it")        \
    X(give_back, switch, "off", "Empty the framework's cache while another job waits for memory")  \
    X(spill, size, "0", "Host memory to use when device memory runs out")                          \
    X(mode, mode, "on", "on; observe logs and changes nothing; off does nothing")                  \
    X(log, log, "", "A file (%p is the pid, %h the host), a folder, stderr or off")                \
    X(trace, switch, "off", "Record successful calls too")                                         \
    X(profile, switch, "off",                                                                      \
      "Measure the peak, the lines that held it, and the limit that would do")                     \
    X(verbosity, verbosity, "normal", "What goes to stderr: quiet, normal or debug")               \
    X(exclude, list, "", "Names of programs for which the shim is off")                            \
    X(runtime_dir, path, "", "Where groups and live status are kept")                              \
    X(queue_dir, path, "", "Where all users' claims, promises and status are kept")

#define GS_SETTING_ID(name, ...) GS_SETTING_##name,
enum gs_setting_id {
    GS_SETTINGS(GS_SETTING_ID) GS_SETTING_COUNT
};

enum gs_mode {
    GS_MODE_ON,
    GS_MODE_OBSERVE,
    GS_MODE_OFF
};
enum gs_verbosity {
    GS_QUIET,
    GS_NORMAL,
    GS_DEBUG
};
enum gs_log_kind {
    GS_LOG_DEFAULT,
    GS_LOG_PATH,
    GS_LOG_STDERR,
    GS_LOG_OFF
};

struct gs_log_setting {
    enum gs_log_kind kind;
    char path[PATH_MAX];
};

#define GS_NAME_CAPACITY 128
#define GS_LIST_CAPACITY 1024

/* Paths are absolute, so that a later chdir does not move them. */
struct gs_settings {
    struct gs_limit limit;
    char group[GS_NAME_CAPACITY];
    bool count_context;
    uint64_t reserve; /* or GS_AUTO */
    bool reclaim;
    uint64_t fft_workspace; /* or GS_AUTO, GS_UNLIMITED */
    uint64_t conv_workspace;
    uint64_t wait;
    uint64_t need;
    uint64_t spill;
    enum gs_mode mode;
    struct gs_log_setting log;
    bool trace;
    bool profile;
    bool give_back;
    enum gs_verbosity verbosity;
    char exclude[GS_LIST_CAPACITY];
    char runtime_dir[PATH_MAX];
    char queue_dir[PATH_MAX];
    char spelled[GS_SETTING_COUNT][256]; /* each value as it was given, cut if need be */
};

#define GS_SWITCH "on|off"

struct gs_setting {
    const char *name;
    const char *placeholder; /* SIZE in `--spill SIZE` */
    const char *suggestions; /* words that it takes, with spaces between */
    const char *fallback;
    const char *meaning;
};

extern const struct gs_setting gs_setting_table[GS_SETTING_COUNT];

/* After a bad value the setting holds nothing of use. */
bool gs_settings_set(struct gs_settings *settings, enum gs_setting_id id, const char *value,
                     struct gs_text *error);

/* GPUSHIM_LIMIT for `limit`. */
struct gs_short_text gs_setting_variable(enum gs_setting_id id);

/* --fft-workspace for `fft_workspace`. */
struct gs_short_text gs_setting_flag(enum gs_setting_id id);

/* Whether this value names a file or a folder. */
bool gs_setting_is_path(enum gs_setting_id id, const char *value);

/* Whether two valid values mean the same, as 4G and 4096M do. */
bool gs_setting_values_agree(enum gs_setting_id id, const char *one, const char *other);

bool gs_is_excluded(const struct gs_settings *settings, const char *program);

/* Whether `gpushim run` made up this group, so that the job can do without it. */
#define GS_MADE_UP_GROUP "auto:"
static inline bool gs_group_is_made_up(const struct gs_settings *settings)
{
    return gs_starts_with(settings->group, GS_MADE_UP_GROUP);
}

/* The edits between two names. Case does not count, and `-` and a space are as good as `_`. */
size_t gs_name_distance(const char *given, size_t given_length, const char *known);

/* The setting at no distance from the first `length` characters of `name`, or -1. */
int gs_setting_named(const char *name, size_t length);

/* The setting whose name is closest to the first `length` characters of `name`, in any case. */
enum gs_setting_id gs_setting_nearest(const char *name, size_t length);

#endif
