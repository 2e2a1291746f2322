/* The folder that logs go to by default. The command shares this file. */
#ifndef GS_LOGFORMAT_FOLDER_H
#define GS_LOGFORMAT_FOLDER_H

#include "base/files.h"
#include "base/text.h"

/* The locks on a log: one is held while a line is written, and one for the life of its process. */
#define GS_LOG_WRITE_LOCK ((struct gs_byte_range){0, 1})
#define GS_LOG_LIFE_LOCK ((struct gs_byte_range){1, 1})

/* Sets `path` to the nth place that is tried, without touching it. False if it is not set. */
#define GS_LOG_FOLDER_CHOICES 4
#define GS_LOG_FOLDERS_AT_HOME 2 /* the rest are in the temporary folder */
bool gs_log_folder_choice(struct gs_text *path, int nth);

/* Makes the first of them that can be used. */
bool gs_log_folder_make(struct gs_text *path);

/* Deletes the oldest logs of processes that have ended, until `room` more bytes fit the cap. */
void gs_log_folder_prune(const char *path, uint64_t room);

#endif
