/* The devices that a job would see, and who is on them. */
#ifndef GPUSHIM_CARDS_H
#define GPUSHIM_CARDS_H

#include "base/numbers.h"
#include "vendor/uuid.h"

#define UNKNOWN_FREE GS_UNLIMITED

struct card {
    struct gs_uuid uuid;
    uint64_t total;
    uint64_t free; /* or UNKNOWN_FREE */
    bool is_prohibited;
    bool is_exclusive;
    bool is_in_use;
    bool has_ancestor; /* of this process */
    uint64_t held_by_ancestors;
    long user; /* the pid of a process on it, or 0 */
};

struct cards {
    int status; /* of cuInit */
    int count;
    struct card of_ordinal[GS_MAX_DEVICES];
};

/*
 * Asks in a child process, so that this one never starts CUDA and can exec the job. Without NVML
 * only a context shows what is free, and nothing else is sure to show whether an exclusive card is
 * taken. One is made only for the ordinals in the mask `to_probe`. False if the child failed.
 */
bool survey_cards(struct cards *cards, uint64_t to_probe);

#endif
