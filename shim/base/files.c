#include "base/files.h"

#include "base/clock.h"
#include "base/text.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define MOST_DESCRIPTORS_SEARCHED 1024

static bool write_whole(int descriptor, const char *data, size_t bytes, off_t offset)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t written = offset == GS_AT_END
                              ? write(descriptor, data + done, bytes - done)
                              : pwrite(descriptor, data + done, bytes - done, offset + (off_t)done);
        if (written > 0)
            done += (size_t)written;
        else if (written == 0 || errno != EINTR)
            return false;
    }
    return true;
}

static bool allocate(int descriptor, size_t bytes)
{
    errno = posix_fallocate(descriptor, 0, (off_t)bytes);
    return errno == 0;
}

/* A signal that was pending before our write is the program's own, and must stay. */
static void discard_signal(int number, const sigset_t *pending_before)
{
    if (sigismember(pending_before, number))
        return;
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    sigtimedwait(&only, NULL, &(struct timespec){0});
}

/* With no `data`, it allocates that many bytes from the start of the file. */
static bool write_with_no_signal(int descriptor, const void *data, size_t bytes, off_t offset)
{
    sigset_t raised_by_writes, mask, pending;
    sigemptyset(&raised_by_writes);
    sigaddset(&raised_by_writes, SIGPIPE);
    sigaddset(&raised_by_writes, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &raised_by_writes, &mask);
    sigpending(&pending);

    bool written =
        data ? write_whole(descriptor, data, bytes, offset) : allocate(descriptor, bytes);
    int error = errno;
    if (!written && (error == EPIPE || error == EFBIG))
        discard_signal(error == EPIPE ? SIGPIPE : SIGXFSZ, &pending);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    errno = error;
    return written;
}

bool gs_write_all(int descriptor, const void *data, size_t bytes, off_t offset)
{
    return write_with_no_signal(descriptor, data, bytes, offset);
}

bool gs_file_allocate(int descriptor, size_t bytes)
{
    struct stat status;
    bool has_space = fstat(descriptor, &status) == 0 && (size_t)status.st_size >= bytes &&
                     (size_t)status.st_blocks * 512 >= bytes;
    return has_space || write_with_no_signal(descriptor, NULL, bytes, 0);
}

static _Atomic uint64_t noted_stderr;

static uint64_t identity_of(const struct stat *status)
{
    return ((uint64_t)status->st_dev << 32 ^ status->st_ino) << 1 | 1;
}

void gs_note_stderr(void)
{
    struct stat status;
    if (!noted_stderr)
        noted_stderr =
            identity_of(fstat(STDERR_FILENO, &status) == 0 ? &status : &(struct stat){0});
}

/* As pytest captures: in a file with no name, which it reads back through another descriptor. */
static bool is_capture(const struct stat *status)
{
    struct stat other;
    if (!S_ISREG(status->st_mode) || status->st_nlink)
        return false;
    for (int descriptor = STDERR_FILENO + 1; descriptor < MOST_DESCRIPTORS_SEARCHED; descriptor++)
        if (fstat(descriptor, &other) == 0 && identity_of(&other) == identity_of(status))
            return true;
    return false;
}

/* A stderr that was inherited, or put there with dup2, is never close-on-exec. */
void gs_write_stderr(const void *data, size_t bytes)
{
    struct stat status;
    if (fstat(STDERR_FILENO, &status) != 0 || fcntl(STDERR_FILENO, F_GETFD) & FD_CLOEXEC)
        return;
    bool may_hold_data = S_ISREG(status.st_mode) || S_ISSOCK(status.st_mode);
    if (!may_hold_data || !noted_stderr || noted_stderr == identity_of(&status) ||
        is_capture(&status))
        gs_write_all(STDERR_FILENO, data, bytes, GS_AT_END);
}

