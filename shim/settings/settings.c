/*
 * The settings are read at their first use, and never change afterwards.
 *
 * No lock is held while they are read. A config file in UTF-16 makes iconv load a module, which
 * needs the loader's lock, and a thread that has that lock may be asking for the settings from a
 * constructor. So threads that arrive together each read a copy, and the first to finish publishes
 * its own. Only the later arrivals allocate one.
 */
#include "settings/settings.h"

#include "base/files.h"
#include "settings/sources.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/auxv.h>

const struct gs_settings *_Atomic gs_loaded_settings;

static struct gs_sources first_sources;
static atomic_flag first_is_taken = ATOMIC_FLAG_INIT;

/* A script runs under its interpreter's name, but the kernel remembers the script's own. */
static bool is_excluded(const struct gs_settings *settings)
{
    const char *executed = (const char *)getauxval(AT_EXECFN);
    return gs_is_excluded(settings, program_invocation_short_name) ||
           (executed && gs_is_excluded(settings, gs_file_name(executed)));
}

static void read_and_publish(struct gs_sources *sources)
{
    const struct gs_settings *none = NULL;
    gs_sources_read(sources, &(struct gs_flags){0});
    if (is_excluded(&sources->settings))
        sources->settings.mode = GS_MODE_OFF;
    if (!atomic_compare_exchange_strong(&gs_loaded_settings, &none, &sources->settings) &&
        sources != &first_sources)
        free(sources);
}

const struct gs_settings *gs_settings_load(void)
{
    int saved_errno = errno, cancel_state;
    /* Reading a file must not make a CUDA call a cancellation point. */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    while (!gs_loaded_settings) {
        bool is_first = !atomic_flag_test_and_set(&first_is_taken);
        struct gs_sources *sources = is_first ? &first_sources : calloc(1, sizeof *sources);
        if (sources)
            read_and_publish(sources);
    }
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
    return gs_loaded_settings;
}

static __attribute__((format(printf, 1, 0))) void say(const char *format, va_list arguments)
{
    int saved_errno = errno;
    struct gs_text line = GS_TEXT(1024);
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
