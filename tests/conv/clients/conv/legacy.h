/* The legacy API's calls for any pass. Each returns the library's status. */
#ifndef CONV_LEGACY_H
#define CONV_LEGACY_H

#include "data.h"

#define MOST_ALGORITHMS 16

struct legacy {
    const struct problem *problem;
    cudnnHandle_t handle;
    cudnnTensorDescriptor_t tensors[ROLES];
    cudnnFilterDescriptor_t filter;
    cudnnConvolutionDescriptor_t convolution;
    cudnnActivationDescriptor_t activation;
};

enum listing {
    BY_HEURISTICS,
    BY_FIND,
    BY_FIND_EX,
    LISTINGS
};

struct algorithms {
    int count;
    cudnnConvolutionFwdAlgoPerf_t at[MOST_ALGORITHMS + 1]; /* one more, to see an overrun */
};

struct legacy legacy_describe(const struct problem *problem, cudnnHandle_t handle);
void legacy_destroy(const struct legacy *legacy);

int legacy_size(const struct legacy *legacy, int algorithm, size_t *bytes);
int legacy_run(const struct legacy *legacy, int algorithm, const struct data *data);

/* Its FindEx is given the largest workspace that any algorithm is told and the card has. */
struct algorithms legacy_list(const struct legacy *legacy, enum listing listing, int wanted,
                              struct data *data);

/* The Get*Algorithm call that only cuDNN 7 has. A limit of SIZE_MAX asks for the fastest. */
int legacy_choose(const struct legacy *legacy, size_t limit);

#endif
