#include "process/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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

bool gs_write_all(int descriptor, const void *data, size_t bytes, off_t offset)
{
    sigset_t raised_by_writes, mask, pending;
    sigemptyset(&raised_by_writes);
    sigaddset(&raised_by_writes, SIGPIPE);
    sigaddset(&raised_by_writes, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &raised_by_writes, &mask);
    sigpending(&pending);

    bool written = write_whole(descriptor, data, bytes, offset);
    int error = errno;
    if (!written && (error == EPIPE || error == EFBIG))
        discard_signal(error == EPIPE ? SIGPIPE : SIGXFSZ, &pending);

    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    errno = error;
    return written;
}

size_t gs_read_file(const char *path, char *buffer, size_t capacity)
{
    size_t length = 0;
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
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
    char partial[PATH_MAX];
    if (!*path || (size_t)snprintf(partial, sizeof partial, "%s", path) >= sizeof partial) {
        errno = *path ? ENAMETOOLONG : ENOENT;
        return false;
    }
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
