/* Not getopt_long: it takes abbreviations, which every new setting could break. */
#include "flags.h"

#include "settings/settings.h"

#include <stdio.h>
#include <string.h>

#define ROW(name, placeholder, meaning)                                                            \
    {{{"--" #name}, placeholder, "", meaning, ""}, offsetof(struct flags, name)},
static const struct {
    struct flag flag;
    size_t field;
} others[] = {OTHER_FLAGS(ROW)};

bool flag_at(size_t index, struct flag *flag)
{
    if (index >= GS_SETTING_COUNT + GS_COUNT(others))
        return false;
    if (index >= GS_SETTING_COUNT) {
        *flag = others[index - GS_SETTING_COUNT].flag;
        return true;
    }
    const struct gs_setting *setting = &gs_setting_table[index];
    *flag = (struct flag){gs_setting_flag(index), setting->placeholder, setting->suggestions,
                          setting->meaning, setting->fallback};
    return true;
}

static const char **value_of(struct flags *flags, size_t index)
{
    if (index < GS_SETTING_COUNT)
        return &flags->settings[index];
    return (const char **)((char *)flags + others[index - GS_SETTING_COUNT].field);
}

static bool find(const char *word, size_t length, size_t *index, struct flag *found)
{
    size_t least = SIZE_MAX;
    struct flag flag;
    for (size_t i = 0; flag_at(i, &flag); i++) {
        size_t distance = gs_name_distance(word, length, flag.name.text);
        if (distance < least) {
            least = distance;
            *index = i;
            *found = flag;
        }
    }
    if (least)
        gs_say_always("%.*s is not a flag; did you mean %s?", (int)length, word, found->name.text);
    return least == 0;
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
static bool is_switch_value(size_t index, char **word)
{
    static struct gs_settings trial;
    return gs_settings_set(&trial, index, *word, &GS_TEXT(1)) ||
           (word[1] && gs_starts_with(word[1], "--") && has_end_mark(word));
}

static const char *next_value(const struct flag *flag, size_t index, char ***words)
{
    const char *next = (*words)[1];
    bool is_value = next && !gs_starts_with(next, "--");
    if (strcmp(flag->placeholder, GS_SWITCH) == 0 &&
        !(is_value && is_switch_value(index, *words + 1)))
        return "on";
    *words += is_value;
    return is_value ? next : "";
}

/* Leaves `*words` at the last word that the flag has used. */
static bool parse_flag(char ***words, struct flags *flags)
{
    const char *word = **words;
    size_t length = strcspn(word, "="), index = 0;
    struct flag flag = {0};
    if (!find(word, length, &index, &flag))
        return false;
    const char *value = word[length] ? word + length + 1 : next_value(&flag, index, words);
    if (!*value) {
        gs_say_always("%s needs a value: %s %s", flag.name.text, flag.name.text, flag.placeholder);
        return false;
    }
    /* The last one holds, so that a script can add to the flags of a wrapper. */
    *value_of(flags, index) = value;
    return true;
}

bool flags_parse(char **argv, struct flags *flags)
{
    *flags = (struct flags){0};
    char **words = argv + 1;
    for (; *words && **words == '-' && strcmp(*words, "--") != 0; words++)
        if (strcmp(*words, "--help") == 0 || strcmp(*words, "-h") == 0)
            flags->wants_help = true;
        else if (!parse_flag(&words, flags))
            return false;
    flags->rest = words + (*words && strcmp(*words, "--") == 0);
    return true;
}

struct gs_sources *flags_read_settings(const struct flags *flags)
{
    static struct gs_sources sources;
    struct gs_flags given = {.config = flags->config};
    memcpy(given.values, flags->settings, sizeof given.values);
    gs_sources_read(&sources, &given);
    return &sources;
}
