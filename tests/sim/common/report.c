/* The trace file, and the end of a process that broke a rule. */
#include "report.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void sim_vtrace(const char *format, va_list arguments)
{
    const char *path = getenv("GPUSIM_TRACE");
    if (!path || !*path)
        return;

    int saved_errno = errno;
    char line[1024];
    vsnprintf(line, sizeof line, format, arguments);
    size_t length = strlen(line);
    line[length++] = '\n';

    /* One appending write, so that the lines of threads and processes never mix. */
    int file = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (file < 0 || write(file, line, length) != (ssize_t)length)
        sim_abort("cannot write GPUSIM_TRACE=%s: %m", path);
    close(file);
    errno = saved_errno;
}

void sim_trace(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    sim_vtrace(format, arguments);
    va_end(arguments);
}

void sim_vabort(const char *format, va_list arguments)
{
    char line[1024];
    vsnprintf(line, sizeof line, format, arguments);
    fprintf(stderr, "gpusim: %s\n", line);
    abort();
}

void sim_abort(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    sim_vabort(format, arguments);
}

void *sim_calloc(size_t count, size_t bytes)
{
    void *memory = calloc(count ? count : 1, bytes ? bytes : 1);
    if (!memory)
        sim_abort("the host is out of memory");
    return memory;
}
