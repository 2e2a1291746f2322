/* The library's own file calls. faults.mk wraps each function that inject/ has a wrapper of. */
#include "../faults.h"
#include "rescue/interrupt.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

static bool strikes(const char *name)
{
    if (!faults_strike(FAULT_FILE, name, false))
        return false;
    errno = faults_state()->manner == FAULT_ONCE_OTHERWISE ? EIO : ENOSPC;
    return true;
}

/* It is spared, since the sweep reads there what the library has announced. */
#define IS_STDERR(first) _Generic(first, int : (intptr_t)(first) == 2, default : false)

/* NOLINTBEGIN(bugprone-macro-parentheses): these are types and lists of parameters. */
#define WRAP(type, name, parameters, arguments, failure)                                           \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return !IS_STDERR(a) && strikes(#name) ? failure : __real_##name arguments;                \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
WRAP(int, access, (const char *a, int b), (a, b), -1)
WRAP(DIR *, fdopendir, (int a), (a), NULL)
WRAP(int, fstat, (int a, void *b), (a, b), -1)
WRAP(int, fstatat, (int a, const char *b, void *c, int d), (a, b, c, d), -1)
WRAP(int, ftruncate, (int a, off_t b), (a, b), -1)
WRAP(char *, getcwd, (char *a, size_t b), (a, b), NULL)
WRAP(int, lstat, (const char *a, void *b), (a, b), -1)
WRAP(int, mkdir, (const char *a, mode_t b), (a, b), -1)
WRAP(void *, mmap, (void *a, size_t b, int c, int d, int e, off_t f), (a, b, c, d, e, f), MAP_FAILED)
WRAP(int, open, (const char *a, int b, mode_t c), (a, b, c), -1)
WRAP(int, openat, (int a, const char *b, int c, mode_t d), (a, b, c, d), -1)
WRAP(int, pipe2, (int *a, int b), (a, b), -1)
WRAP(int, posix_fallocate, (int a, off_t b, off_t c), (a, b, c), errno)
WRAP(ssize_t, pread, (int a, void *b, size_t c, off_t d), (a, b, c, d), -1)
WRAP(int, pthread_create, (void *a, void *b, void *c, void *d), (a, b, c, d), EAGAIN)
WRAP(ssize_t, pwrite, (int a, const void *b, size_t c, off_t d), (a, b, c, d), -1)
WRAP(ssize_t, read, (int a, void *b, size_t c), (a, b, c), -1)
WRAP(int, stat, (const char *a, void *b), (a, b), -1)
WRAP(int, unlink, (const char *a), (a), -1)
WRAP(int, unlinkat, (int a, const char *b, int c), (a, b, c), -1)
/* clang-format on */

/* Asking whether a descriptor is open has no way to fail, and is done three times at each open. */
int __real_fcntl(int descriptor, int command, void *argument);
int __wrap_fcntl(int descriptor, int command, void *argument);
int __wrap_fcntl(int descriptor, int command, void *argument)
{
    return command != F_GETFD && strikes("fcntl") ? -1
                                                  : __real_fcntl(descriptor, command, argument);
}

/* The write that fills a disk leaves a part of its data. */
__typeof__(write) __real_write, __wrap_write;
ssize_t __wrap_write(int descriptor, const void *data, size_t bytes)
{
    if (IS_STDERR(descriptor) || !strikes("write"))
        return __real_write(descriptor, data, bytes);
    if (errno == ENOSPC && faults_state()->fired == 1)
        faults_state()->cut_writes += __real_write(descriptor, data, bytes / 2) > 0;
    return -1;
}

/* So that a wait takes no time, and its looks are the same in every run. */
__typeof__(gs_sleep) __wrap_gs_sleep;
bool __wrap_gs_sleep(const struct gs_listener *listener, uint64_t milliseconds)
{
    (void)listener;
    (void)milliseconds;
    faults_state()->instead_of_sleep();
    return true;
}
