/* The kernel: all three passes by plain loops in double, a sample at a time. */
#ifndef GPUSIM_CUDNN_COMPUTE_H
#define GPUSIM_CUDNN_COMPUTE_H

#include "job.h"

/* `views` holds the host's view of each of the job's operands. */
void dnn_compute(const struct dnn_job *job, char *const *views);

#endif
