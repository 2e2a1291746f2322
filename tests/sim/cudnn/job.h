/* One run of a convolution. It is a value, so it outlives the descriptors that it came from. */
#ifndef GPUSIM_CUDNN_JOB_H
#define GPUSIM_CUDNN_JOB_H

#include "handle.h"
#include "model.h"

#define DNN_MAX_ADDENDS 2

/* The operands are x, w and y, and then the addends. */
#define DNN_MAX_OPERANDS (DNN_ROLES + DNN_MAX_ADDENDS)

/* Each dimension is the output's, or 1. */
struct dnn_addend {
    struct dnn_tensor tensor;
    double scale;
};

/* output = relu(alpha * result + beta * output + the scaled addends) */
struct dnn_blend {
    double alpha, beta;
    int addend_count;
    struct dnn_addend addends[DNN_MAX_ADDENDS];
    bool relu;
};

struct dnn_job {
    struct dnn_problem problem;
    const struct dnn_method *method;
    struct dnn_blend blend;
    const void *data[DNN_MAX_OPERANDS];
    struct client_range workspace;
    /* A search leaves rubbish in the output. */
    bool is_trial;
};

bool dnn_addend_fits(const struct dnn_tensor *addend, const struct dnn_tensor *output);

/* The job's method must support its problem. Nothing is written unless this succeeds. */
cudnnStatus_t dnn_job_launch(const struct dnn_job *job, const struct cudnnContext *handle);

void dnn_job_trace(struct client_trace *trace, const struct dnn_job *job,
                   const struct cudnnContext *handle);

#endif
