#include "record/run.h"

#include "base/lock.h"
#include "base/objects.h"
#include "group/runs.h"
#include "logformat/json.h"
#include "record/log.h"
#include "record/profile.h"
#include "record/python.h"
#include "settings/settings.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const struct {
    char file[16], name[8];
} libraries[] = {{"libcudnn.so", "cuDNN"}, {"libcufft.so", "cuFFT"}, {"libcublas.so", "cuBLAS"}};

/* A bit for each of those that the program has tried to load, and has not been seen to get. */
static atomic_uint awaited;

static bool is_named(const struct gs_object *object, void *file)
{
    return gs_starts_with(gs_object_name(object), file) ||
           gs_starts_with(gs_file_name(object->path), file);
}

void gs_record_unload(void)
{
    struct gs_object object;
    for (unsigned i = 0; awaited && i < GS_COUNT(libraries); i++)
        if (awaited >> i & 1 && gs_object_find(is_named, (void *)libraries[i].file, &object))
            awaited &= ~(1U << i);
}

/* Frameworks look for libraries that they can do without, so this is a failure only if the job was.
 */
static void record_missing_library(int status)
{
    gs_record_unload();
    if (!awaited)
        return;
    unsigned missing = (unsigned)__builtin_ctz(awaited);
    memcpy(gs_own_run->missing_library, libraries[missing].name, sizeof libraries->name);
    if (status == 0 || gs_python_ended_of_other_error)
        return;
    struct gs_text json = GS_TEXT(256), message = GS_TEXT(96);
    gs_text_add(&message, "%s could not be loaded: the job tried to open %s",
                libraries[missing].name, libraries[missing].file);
    gs_json_string(&json, "reason", "library_missing");
    gs_json_string(&json, "message", message.data);
    gs_log_write(GS_EVENT_NOTICE, &json);
}

static void note_exit(int status)
{
    gs_own_run->exit_status = status & 0xff;
    gs_own_run->latest = gs_nanoseconds_since_boot();
}

void gs_record_sudden_exit(int status)
{
    if (gs_run_has_begun())
        note_exit(status);
}

/* It may have been enrolled more than once, and by a parent. */
static void end_run(int status, void *unused)
{
    (void)unused;
    int saved_errno = errno;
    if (gs_held_locks)
        return;
    if (awaited && status != 0)
        gs_record_run_begins();
    if (gs_run_has_begun() && gs_own_run->exit_status == GS_NOT_ENDED) {
        note_exit(status);
        record_missing_library(status);
        gs_profile_end();
    }
    errno = saved_errno;
}

void gs_record_run_begins(void)
{
    if (gs_settings()->mode != GS_MODE_OFF && gs_run_begin())
        on_exit(end_run, NULL);
}

void gs_record_driver_starts(void)
{
    static atomic_flag has_started = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&has_started))
        return;
    on_exit(end_run, NULL);
    gs_record_python();
}

void gs_record_load(const char *name)
{
    static atomic_flag is_enrolled = ATOMIC_FLAG_INIT;
    for (unsigned i = 0; i < GS_COUNT(libraries); i++) {
        if (!gs_starts_with(gs_file_name(name), libraries[i].file))
            continue;
        awaited |= 1U << i;
        if (!atomic_flag_test_and_set(&is_enrolled))
            on_exit(end_run, NULL);
    }
}
