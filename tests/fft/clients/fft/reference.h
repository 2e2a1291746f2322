/* The DFT by its definition, and the number formats, with nothing from FFTW or the simulator. */
#ifndef FFT_REFERENCE_H
#define FFT_REFERENCE_H

#include "problem.h"

#include <complex.h>

/* Transforms a dense array of all the problem's points, in place. */
void reference_dft(const struct problem *problem, double complex *values, int direction);

double complex element_load(const struct problem *problem, enum side side, const void *from);
void element_store(const struct problem *problem, enum side side, void *to, double complex value);

#endif
