/* An FFT and a convolution as a framework runs them, each checked against plain arithmetic. */
#ifndef SCENARIO_WORK_H
#define SCENARIO_WORK_H

#include "client.h"

#include <cudnn.h>

/* Where tensors and workspaces come from: a framework's pool, or the driver. */
typedef void *allocator(size_t bytes);

void run_fft(allocator *allocate, int length, int batch);
void run_convolution(allocator *allocate, cudnnHandle_t handle, int side, int batch);

#endif
