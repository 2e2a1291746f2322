/* The library's own calls of libc. faults.mk wraps each function that this file has a wrapper of.
 */
#include "../faults.h"
#include "rescue/interrupt.h"

#include <dirent.h>
#include <errno.h>
#include <sys/mman.h>

static bool strikes(enum fault_kind kind, const char *name)
{
    if (!faults_strike(kind, name, false))
        return false;
    bool for_space = faults_state()->manner != FAULT_ONCE_OTHERWISE;
    errno = kind == FAULT_MALLOC ? ENOMEM : for_space ? ENOSPC : EIO;
    return true;
}

/* It is spared, since the sweep reads there what the library has announced. */
#define IS_STDERR(first) _Generic(first, int : (intptr_t)(first) == 2, default : false)

/* NOLINTBEGIN(bugprone-macro-parentheses): these are types and lists of parameters. */
#define WRAP(kind, type, name, parameters, arguments, failure)                                     \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return !IS_STDERR(a) && strikes(kind, #name) ? failure : __real_##name arguments;          \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

/* clang-format off */
WRAP(FAULT_MALLOC, void *, malloc, (size_t a), (a), NULL)
WRAP(FAULT_MALLOC, void *, calloc, (size_t a, size_t b), (a, b), NULL)
WRAP(FAULT_MALLOC, void *, realloc, (void *a, size_t b), (a, b), NULL)
WRAP(FAULT_MALLOC, char *, strdup, (const char *a), (a), NULL)
WRAP(FAULT_FILE, int, access, (const char *a, int b), (a, b), -1)
WRAP(FAULT_FILE, int, fcntl, (int a, int b, void *c), (a, b, c), -1)
WRAP(FAULT_FILE, int, fstat, (int a, void *b), (a, b), -1)
WRAP(FAULT_FILE, int, fstatat, (int a, const char *b, void *c, int d), (a, b, c, d), -1)
WRAP(FAULT_FILE, int, ftruncate, (int a, off_t b), (a, b), -1)
WRAP(FAULT_FILE, char *, getcwd, (char *a, size_t b), (a, b), NULL)
WRAP(FAULT_FILE, int, lstat, (const char *a, void *b), (a, b), -1)
WRAP(FAULT_FILE, int, mkdir, (const char *a, mode_t b), (a, b), -1)
WRAP(FAULT_FILE, void *, mmap, (void *a, size_t b, int c, int d, int e, off_t f), (a, b, c, d, e, f), MAP_FAILED)
WRAP(FAULT_FILE, int, open, (const char *a, int b, mode_t c), (a, b, c), -1)
WRAP(FAULT_FILE, int, openat, (int a, const char *b, int c, mode_t d), (a, b, c, d), -1)
WRAP(FAULT_FILE, DIR *, opendir, (const char *a), (a), NULL)
WRAP(FAULT_FILE, int, pipe2, (int *a, int b), (a, b), -1)
WRAP(FAULT_FILE, ssize_t, pread, (int a, void *b, size_t c, off_t d), (a, b, c, d), -1)
WRAP(FAULT_FILE, int, pthread_create, (void *a, void *b, void *c, void *d), (a, b, c, d), EAGAIN)
WRAP(FAULT_FILE, ssize_t, pwrite, (int a, const void *b, size_t c, off_t d), (a, b, c, d), -1)
WRAP(FAULT_FILE, ssize_t, read, (int a, void *b, size_t c), (a, b, c), -1)
WRAP(FAULT_FILE, int, stat, (const char *a, void *b), (a, b), -1)
WRAP(FAULT_FILE, int, unlink, (const char *a), (a), -1)
WRAP(FAULT_FILE, int, unlinkat, (int a, const char *b, int c), (a, b, c), -1)
WRAP(FAULT_FILE, ssize_t, write, (int a, const void *b, size_t c), (a, b, c), -1)
/* clang-format on */

/* So that a wait takes no time, and its looks are the same in every run. */
__typeof__(gs_sleep) __wrap_gs_sleep;
bool __wrap_gs_sleep(const struct gs_listener *listener, uint64_t milliseconds)
{
    (void)listener;
    (void)milliseconds;
    faults_state()->instead_of_sleep();
    return true;
}
