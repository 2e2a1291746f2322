/* Where the log's lines go. Call these under GS_LOCK_LOG_FILE. */
#ifndef GS_RECORD_FILE_H
#define GS_RECORD_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Appends a whole line in one write. If that cannot be done, stderr is told once. */
void gs_log_file_append(const char *line, size_t length);

/* How many old lines have been dropped to make room, since this was last asked. */
uint64_t gs_log_file_take_dropped(void);

/* Whether the file that lines have gone to is no longer there. */
bool gs_log_file_is_gone(void);

/* The file that lines have gone to, or NULL. */
const char *gs_log_file_path(void);

/* In a forked child, which gets a file of its own. */
void gs_log_file_forget(void);

#endif
