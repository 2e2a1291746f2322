/* The file is opened for each line: the program may close any descriptor and reuse its number. */
#include "record/file.h"

#include "base/files.h"
#include "base/lock.h"
#include "logformat/folder.h"
#include "logformat/origin.h"
#include "logformat/trim.h"
#include "settings/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define LARGEST_FILE (64 * GS_MIB)
#define BYTES_BETWEEN_PRUNINGS (4 * GS_MIB)

static struct {
    char path[PATH_MAX];
    size_t default_folder_length; /* 0 if the user chose the place */
    bool named_by_user;           /* and so may be a link */
    bool written;
    bool warned;
    bool is_untrimmable;
    uint64_t bytes_until_pruning;
    uint64_t dropped;
} file;

static void add_own_file_name(struct gs_text *path)
{
    struct gs_time now = gs_time_now();
    gs_text_add(path, "%s%.10sT%.2s%.2s%.2sZ-%s-%d.jsonl",
                path->data[path->length - 1] == '/' ? "" : "/", now.text, now.text + 11,
                now.text + 14, now.text + 17, gs_host_name().text, getpid());
}

static void expand(struct gs_text *path, const char *pattern)
{
    for (const char *c = pattern; *c; c++) {
        bool escape = c[0] == '%' && c[1] && strchr("ph%", c[1]);
        c += escape;
        if (escape && *c == 'p')
            gs_text_add(path, "%d", getpid());
        else if (escape && *c == 'h')
            gs_text_add(path, "%s", gs_host_name().text);
        else
            gs_text_add(path, "%c", *c);
    }
}

static void use_named_path(struct gs_text *path)
{
    expand(path, gs_settings()->log.path);
    char *last_slash = strrchr(path->data, '/');
    if (last_slash) {
        *last_slash = '\0';
        gs_make_folders(path->data);
        *last_slash = '/';
    }
    struct stat status;
    file.named_by_user = stat(path->data, &status) != 0 || !S_ISDIR(status.st_mode);
    if (!file.named_by_user)
        add_own_file_name(path);
}

static bool choose_path(void)
{
    struct gs_text path = {.data = file.path, .capacity = sizeof file.path};
    if (gs_settings()->log.kind == GS_LOG_PATH) {
        use_named_path(&path);
    } else if (gs_log_folder_make(&path)) {
        file.default_folder_length = path.length;
        add_own_file_name(&path);
    } else {
        return false;
    }
    errno = ENAMETOOLONG;
    return !path.cut;
}

static int open_log(int flags)
{
    return gs_file_open(AT_FDCWD, file.path, flags | (file.named_by_user ? 0 : O_NOFOLLOW), 0600);
}

/* Opens the same file again, for more than appending. */
static int reopen_log(const struct stat *appended, int flags)
{
    struct stat status;
    int descriptor = open_log(flags);
    if (descriptor < 0 || (fstat(descriptor, &status) == 0 && status.st_dev == appended->st_dev &&
                           status.st_ino == appended->st_ino))
        return descriptor;
    close(descriptor);
    errno = ESTALE;
    return -1;
}

static bool trim(const struct stat *status)
{
    errno = EFBIG;
    int descriptor = file.is_untrimmable ? -1 : reopen_log(status, O_RDWR);
    if (descriptor < 0)
        return false;
    bool trimmed = gs_log_trim(descriptor, &file.dropped);
    file.is_untrimmable = !trimmed && errno == EFBIG;
    gs_file_close(descriptor);
    return trimmed;
}

/* A full disk or a SIGKILL may have cut any writer's last line. */
static bool ends_mid_line(const struct stat *status)
{
    char last = '\n';
    int descriptor = status->st_size ? reopen_log(status, O_RDONLY) : -1;
    if (descriptor < 0)
        return false;
    bool is_cut = pread(descriptor, &last, 1, status->st_size - 1) == 1 && last != '\n';
    close(descriptor);
    return is_cut;
}

