/* The flags of `run` and `config`: one for each setting, and --gpus and --config. */
#ifndef GPUSHIM_FLAGS_H
#define GPUSHIM_FLAGS_H

#include "settings/sources.h"

struct flags {
    struct gs_flags given; /* the settings, and --config */
    const char *gpus;
    bool wants_help;
    char **rest; /* the words after the flags */
};

/* argv[0] is the subcommand. After a mistake this says so, and exits with `error_status`. */
struct flags flags_parse(char **argv, int error_status);

struct flag {
    struct gs_short_text name;
    const char *placeholder, *suggestions, *meaning, *fallback;
};

/* The settings come first, each at its id. */
enum {
    FLAG_GPUS = GS_SETTING_COUNT,
    FLAG_CONFIG,
    FLAG_COUNT
};
struct flag flag_at(int index);

#endif
