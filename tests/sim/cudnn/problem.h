/* A convolution as both APIs describe it: shapes and types, with no addresses. */
#ifndef GPUSIM_CUDNN_PROBLEM_H
#define GPUSIM_CUDNN_PROBLEM_H

#include "client/numbers.h"
#include "status.h"

#define DNN_MAX_CONVOLUTION_RANK (CUDNN_DIM_MAX - 2)
#define DNN_MAX_COMPUTED_RANK 3

enum dnn_pass {
    DNN_FORWARD,
    DNN_BACKWARD_DATA,
    DNN_BACKWARD_FILTER,
};

/* A gradient has the role of the tensor that it belongs to. */
enum dnn_role {
    DNN_X,
    DNN_W,
    DNN_Y,
    DNN_ROLES,
};

struct dnn_tensor {
    cudnnDataType_t type;
    int rank;
    int64_t dims[CUDNN_DIM_MAX];
    int64_t strides[CUDNN_DIM_MAX];
};

struct dnn_convolution {
    int rank;
    int64_t pre_pads[DNN_MAX_CONVOLUTION_RANK];
    int64_t post_pads[DNN_MAX_CONVOLUTION_RANK];
    int64_t strides[DNN_MAX_CONVOLUTION_RANK];
    int64_t dilations[DNN_MAX_CONVOLUTION_RANK];
    int64_t groups;
    cudnnConvolutionMode_t mode;
    cudnnDataType_t compute_type;
    cudnnMathType_t math;
};

struct dnn_problem {
    enum dnn_pass pass;
    struct dnn_tensor tensors[DNN_ROLES];
    struct dnn_convolution conv;
    bool filter_is_channels_last;
    /* Only the backend API knows these before the call. */
    bool accumulates;
    int64_t declared_alignment;
};

/* 0 for a type that this release does not know. */
size_t dnn_type_bytes(cudnnDataType_t type);

/* For the types that dnn_problem_is_computable accepts. */
enum client_format dnn_format_of(cudnnDataType_t type);

/* The product of the dimensions from `first_axis` on. */
int64_t dnn_tensor_elements(const struct dnn_tensor *tensor, int first_axis);

/* Elements from the lowest address to the highest. */
int64_t dnn_tensor_span(const struct dnn_tensor *tensor);

/* Sets the strides of a packed tensor. */
void dnn_tensor_pack(struct dnn_tensor *tensor, bool channels_last);

/* Whether each sample is packed in that order. The batch's own stride is free. */
bool dnn_samples_are_packed(const struct dnn_tensor *tensor, bool channels_last);

bool dnn_same_dims(const struct dnn_tensor *a, const struct dnn_tensor *b);
bool dnn_convolution_is_valid(const struct dnn_convolution *conv);

/* Sets the rank and dimensions of `y`. */
cudnnStatus_t dnn_output_dims(const struct dnn_convolution *conv, const struct dnn_tensor *x,
                              const struct dnn_tensor *w, struct dnn_tensor *y);

cudnnStatus_t dnn_problem_check_shapes(const struct dnn_problem *problem);
bool dnn_problem_is_computable(const struct dnn_problem *problem);
enum dnn_role dnn_output_role(enum dnn_pass pass);
void dnn_problem_trace(struct client_trace *trace, const struct dnn_problem *problem);

#endif
