#ifndef GPUSIM_CUDNN_RELEASE_H
#define GPUSIM_CUDNN_RELEASE_H

#include <stddef.h>

struct dnn_release {
    int major;
    size_t version;
    size_t cudart_version;
    size_t max_device_version;
};

/* Each library links the one release*.c that defines this. */
extern const struct dnn_release dnn_release;

#endif
