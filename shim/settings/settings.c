#include "settings/settings.h"

#include "process/lock.h"
#include "settings/say.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PREFIX "GPUSHIM_"

const struct gs_settings *_Atomic gs_loaded_settings;

static struct gs_settings settings;
static char errors[GS_SETTING_COUNT][384];

static void read_variable(enum gs_setting_id id)
{
    struct gs_short_text variable = gs_setting_variable(id);
    const char *value = secure_getenv(variable.text);
    struct gs_text reason = GS_TEXT(192);
    if (!value || !*value || gs_settings_set(&settings, id, value, &reason))
        return;
    struct gs_text error = {.data = errors[id], .capacity = sizeof errors[id]};
    gs_text_add(&error, "bad %s \"%.80s\" in the environment variable %s: %s",
                gs_setting_table[id].name, value, variable.text, reason.data);
}

static bool is_listed(const char *list, const char *name)
{
    static const char separators[] = ",: \t";
    while (*(list += strspn(list, separators))) {
        size_t length = strcspn(list, separators);
        if (length == strlen(name) && strncmp(list, name, length) == 0)
            return true;
        list += length;
    }
    return false;
}

const struct gs_settings *gs_settings_load(void)
{
    int saved_errno = errno;
    gs_lock(GS_LOCK_SETTINGS);
    if (!gs_loaded_settings) {
        gs_settings_set_defaults(&settings);
        for (int id = 0; id < GS_SETTING_COUNT; id++)
            read_variable(id);
        if (is_listed(settings.exclude, program_invocation_short_name))
            settings.mode = GS_MODE_OFF;
        gs_loaded_settings = &settings;
    }
    gs_unlock(GS_LOCK_SETTINGS);
    errno = saved_errno;
    return &settings;
}

static void warn_if_unknown(const char *assignment)
{
    int length = (int)strcspn(assignment, "=");
    if (!gs_starts_with(assignment, PREFIX) || !assignment[length] || !assignment[length + 1])
        return;
    struct gs_short_text nearest = gs_setting_variable(
        gs_setting_nearest(assignment + strlen(PREFIX), (size_t)length - strlen(PREFIX)));
    if (strlen(nearest.text) != (size_t)length || !gs_starts_with(assignment, nearest.text))
        gs_say(GS_NORMAL, "%.*s is not a setting; did you mean %s?", length, assignment,
               nearest.text);
}

static void describe(enum gs_setting_id id)
{
    const struct gs_setting *setting = &gs_setting_table[id];
    if (*errors[id])
        gs_say(GS_QUIET, "%s", errors[id]);
    else if (!setting->available && strcmp(settings.spelled[id], setting->fallback) != 0)
        gs_say(GS_QUIET, "%s has no effect in this version", gs_setting_variable(id).text);
    else if (*settings.spelled[id])
        gs_say(GS_DEBUG, "%s = %s", setting->name, settings.spelled[id]);
}

bool gs_settings_review(void)
{
    static atomic_flag reviewed = ATOMIC_FLAG_INIT;
    gs_settings();
    bool first = !atomic_flag_test_and_set(&reviewed), valid = true;
    for (int id = 0; id < GS_SETTING_COUNT; id++) {
        if (first)
            describe(id);
        valid = valid && !*errors[id];
    }
    for (char **assignment = environ; first && assignment && *assignment; assignment++)
        warn_if_unknown(*assignment);
    return valid;
}
