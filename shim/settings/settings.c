/*
 * A program may set a variable after it has imported its framework, which has looked up the driver
 * or asked NVML by then. So each reading before cuInit is provisional, and is repeated when the
 * environment has changed. The one at cuInit is final. A reading that has been published is never
 * changed or freed, since another thread may be using it.
 *
 * No lock is held while they are read. A config file in UTF-16 makes iconv load a module, which
 * needs the loader's lock, and a thread that has that lock may be asking for the settings from a
 * constructor. So threads that arrive together each read a copy, and the first to finish publishes
 * its own. The first provisional reading and the final one allocate no copy.
 */
#include "settings/settings.h"

#include "base/files.h"
#include "settings/sources.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

const struct gs_settings *_Atomic gs_final_settings;

static const struct gs_sources *_Atomic latest;
static _Atomic uint64_t latest_environment;

/* A script runs under its interpreter's name, but the kernel remembers the script's own. */
static bool is_excluded(const struct gs_settings *settings)
{
    const char *executed = (const char *)getauxval(AT_EXECFN);
    return gs_is_excluded(settings, program_invocation_short_name) ||
           (executed && gs_is_excluded(settings, gs_file_name(executed)));
}

/* Publishes `sources` unless they say nothing new, or another thread has been quicker. */
static bool read_and_publish(struct gs_sources *sources, bool is_final)
{
    const struct gs_sources *earlier = sources->earlier = latest;
    uint64_t environment = gs_environment_hash();
    gs_sources_read(sources, &(struct gs_flags){0});
    /* `exclude` keeps gpushim wholly out of a program, so its lookups are not wrapped either. */
    if (is_excluded(&sources->settings)) {
        sources->settings.mode = GS_MODE_OFF;
        is_final = true;
    }
    bool is_new = !earlier || memcmp((const char *)earlier, (const char *)sources,
                                     offsetof(struct gs_sources, earlier)) != 0;
    const struct gs_settings *none = NULL, *settings = &(is_new ? sources : earlier)->settings;
    if (is_final)
        return atomic_compare_exchange_strong(&gs_final_settings, &none, settings) && is_new;
    bool is_published = is_new && atomic_compare_exchange_strong(&latest, &earlier, sources);
    latest_environment = environment;
    return is_published;
}

/* With no memory for a copy, another thread is reading, or there is an earlier reading to go by. */
static void read_settings(bool is_final)
{
    static struct gs_sources first_copies[2];
    static atomic_bool is_taken[2];
    int saved_errno = errno, cancel_state;
    /* Reading a file must not make a CUDA call a cancellation point. */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    bool is_first = !atomic_exchange(&is_taken[is_final], true);
    struct gs_sources *sources = is_first ? &first_copies[is_final] : calloc(1, sizeof *sources);
    if (sources && !read_and_publish(sources, is_final) && !is_first)
        free(sources);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}

const struct gs_settings *gs_provisional_settings(void)
{
    while (!latest && !gs_final_settings)
        read_settings(false);
    return gs_final_settings ? gs_final_settings : &latest->settings;
}

bool gs_settings_update(bool cuda_starts)
{
    while (cuda_starts && !gs_final_settings)
        read_settings(true);
    if (!gs_final_settings && gs_environment_hash() != latest_environment)
        read_settings(false);
    return gs_final_settings;
}

static __attribute__((format(printf, 1, 0))) void say(const char *format, va_list arguments)
{
    int saved_errno = errno;
    struct gs_text line = GS_TEXT(912);
    gs_text_add(&line, "gpushim: ");
    gs_text_add_list(&line, format, arguments);

    /* Values and paths come from outside, and must not break the line or steer the terminal. */
    for (size_t i = 0; i < line.length; i++)
        if ((unsigned char)line.data[i] < ' ' || line.data[i] == '\x7f')
            line.data[i] = '?';
    line.data[line.length] = '\n';
    gs_write_stderr(line.data, line.length + 1);
    errno = saved_errno;
}

void gs_say(enum gs_verbosity level, const char *format, ...)
{
    if (gs_settings()->verbosity < level)
        return;
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
}

void gs_say_always(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
}

static void print_problems(const struct gs_problems *problems, const char *kind)
{
    size_t kept = gs_min(problems->count, GS_COUNT(problems->kept));
    for (size_t i = 0; i < kept; i++)
        gs_say_always("%s", problems->kept[i]);
    if (problems->count > kept)
        gs_say_always("%s not shown: %zu", kind, problems->count - kept);
}

bool gs_sources_review(const struct gs_sources *sources)
{
    print_problems(&sources->errors, "errors");
    if (sources->settings.verbosity >= GS_NORMAL)
        print_problems(&sources->warnings, "warnings");
    return !sources->errors.count;
}

bool gs_settings_review(void)
{
    static atomic_flag reviewed = ATOMIC_FLAG_INIT;
    /* The settings are the first member of the sources that they were read with. */
    const struct gs_sources *sources = (const struct gs_sources *)gs_settings();
    if (atomic_flag_test_and_set(&reviewed))
        return !sources->errors.count;
    for (int id = 0; id < GS_SETTING_COUNT; id++)
        if (*sources->values[id])
            gs_say(GS_DEBUG, "%s = %s", gs_setting_table[id].name, sources->values[id]);
    return gs_sources_review(sources);
}
