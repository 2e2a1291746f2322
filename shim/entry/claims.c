/* Takes up the claims of the `gpushim run --gpus` that this program was started under. */
#include "group/claims.h"

#include "base/clock.h"
#include "base/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The mapping keeps the lock, also in forked children, and no descriptor is left. */
static void hold(const char *path, bool is_post, off_t byte)
{
    int descriptor = gs_file_open(AT_FDCWD, path, (is_post ? O_RDWR : O_RDONLY) | O_NOFOLLOW, 0);
    if (descriptor < 0)
        return;
    if (gs_file_lock(descriptor, is_post ? F_WRLCK : F_RDLCK, (struct gs_byte_range){byte, 1}, 0))
        (void)mmap(NULL, 1, PROT_NONE, MAP_SHARED, descriptor, 0);
    close(descriptor);
}

/* Another namespace may have a process of the same pid. */
static off_t own_byte(void)
{
    return (off_t)getpid() << GS_PID_SHIFT | (off_t)(gs_microseconds() % (1U << GS_PID_SHIFT));
}

__attribute__((constructor)) static void hold_claims(void)
{
    int saved_errno = errno;
    const char *line = secure_getenv(GS_CLAIM_LOCKS);
    for (const char *space, *end;
         line && (space = strchr(line, ' ')) && (end = strchr(space, '\n')); line = end + 1) {
        GS_PATH_TEXT(path);
        gs_text_add(&path, "%.*s", (int)(end - space - 1), space + 1);
        bool is_post = gs_starts_with(line, "post ");
        hold(path.data, is_post, is_post ? own_byte() : strtoll(line, NULL, 10));
    }
    errno = saved_errno;
}
