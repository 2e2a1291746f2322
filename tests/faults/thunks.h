/*
 * Functions that stand in for any function of CUDA's. They pass on as many integer and
 * floating-point arguments as the longest has, which the calling conventions allow.
 */
#ifndef FAULTS_THUNKS_H
#define FAULTS_THUNKS_H

#include <stdbool.h>

struct thunk_target {
    const char *name;
    void *function;
    bool releases, acquires;
    int api;
};

struct thunk_call {
    const struct thunk_target *target;
    long words[18];
    double reals[2];
};

/* An address whose calls go to thunk_called. A function always gets the same one. */
void *thunk_for(struct thunk_target target);

/* The user of the thunks defines it. */
long thunk_called(const struct thunk_call *call);

long thunk_forward(const struct thunk_call *call);

#endif
