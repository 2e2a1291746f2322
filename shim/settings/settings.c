#include "settings/settings.h"

#include "base/lock.h"
#include "settings/sources.h"

#include <errno.h>
#include <pthread.h>
#include <sys/auxv.h>

const struct gs_settings *_Atomic gs_loaded_settings;

static struct gs_sources sources;

/* A script runs under its interpreter's name, but the kernel remembers the file that was asked for.
 */
static bool is_excluded(const struct gs_settings *settings)
{
    const char *executed = (const char *)getauxval(AT_EXECFN);
    return gs_is_excluded(settings, program_invocation_short_name) ||
           (executed && gs_is_excluded(settings, gs_file_name(executed)));
}

const struct gs_settings *gs_settings_load(void)
{
    int saved_errno = errno, cancel_state;
    /* A thread that was cancelled while it read a file would keep the lock. */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    gs_lock(GS_LOCK_SETTINGS);
    if (!gs_loaded_settings) {
        gs_sources_read(&sources, &(struct gs_flags){0});
        if (is_excluded(&sources.settings))
            sources.settings.mode = GS_MODE_OFF;
        gs_loaded_settings = &sources.settings;
    }
    gs_unlock(GS_LOCK_SETTINGS);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
    return &sources.settings;
}

static void describe(enum gs_setting_id id)
{
    if (*sources.values[id])
        gs_say(GS_DEBUG, "%s = %s", gs_setting_table[id].name, sources.values[id]);
}

bool gs_settings_review(void)
{
    static atomic_flag reviewed = ATOMIC_FLAG_INIT;
    gs_settings();
    if (atomic_flag_test_and_set(&reviewed))
        return !sources.errors.count;
    for (int id = 0; id < GS_SETTING_COUNT; id++)
        describe(id);
    return gs_sources_review(&sources);
}