static bool append_to_plain_file(int descriptor, const char *line, size_t length, bool is_locked)
{
    static off_t our_last_end;
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return false;
    bool needs_break = status.st_size != our_last_end && ends_mid_line(&status);
    errno = EFBIG;
    if ((uint64_t)status.st_size + length >= LARGEST_FILE && !(is_locked && trim(&status)))
        return false;
    if ((needs_break && !gs_write_all(descriptor, "\n", 1, GS_AT_END)) ||
        !gs_write_all(descriptor, line, length, GS_AT_END))
        return false;
    our_last_end = status.st_size + (off_t)length;
    return true;
}

/* Keeps the file from being pruned while this process lives. */
static void lock_for_life(const struct stat *status)
{
    int descriptor = file.default_folder_length ? reopen_log(status, O_RDONLY) : -1;
    if (descriptor < 0)
        return;
    if (gs_file_lock(descriptor, F_RDLCK, GS_LOG_LIFE_LOCK, 0))
        gs_file_map(descriptor, 1, PROT_NONE);
    close(descriptor);
}

/* A name that we chose can be guessed, so something else may have been put there first. */
static bool is_ours(const struct stat *status)
{
    errno = EEXIST;
    return file.named_by_user ||
           (S_ISREG(status->st_mode) && status->st_nlink == 1 &&
            (!status->st_size || file.written || status->st_uid == geteuid()));
}

/*
 * True also where the file system has no locks. A holder that is stopped, as in a debugger, costs
 * one wait and not one for each record.
 */
static bool lock_for_writing(int descriptor)
{
    static bool timed_out;
    timed_out =
        !gs_file_lock(descriptor, F_WRLCK, GS_LOG_WRITE_LOCK, timed_out ? 0 : GS_WAIT_FOR_LOG_MS) &&
        errno == EAGAIN;
    return !timed_out;
}

static bool write_line(int descriptor, const char *line, size_t length)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0 || !is_ours(&status))
        return false;
    if (!file.written)
        lock_for_life(&status);
    file.written = true;
    if (!S_ISREG(status.st_mode))
        return gs_write_all(descriptor, line, length, GS_AT_END);
    bool written = append_to_plain_file(descriptor, line, length, lock_for_writing(descriptor));
    int error = errno;
    /* Closing would not do: a child that is being spawned may share the descriptor. */
    gs_file_lock(descriptor, F_UNLCK, GS_LOG_WRITE_LOCK, 0);
    errno = error;
    return written;
}

static void keep_folder_small(size_t length)
{
    if (file.default_folder_length && file.bytes_until_pruning < length) {
        file.path[file.default_folder_length] = '\0';
        gs_log_folder_prune(file.path, BYTES_BETWEEN_PRUNINGS);
        file.path[file.default_folder_length] = '/';
        file.bytes_until_pruning = BYTES_BETWEEN_PRUNINGS;
    }
    file.bytes_until_pruning = gs_sub_saturating(file.bytes_until_pruning, length);
}

static bool append_to_file(const char *line, size_t length)
{
    if (!file.written && !choose_path())
        return false;
    keep_folder_small(length);
    int descriptor = open_log(O_WRONLY | O_APPEND | O_CREAT);
    if (descriptor < 0 && errno == ENOENT && file.written && choose_path())
        descriptor = open_log(O_WRONLY | O_APPEND | O_CREAT);
    if (descriptor < 0)
        return false;
    bool written = write_line(descriptor, line, length);
    gs_file_close(descriptor);
    return written;
}

uint64_t gs_log_file_take_dropped(void)
{
    uint64_t dropped = file.dropped;
    file.dropped = 0;
    return dropped;
}

void gs_log_file_append(const char *line, size_t length)
{
    if (gs_settings()->log.kind == GS_LOG_STDERR) {
        gs_write_stderr(line, length);
    } else if (!append_to_file(line, length) && !file.warned) {
        file.warned = true;
        gs_say(GS_NORMAL, "cannot write the log %s: %m", file.path);
    }
}

bool gs_log_file_is_gone(void)
{
    return file.written && access(file.path, F_OK) != 0 && errno == ENOENT;
}

const char *gs_log_file_path(void)
{
    return file.written && !file.warned ? file.path : NULL;
}

void gs_log_file_forget(void)
{
    memset(&file, 0, sizeof file);
}
