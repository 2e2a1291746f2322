/* Finds the records in logs, whatever else is among them. */
#ifndef GPUSHIM_LOGS_READER_H
#define GPUSHIM_LOGS_READER_H

#include "files.h"

#include <jansson.h>
#include <limits.h>

typedef void record_handler(const json_t *record, void *context);

/* It starts as zeros. Afterwards, free its `files`. */
struct log_reader {
    record_handler *take_record;
    void *context;
    struct log_files files;
    char run[64];      /* if set, other runs are passed over */
    bool has_accounts; /* of that run, which then needs no log */
    uint64_t damaged;  /* skipped lines that may have been failures */
    uint64_t records, skipped_lines, newer_records, unread_files;
    char problem[PATH_MAX + 384];
    char skipped[160]; /* "Skipped 2 lines with no whole record.", or empty */

    /* The progress line, which is shown only on a terminal and only once reading takes a while. */
    uint64_t total_bytes, done_bytes;
    uint64_t progress_due; /* in microseconds, or 0 for never */
    bool shows_progress;
};

/*
 * Lists the files, and with no path chooses the latest run. Then passes each record to
 * `take_record`. Both return false with `problem` set.
 */
bool log_reader_open(struct log_reader *reader, char *const *paths, size_t count);
bool log_reader_read(struct log_reader *reader, record_handler *take_record, void *context);

/* Reads them into a digest, with the accounts of their processes. */
struct digest;
bool log_reader_digest(struct log_reader *reader, struct digest *digest);

#endif
