/* The lines of a file as people pass it on, in bounded memory. */
#ifndef GPUSHIM_LOG_LINES_H
#define GPUSHIM_LOG_LINES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

struct line_handler {
    /* It gets UTF-8 that it may change, with no line end. A line of over 1 MiB comes as NULL. */
    void (*take_line)(char *line, size_t length, void *context);
    void (*note_progress)(size_t bytes, void *context);
    void *context;
};

/* Takes LF, CRLF or CR, and UTF-16 behind its byte-order mark. Gives NULL, or what went wrong. */
const char *read_lines(FILE *file, const struct line_handler *handler);

#endif
