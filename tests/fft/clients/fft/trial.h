/* One plan's life, as a framework leads it. */
#ifndef FFT_TRIAL_H
#define FFT_TRIAL_H

#include "data.h"

struct trial {
    struct problem problem;
    cufftHandle handle;
    size_t told;
    CUstream stream;
    int direction;  /* of a C2C transform */
    bool captured;  /* run it through a graph */
    bool unchecked; /* for GPUSIM_COMPUTE=off: the coverage is checked, and not the numbers */
    uint64_t random;
};

/* Creates the handle, unless the plan is made in one step. */
struct trial trial_begin(struct problem problem);
cufftResult trial_plan(struct trial *trial);
void trial_use_stream(struct trial *trial);

/* Runs it once, in a new work area if that is the caller's, and checks the result and guards. */
void trial_run(struct trial *trial, struct data *data);
void trial_run_placed(struct trial *trial, enum placement placement);
void trial_end(struct trial *trial);

size_t free_memory(void);

/* Takes all of the card but `bytes`, until give_back. */
void leave_only(size_t bytes);
void give_back(void);

void random_plans(char **arguments);
void invalid_calls(char **arguments);
void stale_handles(char **arguments);

#endif
