/* What the simulated cuFFT has written to GPUSIM_TRACE. */
#ifndef FFT_TRACE_H
#define FFT_TRACE_H

#include "problem.h"

#include <stdio.h>

struct traced_exec {
    struct problem problem;
    size_t start[2]; /* in bytes from the start of the allocation */
};

/* Only what is written after this call can be read. */
FILE *trace_open(void);

/* False once all that has been written is read. Adds the plans that it passes to `plans`. */
bool trace_next_exec(FILE *trace, struct traced_exec *exec, int *plans);

#endif
