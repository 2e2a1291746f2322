/* What happened to each process of a log. However long the log is, this stays small. */
#ifndef GPUSHIM_LOGS_DIGEST_H
#define GPUSHIM_LOGS_DIGEST_H

#include "circumstances.h"
#include "group/runs.h"
#include "timeline.h"

#include <uthash.h>

#define MOST_OPEN_FAILURES 6

struct identity {
    char run[64], host[72];
    int pid;
};

/* The settings that advice depends on. */
struct job_settings {
    bool only_observes, waits, has_no_reclaim;
    uint64_t spill;
    uint64_t reserve; /* or GS_AUTO */
};

enum python_ending {
    PYTHON_SAID_NOTHING,
    ENDED_OF_MEMORY,
    ENDED_OF_GPU_ERROR,
    ENDED_OF_OTHER_ERROR
};

struct process {
    struct identity identity;
    int number; /* from 1, in the order of the log */
    int rank;
    char program[64];
    struct job_settings settings;
    bool lacked_its_need, cannot_spill;
    struct inventory inventory;
    int64_t first_time, last_time;
    uint64_t peak;

    /* The open failures, which nothing has resolved yet: the first ones, and the latest. */
    struct record failures[MOST_OPEN_FAILURES];
    size_t failure_count;
    uint64_t echoes;              /* failures that only repeat that the context is dead */
    struct record last_recovered; /* its count is 0 if there is none */
    struct record notices[2];     /* the latest first */

    char awaits[256];           /* the notice of a wait that has not ended, or empty */
    struct record last_refusal; /* until the process gets about as much; else its count is 0 */
    struct record raised;       /* the latest failure that reached Python as an error of memory */
    struct record death;        /* a notice that stands for its end, where no call's failure does */
    uint64_t failures_read, failures_counted;
    struct circumstances circumstances;
    struct usages usages, held; /* the framework's own figures, and what the driver gave */
    struct profile *profile;    /* or NULL */

    /* How it ended, as far as that is known. */
    int exit_status; /* or GS_NOT_ENDED */
    bool is_live;
    enum python_ending python_ending;
    int64_t worked_until;   /* when it last took more memory, or was seen at work */
    struct gs_run *account; /* or NULL */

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
    uint64_t damaged; /* lines that may have been failures; whoever reads the log sets it */
    struct tally rescues[8], warnings[4];
};

/* Reads `json` into `record` and adds it. The process that it returns lasts until the next call. */
struct process *digest_add(struct digest *digest, const json_t *json, struct record *record);

/* The same, for a log_reader whose context is a digest. */
void digest_take(const json_t *json, void *digest);

/* Finds or adds it. The result lasts until the next call. */
struct process *digest_process(struct digest *digest, const struct identity *identity);

/* Puts the process that failed first at the front. */
void digest_sort(struct digest *digest);

/* The failure that the process ended of, or in a live one the latest; or NULL. See ending.c. */
const struct record *process_fatal_failure(const struct process *process);

/* "train.py (rank 3, pid 1234 on node7)", in a buffer of the enclosing block. */
#define PROCESS_NAME(process) process_describe(process, &GS_TEXT(256))
char *process_describe(const struct process *process, struct gs_text *text);

void digest_free(struct digest *digest);

#endif
