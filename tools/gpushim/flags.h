/* The flags of `run` and `config`: one for each setting, and those of OTHER_FLAGS. */
#ifndef GPUSHIM_FLAGS_H
#define GPUSHIM_FLAGS_H

#include "settings/sources.h"

/* X(name, placeholder, meaning). Each takes a value, and is a field of struct flags. */
#define OTHER_FLAGS(X)                                                                             \
    X(gpus, "N", "Claim N GPUs for the job, first come first served; see --wait")                  \
    X(config, "FILE", "A config file to lay over the system's and the user's")

#define FLAG_FIELD(name, ...) const char *name;
struct flags {
    const char *settings[GS_SETTING_COUNT];
    OTHER_FLAGS(FLAG_FIELD)
    bool wants_help;
    char **rest; /* the words after the flags */
};

/* argv[0] is the subcommand. False after an error has been printed. */
bool flags_parse(char **argv, struct flags *flags);

/* The settings as these flags leave them. */
struct gs_sources *flags_read_settings(const struct flags *flags);

struct flag {
    struct gs_short_text name;
    const char *placeholder, *suggestions, *meaning;
    const char *fallback;
};

/* The settings come first, each at its id. False past the last. */
bool flag_at(size_t index, struct flag *flag);

#endif
