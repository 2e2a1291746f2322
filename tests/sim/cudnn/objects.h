/* Every handle and descriptor is registered, so that the use of a destroyed one is caught. */
#ifndef GPUSIM_CUDNN_OBJECTS_H
#define GPUSIM_CUDNN_OBJECTS_H

#include "status.h"

enum dnn_kind {
    DNN_HANDLE,
    DNN_TENSOR,
    DNN_FILTER,
    DNN_CONVOLUTION,
    DNN_ACTIVATION,
    DNN_BACKEND,
};

/* Zeroed. */
void *dnn_object_new(enum dnn_kind kind, size_t bytes);

/* False for NULL. Anything else but a live object of that kind is a violation. */
bool dnn_object_exists(const void *object, enum dnn_kind kind);

/* Takes NULL. */
void dnn_object_free(void *object, enum dnn_kind kind);

#endif
