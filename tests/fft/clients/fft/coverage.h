/* The check for data too large to compute, under GPUSIM_COMPUTE=off. */
#ifndef FFT_COVERAGE_H
#define FFT_COVERAGE_H

#include "data.h"
#include "trace.h"

/* Exits unless the traced execs transform each line of each axis once, and nothing else. */
void coverage_check(FILE *trace, const struct data *data);

#endif
