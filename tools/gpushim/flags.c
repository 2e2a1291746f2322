/* Not getopt_long: it takes abbreviations, which every new setting could break. */
#include "flags.h"

#include "output.h"

#include <string.h>

struct flag flag_at(int index)
{
    if (index == FLAG_GPUS)
        return (struct flag){{"--gpus"},
                             "N",
                             "",
                             "Claim N GPUs for the job, first come first served; see --wait",
                             ""};
    if (index == FLAG_CONFIG)
        return (struct flag){
            {"--config"}, "FILE", "", "A config file to lay over the system's and the user's", ""};
    const struct gs_setting *setting = &gs_setting_table[index];
    return (struct flag){gs_setting_flag(index), setting->placeholder, setting->suggestions,
                         setting->meaning, setting->fallback};
}

static int nearest_flag(const char *word, size_t length)
{
    int nearest = 0;
    for (int i = 1; i < FLAG_COUNT; i++)
        if (gs_name_distance(word, length, flag_at(i).name.text) <
            gs_name_distance(word, length, flag_at(nearest).name.text))
            nearest = i;
    return nearest;
}

static bool has_end_mark(char **words)
{
    while (*words && strcmp(*words, "--") != 0)
        words++;
    return *words;
}

/*
 * A switch may stand alone, as in `--trace python train.py`. But in `--trace of -- python` the word
 * is a mistyped value, and no command.
 */
static bool is_switch_value(int index, char **word)
{
    static struct gs_settings trial;
    return gs_settings_set(&trial, index, *word, &GS_TEXT(1)) ||
           (word[1] && gs_starts_with(word[1], "--") && has_end_mark(word));
}

/* Takes the value from the next word, and if it does so moves `*words` on to it. */
static const char *next_value(const struct flag *flag, int index, char ***words)
{
    const char *next = (*words)[1];
    bool is_value = next && !gs_starts_with(next, "--");
    if (strcmp(flag->placeholder, GS_SWITCH) == 0 &&
        !(is_value && is_switch_value(index, *words + 1)))
        return "on";
    *words += is_value;
    return is_value ? next : "";
}

struct flags flags_parse(char **argv, int error_status)
{
    struct flags flags = {0};
    char **words = argv + 1;
    for (; *words && **words == '-' && strcmp(*words, "--") != 0; words++) {
        const char *word = *words;
        if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            flags.wants_help = true;
            continue;
        }
        size_t length = strcspn(word, "=");
        int index = nearest_flag(word, length);
        struct flag flag = flag_at(index);
        const char *name = flag.name.text;
        if (gs_name_distance(word, length, name))
            DIE(error_status, "%.*s is not a flag; did you mean %s?", (int)length, word, name);
        const char *value = word[length] ? word + length + 1 : next_value(&flag, index, &words);
        if (!*value)
            DIE(error_status, "%s needs a value: %s %s", name, name, flag.placeholder);
        /* The last one holds, so that a script can add to the flags of a wrapper. */
        if (index == FLAG_GPUS)
            flags.gpus = value;
        else if (index == FLAG_CONFIG)
            flags.given.config = value;
        else
            flags.given.values[index] = value;
    }
    flags.rest = words + (*words && strcmp(*words, "--") == 0);
    return flags;
}
