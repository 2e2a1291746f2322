/* What happened to each process of a log. However long the log is, this stays small. */
#ifndef GPUSHIM_LOGS_DIGEST_H
#define GPUSHIM_LOGS_DIGEST_H

#include "record.h"
#include "timeline.h"

#include <uthash.h>

#define MOST_OPEN_FAILURES 6

struct identity {
    char run[64], host[72];
    int pid;
};

struct process {
    struct identity identity;
    int number; /* from 1, in the order of the log */
    int rank;
    char program[64];
    bool only_observes, lacked_its_need;
    struct inventory inventory;
    int64_t first_time, last_time;
    uint64_t peak;

    /* The open failures, which nothing has resolved yet: the first ones, and the latest. */
    struct record failures[MOST_OPEN_FAILURES];
    size_t failure_count;
    uint64_t echoes;              /* failures that only repeat that the context is dead */
    struct record last_recovered; /* its count is 0 if there is none */
    struct record notices[2];     /* the latest first */

    struct timeline timeline;
    UT_hash_handle hh;
};

/* The rescues, or the notices, of one kind. */
struct tally {
    uint64_t count;
    struct record first;
};

struct digest {
    bool keeps_timelines;
    struct process *processes; /* those that matter most, if there are very many */
    int process_count;
    char first_run[64];
    bool has_several_runs;
    int64_t first_time, last_time;
    uint64_t probes, recoveries, dropped, spilled;
    struct tally rescues[8], warnings[4];
};

/* Reads `json` into `record` and adds it. The process that it returns lasts until the next call. */
struct process *digest_add(struct digest *digest, const json_t *json, struct record *record);

/* The same, for a log_reader whose context is a digest. */
void digest_take(const json_t *json, void *digest);

/* Puts the process with the first real failure first. */
void digest_sort(struct digest *digest);

/* The failure that stands for the process, or NULL. */
const struct record *process_first_failure(const struct process *process);

/* "train.py (rank 3, pid 1234 on node7)", in a buffer of the enclosing block. */
#define PROCESS_NAME(process) process_describe(process, &GS_TEXT(256))
char *process_describe(const struct process *process, struct gs_text *text);

void digest_free(struct digest *digest);

#endif
