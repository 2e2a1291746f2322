/* The convolution that both of cuDNN's APIs are given: float, NCHW, 3x3, padded to keep its size.
 */
#ifndef GPUSHIM_SELFTEST_CONV_H
#define GPUSHIM_SELFTEST_CONV_H

#include "worker.h"

enum {
    BATCH = 21,
    CHANNELS = 16, /* in and out */
    SIDE = 16,
    TAPS = 3,
    IMAGE_FLOATS = BATCH * CHANNELS * SIDE * SIDE,
    FILTER_FLOATS = CHANNELS * CHANNELS * TAPS * TAPS
};

struct tensors {
    void *x, *w, *y, *workspace;
    float *wanted;
};

/* Loads cuDNN, and gives a handle. */
void *conv_start(void);

/* A workspace that holds no copy of the images does not shrink with the batch. */
bool conv_is_worth_slicing(uint64_t workspace);

/* Call it once the trial has its `bytes`. */
struct tensors conv_prepare(void);
void conv_check(const struct tensors *tensors);

#endif
