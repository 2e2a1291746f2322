/* A convolution, from KEY=VALUE arguments or from a seed. */
#ifndef CONV_PROBLEM_H
#define CONV_PROBLEM_H

#include "client.h"

#include <cudnn.h>

#define MAX_RANK 5

/* FUSED is relu(alpha * convolution + beta * z + bias). */
enum pass {
    FORWARD,
    DATA,
    FILTER,
    FUSED
};
enum role {
    X,
    W,
    Y,
    Z,
    BIAS,
    ROLES
};

struct tensor {
    int64_t dims[MAX_RANK], strides[MAX_RANK];
    size_t span; /* in elements */
};

struct problem {
    enum pass pass;
    cudnnDataType_t type;
    int rank;
    struct tensor tensors[ROLES];
    int64_t before[MAX_RANK - 2], after[MAX_RANK - 2]; /* padding */
    int64_t stride[MAX_RANK - 2], dilation[MAX_RANK - 2];
    int64_t groups;
    int64_t gap; /* elements between two samples of x, and of z */
    int64_t alignment;
    bool channels_last;
    bool batch_inside; /* the batch is the innermost dimension of x and y */
    bool rectifies;    /* a backend graph ends in a ReLU */
    bool flips;        /* a true convolution, and not a cross-correlation */
    bool in_place;     /* z is y, or without z the output is the batched input */
    cudnnMathType_t math;
    double alpha, beta;
    double tolerance; /* a further error, as a share of the sum of the terms' sizes */
};

/* Options are KEY=VALUE arguments. One that nothing has asked for is an error at the end. */
void options_use(char **arguments);
void options_finish(void);
const char *option(const char *key, const char *fallback);
long option_number(const char *key, long fallback);
/* The value's place among names that are joined by `|`. The first is the default. */
int option_choice(const char *key, const char *names);

struct problem problem_from_options(void);
struct problem problem_at_random(uint64_t *seed, bool for_backend);
int random_between(uint64_t *seed, int least, int most);

/* Works out the output's size and every stride, from the sizes of x and w. */
void problem_lay_out(struct problem *problem);

size_t problem_element_bytes(const struct problem *problem);
enum role problem_output(const struct problem *problem);
cudnnDataType_t problem_compute_type(const struct problem *problem);

#endif
