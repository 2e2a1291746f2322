/* The legacy API's descriptors. They work with no driver. */
#ifndef GPUSIM_CUDNN_DESCRIPTORS_H
#define GPUSIM_CUDNN_DESCRIPTORS_H

#include "objects.h"
#include "problem.h"

#define DNN_LEGACY_SPAN_LIMIT ((int64_t)1 << 31)

struct cudnnTensorStruct {
    struct dnn_tensor tensor;
    /* The getters do not tell this, so a vectorised tensor does not survive a get and a set. */
    bool counts_single_lanes;
};

struct cudnnFilterStruct {
    struct dnn_tensor tensor;
    cudnnTensorFormat_t format;
};

struct cudnnConvolutionStruct {
    struct dnn_convolution conv;
};

struct cudnnActivationStruct {
    cudnnActivationMode_t mode;
    cudnnNanPropagation_t nans;
    double coefficient;
};

/* Defines the two calls that create and destroy one kind of descriptor. */
#define DNN_LIFE_CYCLE(Name, kind, ...)                                                            \
    cudnnStatus_t cudnnCreate##Name##Descriptor(cudnn##Name##Descriptor_t *descriptor)             \
    {                                                                                              \
        if (!descriptor)                                                                           \
            return dnn_answer(__func__, CUDNN_STATUS_BAD_PARAM);                                   \
        *descriptor = dnn_object_new(kind, sizeof **descriptor);                                   \
        **descriptor = (struct cudnn##Name##Struct){__VA_ARGS__};                                  \
        return CUDNN_STATUS_SUCCESS;                                                               \
    }                                                                                              \
                                                                                                   \
    cudnnStatus_t cudnnDestroy##Name##Descriptor(cudnn##Name##Descriptor_t descriptor)             \
    {                                                                                              \
        dnn_object_free(descriptor, kind);                                                         \
        return CUDNN_STATUS_SUCCESS;                                                               \
    }

static inline void dnn_widen(int64_t *to, const int *from, int count)
{
    for (int i = 0; i < count; i++)
        to[i] = from[i];
}

/* Copies what fits, if there is anywhere to copy to. */
static inline void dnn_narrow(int *to, int capacity, const int64_t *from, int count)
{
    for (int i = 0; to && i < count && i < capacity; i++)
        to[i] = (int)from[i];
}

/* Copies to the outputs of a getter that has one for each value. */
static inline void dnn_spread(int *const *to, const int64_t *from, int count)
{
    for (int i = 0; i < count; i++)
        dnn_narrow(to[i], 1, &from[i], 1);
}

#endif
