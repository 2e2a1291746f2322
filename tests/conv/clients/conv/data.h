/* A problem's tensors on the device, and the check of its result against plain sums. */
#ifndef CONV_DATA_H
#define CONV_DATA_H

#include "problem.h"

struct data {
    void *device[ROLES];
    double *host[ROLES]; /* as they were before the convolution; NULL if nothing is checked */
    void *workspace;
    size_t workspace_bytes;
};

/* Initialises the driver, and gives a handle on a stream that does not wait for the default one. */
cudnnHandle_t start_cudnn(void);

/* With `is_checked` false it only allocates, for sizes that nothing could compute. */
struct data data_create(const struct problem *problem, uint64_t seed, bool is_checked);
void data_destroy(struct data *data);

/* Puts the first values back, after a trial has overwritten them. */
void data_upload(const struct problem *problem, const struct data *data);

/* Exactly this many bytes, so that the simulator sees an overrun. It exits if they are refused. */
void data_set_workspace(struct data *data, size_t bytes);

/* Waits for the device, and exits with 3 unless every element of the output is right. */
void data_check(const struct problem *problem, const struct data *data);

/* Turns `output`, which holds the old values, into the result. `bounds` gets each sum's magnitude.
 */
void reference(const struct problem *problem, double *const *inputs, double *output,
               double *bounds);

#endif