size_t gs_read_file(const char *path, char *buffer, size_t capacity)
{
    size_t length = 0;
    int descriptor = gs_file_open(AT_FDCWD, path, O_RDONLY, 0);
    if (descriptor >= 0) {
        ssize_t got;
        while ((got = read(descriptor, buffer + length, capacity - 1 - length)) > 0)
            length += (size_t)got;
        close(descriptor);
    }
    buffer[length] = '\0';
    return length;
}

bool gs_make_folders(const char *path)
{
    GS_PATH_TEXT(copy);
    gs_text_add(&copy, "%s", path);
    if (!*path || copy.cut) {
        errno = *path ? ENAMETOOLONG : ENOENT;
        return false;
    }
    char *partial = copy.data;
    for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(partial, 0700);
        *slash = '/';
    }
    return mkdir(partial, 0700) == 0 || errno == EEXIST;
}

bool gs_make_private_folder(const char *path)
{
    struct stat status;
    if (!gs_make_folders(path) || lstat(path, &status) != 0)
        return false;
    bool ours = status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH));
    errno = S_ISDIR(status.st_mode) ? EPERM : ENOTDIR;
    return S_ISDIR(status.st_mode) && ours;
}

bool gs_file_lock(int descriptor, short type, struct gs_byte_range range, uint64_t milliseconds)
{
    struct flock lock = {.l_type = type, .l_start = range.start, .l_len = range.length};
    struct gs_poll poll = {.milliseconds = milliseconds};
    while (fcntl(descriptor, F_OFD_SETLK, &lock) != 0) {
        if (errno != EAGAIN && errno != EACCES)
            return false;
        if (!gs_poll_again(&poll)) {
            errno = EAGAIN;
            return false;
        }
    }
    return true;
}

enum gs_file_lock_state gs_file_lock_state(int descriptor, struct gs_byte_range range)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = range.start, .l_len = range.length};
    if (fcntl(descriptor, F_OFD_GETLK, &lock) != 0)
        return GS_FILE_HAS_NO_LOCKS;
    return lock.l_type == F_UNLCK ? GS_FILE_UNLOCKED : GS_FILE_LOCKED;
}

void *gs_file_map(int descriptor, size_t bytes, int protection)
{
    void *mapping = mmap(NULL, bytes, protection, MAP_SHARED, descriptor, 0);
    if (mapping == MAP_FAILED)
        return NULL;
    madvise(mapping, bytes, MADV_DONTFORK);
    return mapping;
}

/*
 * Moving a low descriptor afterwards would leave a moment in which another thread could write to
 * it. So those that are closed are taken first, by descriptors that refuse reads and writes.
 */
struct fillers {
    int descriptors[STDERR_FILENO + 1];
};

static struct fillers fill_low_descriptors(void)
{
    struct fillers fillers;
    for (int low = 0; low <= STDERR_FILENO; low++)
        fillers.descriptors[low] = fcntl(low, F_GETFD) < 0 ? open("/", O_PATH | O_CLOEXEC) : -1;
    return fillers;
}

static void close_fillers(const struct fillers *fillers)
{
    for (int low = 0; low <= STDERR_FILENO; low++)
        if (fillers->descriptors[low] >= 0)
            gs_file_close(fillers->descriptors[low]);
}

int gs_file_open(int folder, const char *path, int flags, mode_t mode)
{
    struct fillers fillers = fill_low_descriptors();
    int descriptor = openat(folder, path, flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, mode);
    close_fillers(&fillers);
    return descriptor;
}

bool gs_pipe_open(int ends[2])
{
    struct fillers fillers = fill_low_descriptors();
    bool is_open = pipe2(ends, O_CLOEXEC | O_NONBLOCK) == 0;
    close_fillers(&fillers);
    return is_open;
}

DIR *gs_folder_open(const char *path)
{
    int descriptor = gs_file_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY, 0);
    DIR *folder = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!folder && descriptor >= 0)
        gs_file_close(descriptor);
    return folder;
}

void gs_file_close(int descriptor)
{
    int error = errno;
    close(descriptor);
    errno = error;
}
