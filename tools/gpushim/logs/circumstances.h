/* What a process's records say of its latest shortage, beyond the call that failed. */
#ifndef GPUSHIM_LOGS_CIRCUMSTANCES_H
#define GPUSHIM_LOGS_CIRCUMSTANCES_H

#include "group/holders.h"
#include "record.h"

/* A line of the user's own code. Its file is empty if there is none. */
struct place {
    char file[400], function[96];
    int line;
};

struct holder {
    int pid, rank;
    int uid;                  /* or -1 */
    uint64_t bytes, promised; /* the second is part of the first */
    char program[32], relation[8];
};

/* The framework's figures at one time. `least_live` covers the time until the next. */
struct usage {
    int64_t time;
    int device;
    uint64_t live, least_live, live_peak, cached, outside, steps;
};

struct usages {
    struct usage *samples; /* by device, and then the oldest first */
    size_t count;
};

struct profile {
    uint64_t enough; /* 0 if there is no profile */
    size_t line_count;
    struct profile_line {
        struct place place;
        uint64_t bytes;
    } lines[8];
};

struct circumstances {
    char framework[48];
    int wanted_device; /* of a context that could not be made, or NO_DEVICE */
    uint64_t largest_request, rises, memory_queries;
    size_t holder_count;
    struct holder holders[GS_MOST_LISTED_HOLDERS];

    /* From Python. */
    struct place place;
    char phase[16];
    bool has_figures;
    uint64_t live, cached, refused_bytes;
};

/* Each leaves what it is given as it is, where the record says nothing of that. */
void circumstances_read_failure(struct circumstances *circumstances, const json_t *json);
void circumstances_read_python(struct circumstances *circumstances, const json_t *json);
void usages_read(struct usages *usages, const json_t *json);
void profile_read(struct profile *profile, const json_t *json);

/* Adds a sample of what a program with no cache holds. Only the latest are kept. */
void usages_add_held(struct usages *usages, const struct sample *sample);

/* The samples of one device. */
struct usages usages_of(const struct usages *usages, int device);

#endif
