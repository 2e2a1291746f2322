#include "settings/table.h"

#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Each kind's placeholder and suggestions. Its parser is parse_KIND. */
#define KIND_duration "TIME", "forever"
#define KIND_limit "LIMIT", "none"
#define KIND_list "NAMES", "none"
#define KIND_log "PATH", "auto stderr off"
#define KIND_mode "MODE", "on observe off"
#define PASSWD_BYTES 16384

#define KIND_name "NAME", "none"
#define KIND_path "FOLDER", "auto"
#define KIND_reserve "SIZE", "auto"
#define KIND_size "SIZE", ""
#define KIND_switch GS_SWITCH, "on off"
#define KIND_threshold "SIZE", "auto unlimited"
#define KIND_verbosity "LEVEL", "quiet normal debug"

#define ROW(name, kind, ...) {#name, KIND_##kind, __VA_ARGS__},
const struct gs_setting gs_setting_table[GS_SETTING_COUNT] = {GS_SETTINGS(ROW)};

static int choose(const char *text, const char *const words[3], struct gs_text *error)
{
    for (int i = 0; i < 3; i++)
        if (gs_is_word(text, words[i]))
            return i;
    gs_text_add(error, "it must be %s, %s or %s", words[0], words[1], words[2]);
    return -1;
}

static bool parse_mode(const char *text, enum gs_mode *mode, struct gs_text *error)
{
    int choice = choose(text, (const char *[]){"on", "observe", "off"}, error);
    *mode = (enum gs_mode)choice;
    return choice >= 0;
}

static bool parse_verbosity(const char *text, enum gs_verbosity *verbosity, struct gs_text *error)
{
    int choice = choose(text, (const char *[]){"quiet", "normal", "debug"}, error);
    *verbosity = (enum gs_verbosity)choice;
    return choice >= 0;
}

static bool parse_switch(const char *text, bool *on, struct gs_text *error)
{
    static const char *const words[] = {"off", "on", "no", "yes", "false", "true", "0", "1"};
    for (size_t i = 0; i < GS_COUNT(words); i++)
        if (gs_is_word(text, words[i])) {
            *on = i % 2;
            return true;
        }
    return gs_fail(error, "it must be on or off");
}

#define parse_limit gs_parse_limit
#define parse_duration gs_parse_duration

static bool parse_size(const char *text, uint64_t *bytes, struct gs_text *error)
{
    *bytes = 0;
    return gs_is_word(text, "none") || gs_parse_size(text, bytes, error);
}

static bool parse_reserve(const char *text, uint64_t *bytes, struct gs_text *error)
{
    *bytes = GS_AUTO;
    return gs_is_word(text, "auto") || parse_size(text, bytes, error);
}

static bool parse_threshold(const char *text, uint64_t *bytes, struct gs_text *error)
{
    *bytes = gs_is_word(text, "auto") ? GS_AUTO : GS_UNLIMITED;
    if (*bytes == GS_AUTO || gs_is_word(text, "unlimited") || gs_parse_size(text, bytes, error))
        return true;
    return gs_fail(error, " (auto and unlimited are valid too)");
}

static bool copy(char *target, size_t capacity, const char *text, struct gs_text *error)
{
    if ((size_t)snprintf(target, capacity, "%s", text) < capacity)
        return true;
    return gs_fail(error, "it is longer than %zu characters", capacity - 1);
}

/* An empty value leaves a lower layer's in force, so it takes a word to undo that one. */
static const char *empty_if(const char *text, const char *word)
{
    return gs_is_word(text, word) ? "" : text;
}

/* Not $USER, which cron and containers may lack: every process must arrive at the same name. */
static void add_user(struct gs_text *text)
{
    struct passwd entry, *found = NULL;
    char *buffer = malloc(PASSWD_BYTES);
    if (buffer && getpwuid_r(geteuid(), &entry, buffer, PASSWD_BYTES, &found) == 0 && found)
        gs_text_add(text, "%s", found->pw_name);
    else
        gs_text_add(text, "%u", geteuid());
    free(buffer);
}

static bool parse_name(const char *text, char (*name)[GS_NAME_CAPACITY], struct gs_text *error)
{
    struct gs_text whole = GS_TEXT(2 * (size_t)GS_NAME_CAPACITY);
    text = empty_if(text, "none");
    for (const char *mark; (mark = strstr(text, "%u")); text = mark + strlen("%u")) {
        gs_text_add(&whole, "%.*s", (int)(mark - text), text);
        add_user(&whole);
    }
    gs_text_add(&whole, "%s", text);
    return copy(*name, sizeof *name, whole.data, error);
}

static bool parse_list(const char *text, char (*list)[GS_LIST_CAPACITY], struct gs_text *error)
{
    if (!strpbrk(text, ";*?[]\"'"))
        return copy(*list, sizeof *list, empty_if(text, "none"), error);
    return gs_fail(error, "it must be whole names with commas between, as in nvtop, Xorg");
}

