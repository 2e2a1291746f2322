/* The cause of a run's failure, in sentences. */
#ifndef GPUSHIM_DIAGNOSIS_H
#define GPUSHIM_DIAGNOSIS_H

#include "cause.h"

struct sentences {
    size_t count;
    char text[16][640];
};

struct diagnosis {
    enum cause cause;
    const struct process *process; /* NULL if nothing failed */
    const struct record *failure;
    struct sentences evidence, advice, rescued;
};

/* It points into the story, which it sorts. */
void diagnose(struct diagnosis *diagnosis, struct story *story);

/* For a job that has left no log. */
void advise_without_log(struct sentences *advice);

/* What to do about a driver that gives the status of this name, or is not there. */
const char *advice_for_driver_status(const char *name);

/* The steps of `diagnose`, each in a file of its own. */
void gather_evidence(struct diagnosis *diagnosis, const struct story *story);
void give_advice(struct diagnosis *diagnosis);

/* What this process held of its card at the failure, from 0 to 100, or -1. */
int percent_held(const struct diagnosis *diagnosis);

void say(struct sentences *sentences, const char *format, ...) GS_PRINTF(2);

#endif
