/* The list of log files to read: those that the user named, or those where jobs write theirs. */
#ifndef GPUSHIM_LOGS_FILES_H
#define GPUSHIM_LOGS_FILES_H

#include "base/text.h"

#include <sys/stat.h>

#define STANDARD_INPUT "-"

struct log_file {
    char *path;
    struct stat status; /* all zeros for standard input */
    bool is_named;      /* by the user, and not just found in a folder */
};

struct log_files {
    struct log_file *files;
    size_t count;
};

/* Adds a file, or the files of a folder and of those below it. False with errno set. */
bool log_files_add(struct log_files *list, const char *path);

/* Adds what is where the `log` setting points, and says in `place` where that is. */
void log_files_add_default(struct log_files *list, struct gs_text *place);

/* Puts the oldest first, and drops any file that is listed twice. */
void log_files_sort(struct log_files *list);

/* Whether `path` is one of the files that the user named. */
bool log_files_include(const struct log_files *list, const char *path);
void log_files_free(struct log_files *list);

#endif
