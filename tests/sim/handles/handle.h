/* A library handle that is nothing but the device memory which creating it takes. */
#ifndef GPUSIM_HANDLE_H
#define GPUSIM_HANDLE_H

#include <cuda.h>

CUresult handle_create(void **handle);
void handle_destroy(void *handle);

#endif
