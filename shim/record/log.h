/*
 * The order of the log: a `start` ahead of the first record, repeats and routine failures counted
 * and written later, and a `summary` at exit. `fields` is JSON members with no braces.
 */
#ifndef GS_RECORD_LOG_H
#define GS_RECORD_LOG_H

#include "base/text.h"

#include <stdatomic.h>

/* The most that `fields` holds. */
#define GS_RECORD_CAPACITY 4096
#define GS_RECORD_TEXT(name) GS_GROWING_TEXT(name, 768, GS_RECORD_CAPACITY)

enum gs_event {
    GS_EVENT_FAILURE,
    GS_EVENT_PROBE,
    GS_EVENT_RESCUE,
    GS_EVENT_NOTICE,
    GS_EVENT_SHORTAGE, /* a notice that Python ran out of memory, which has the samples too */
    GS_EVENT_CALL
};

/* It may call CUDA, so hold no lock. */
void gs_log_write(enum gs_event event, const struct gs_text *fields);

/*
 * Counts a failure, given the fields that identify it. True if it needs no record now, being a
 * probe or a repeat. Else `count` is how many failures the caller's record must stand for.
 */
bool gs_log_count_failure(const struct gs_text *identity, bool probe, uint64_t *count);

/* For the summary, which counts the equal rescues too that have no record of their own. */
void gs_log_count_rescue(void);

/* Writes the notice of a recovery, after which the same failure is a new one. */
void gs_log_recovery(const struct gs_text *fields);

/* True the first time that this process has seen `key`, which is a hash. */
bool gs_log_is_new(uint64_t key);

bool gs_log_has_started(void);

/* For the summary: how many threads have been refused memory, and have had none since. */
extern atomic_int gs_unrecovered_threads;

/* Prints one line, if there is a log: `before`, the command that explains it, and `after`. */
void gs_log_point_to_explain(const char *before, const char *after);

/* Tells stderr how to learn the cause, once. */
void gs_log_mention(void);

#endif
