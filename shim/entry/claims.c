/* Takes up the claims of the `gpushim run --gpus` that this program was started under. */
#include "group/claims.h"

#include "base/clock.h"
#include "base/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Opens the file of a line of the variable, or returns -1. */
static int open_line(const char *line, int flags)
{
    const char *space = strchr(line, ' '), *end = strchr(line, '\n');
    if (!space || !end || space > end)
        return -1;
    GS_PATH_TEXT(path);
    gs_text_add(&path, "%.*s", (int)(end - space - 1), space + 1);
    return gs_file_open(AT_FDCWD, path.data, flags | O_NOFOLLOW, 0);
}

static bool is_locked(const char *line, struct gs_byte_range range)
{
    int descriptor = open_line(line, O_RDONLY);
    bool is_held = descriptor >= 0 && gs_file_lock_state(descriptor, range) == GS_FILE_LOCKED;
    if (descriptor >= 0)
        close(descriptor);
    return is_held;
}

/* The mapping keeps the lock, also in forked children, and no descriptor is left. */
static bool hold(const char *line, short type, off_t byte)
{
    int descriptor = open_line(line, type == F_WRLCK ? O_RDWR : O_RDONLY);
    if (descriptor < 0)
        return false;
    if (gs_file_lock(descriptor, type, (struct gs_byte_range){byte, 1}, 0))
        (void)mmap(NULL, 1, PROT_NONE, MAP_SHARED, descriptor, 0);
    close(descriptor);
    return true;
}

/*
 * A claim has a gap while its only process execs. But a saved environment may be used long after
 * its job has ended, and must not then prolong the claim of the job that has the card now.
 */
static bool join_job(const char *post, const char *claim)
{
    /* Another namespace may have a process of the same pid. */
    off_t byte =
        (off_t)getpid() << GS_PID_SHIFT | (off_t)(gs_microseconds() % (1U << GS_PID_SHIFT));
    return (is_locked(post, (struct gs_byte_range){0, 0}) ||
            !is_locked(claim, (struct gs_byte_range){strtoll(claim, NULL, 10), 1})) &&
           hold(post, F_WRLCK, byte);
}

__attribute__((constructor)) static void hold_claims(void)
{
    int saved_errno = errno;
    bool is_of_job = false;
    for (const char *line = secure_getenv(GS_CLAIM_LOCKS), *end; line && (end = strchr(line, '\n'));
         line = end + 1)
        if (gs_starts_with(line, "post "))
            is_of_job = join_job(line, end + 1);
        else if (is_of_job)
            hold(line, F_RDLCK, strtoll(line, NULL, 10));
    errno = saved_errno;
}