static bool parse_path(const char *text, char (*path)[PATH_MAX], struct gs_text *error)
{
    return copy(*path, sizeof *path, empty_if(text, "auto"), error);
}

/* Nobody who writes GPUSHIM_LOG=0 wants a file of that name. */
static enum gs_log_kind log_kind(const char *text)
{
    bool on = false;
    if (parse_switch(text, &on, &GS_TEXT(1)))
        return on ? GS_LOG_DEFAULT : GS_LOG_OFF;
    return !*empty_if(text, "auto")     ? GS_LOG_DEFAULT
           : gs_is_word(text, "none")   ? GS_LOG_OFF
           : gs_is_word(text, "stderr") ? GS_LOG_STDERR
                                        : GS_LOG_PATH;
}

static bool parse_log(const char *text, struct gs_log_setting *log, struct gs_text *error)
{
    if (gs_is_word(text, "stdout"))
        return gs_fail(error, "stdout is the program's own; write stderr, or a file");
    log->kind = log_kind(text);
    return parse_path(log->kind == GS_LOG_PATH ? text : "", &log->path, error);
}

bool gs_setting_is_path(enum gs_setting_id id, const char *value)
{
    if (id == GS_SETTING_log)
        return log_kind(value) == GS_LOG_PATH && !gs_is_word(value, "stdout");
    return *empty_if(value, "auto") && strcmp(gs_setting_table[id].placeholder, "FOLDER") == 0;
}

#define PARSE(name, kind, ...)                                                                     \
    case GS_SETTING_##name:                                                                        \
        return parse_##kind(value, &settings->name, error);

bool gs_settings_set(struct gs_settings *settings, enum gs_setting_id id, const char *value,
                     struct gs_text *error)
{
    snprintf(settings->spelled[id], sizeof settings->spelled[id], "%s", value);
    switch (id) {
        GS_SETTINGS(PARSE)
    default:
        return false;
    }
}

bool gs_setting_values_agree(enum gs_setting_id id, const char *one, const char *other)
{
    if (strcmp(one, other) == 0)
        return true;
    struct gs_settings *both = calloc(2, sizeof *both);
    if (!both)
        return true; /* the later line wins, which is better than a false complaint */
    bool agree = gs_settings_set(&both[0], id, one, &GS_TEXT(1)) &&
                 gs_settings_set(&both[1], id, other, &GS_TEXT(1)) &&
                 memcmp(&both[0], &both[1], offsetof(struct gs_settings, spelled)) == 0;
    free(both);
    return agree;
}

bool gs_is_excluded(const struct gs_settings *settings, const char *program)
{
    static const char separators[] = ",: \t";
    for (const char *list = settings->exclude; *(list += strspn(list, separators));) {
        size_t length = strcspn(list, separators);
        const char *slash = memrchr(list, '/', length), *name = slash ? slash + 1 : list;
        list += length;
        if ((size_t)(list - name) == strlen(program) && gs_starts_with(name, program))
            return true;
    }
    return false;
}

static char upper(char c)
{
    if (c == '-' || c == ' ')
        return '_';
    return (char)(c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c);
}

struct gs_short_text gs_setting_variable(enum gs_setting_id id)
{
    struct gs_short_text variable;
    snprintf(variable.text, sizeof variable.text, "GPUSHIM_%s", gs_setting_table[id].name);
    for (char *c = variable.text; *c; c++)
        *c = upper(*c);
    return variable;
}

struct gs_short_text gs_setting_flag(enum gs_setting_id id)
{
    struct gs_short_text flag;
    snprintf(flag.text, sizeof flag.text, "--%s", gs_setting_table[id].name);
    for (char *c = flag.text; (c = strchr(c, '_'));)
        *c = '-';
    return flag;
}

/* Levenshtein's, in one row. */
size_t gs_name_distance(const char *given, size_t given_length, const char *known)
{
    size_t row[32] = {0}, known_length = strnlen(known, GS_COUNT(row) - 1);
    for (size_t j = 0; j <= known_length; j++)
        row[j] = j;
    for (size_t i = 0; i < given_length; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= known_length; j++) {
            size_t replaced = diagonal + (upper(given[i]) != upper(known[j - 1]));
            diagonal = row[j];
            row[j] = gs_min(replaced, gs_min(row[j], row[j - 1]) + 1);
        }
    }
    return row[known_length];
}

enum gs_setting_id gs_setting_nearest(const char *name, size_t length)
{
    enum gs_setting_id nearest = 0;
    for (int id = 1; id < GS_SETTING_COUNT; id++)
        if (gs_name_distance(name, length, gs_setting_table[id].name) <
            gs_name_distance(name, length, gs_setting_table[nearest].name))
            nearest = id;
    return nearest;
}

int gs_setting_named(const char *name, size_t length)
{
    for (int id = 0; id < GS_SETTING_COUNT; id++)
        if (length == strlen(gs_setting_table[id].name) &&
            gs_name_distance(name, length, gs_setting_table[id].name) == 0)
            return id;
    return -1;
}
