
#include "base/files.h"
#include "settings/settings.h"

#include <errno.h>
#include <unistd.h>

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
