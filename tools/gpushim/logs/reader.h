/* Finds the records in logs, whatever else is among them. */
#ifndef GPUSHIM_LOG_READER_H
#define GPUSHIM_LOG_READER_H

#include "files.h"

#include <jansson.h>
#include <limits.h>

struct log_reader {
    void (*take_record)(const json_t *record, void *context);
    void *context;
    struct log_files files;
    char run[64];    /* if set, other runs are passed over */
    bool is_default; /* no log was named */
    uint64_t records, skipped_lines, newer_records, unread_files;
    char problem[PATH_MAX + 256];
};

/* With no path it chooses the latest run. These return false with `problem` set. */
bool log_reader_open(struct log_reader *reader, char *const *paths, size_t count);
bool log_reader_read(struct log_reader *reader);

/* "2 lines were skipped...", or nothing. */
void log_reader_describe_skipped(const struct log_reader *reader, struct gs_text *text);

#endif
