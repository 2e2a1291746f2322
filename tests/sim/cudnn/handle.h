#ifndef GPUSIM_CUDNN_HANDLE_H
#define GPUSIM_CUDNN_HANDLE_H

#include "client/memory.h"

#include <cudnn.h>

struct cudnnContext {
    struct client_context context;
    struct client_range memory;
    cudaStream_t stream;
};

#endif
