/* What is free on each card, and who is on it, for `gpushim run --gpus`. */
#ifndef GPUSHIM_RUN_SURVEY_H
#define GPUSHIM_RUN_SURVEY_H

#include "vendor/driver.h"

#define UNKNOWN_FREE GS_UNLIMITED

/* A card, and who was on it at the last survey. */
struct candidate {
    struct gs_card card;
    struct gs_uuid uuid;
    uint64_t free; /* less what was promised; or UNKNOWN_FREE */
    bool is_in_use;
    bool has_ancestor; /* of this process */
    uint64_t held_by_ancestors;
    long user; /* the pid of a process on it, or 0 */
};

/* It is in shared memory, where the child that makes a survey fills it in. */
struct survey {
    bool is_whole;
    int status; /* of cuInit */
    int count;
    struct candidate candidates[GS_MAX_DEVICES];
};

/* This and the next exit if they fail. */
struct survey *survey_new(void);

/* A context is made only on the devices whose bits are in `to_probe`. */
void take_survey(struct survey *survey, uint64_t to_probe);

#endif
