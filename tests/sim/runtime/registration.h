/* The calls that nvcc writes into a program. Registering a kernel makes no call to the driver. */
#ifndef GPUSIM_REGISTRATION_H
#define GPUSIM_REGISTRATION_H

#include <cuda_runtime_api.h>

void **__cudaRegisterFatBinary(void *image);
void __cudaRegisterFatBinaryEnd(void **binary);
void __cudaUnregisterFatBinary(void **binary);
void __cudaRegisterVar(void **binary, char *variable, char *address, const char *name,
                       int is_external, size_t bytes, int is_constant, int is_global);
void __cudaRegisterFunction(void **binary, const char *kernel, char *symbol, const char *name,
                            int thread_limit, void *thread, void *block, dim3 *block_size,
                            dim3 *grid_size, int *warp_size);
unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, void *stream);
cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes, void *stream);

#if CUDART_VERSION >= 13000
cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *address);
cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void **arguments,
                               size_t shared_bytes, cudaStream_t stream);
#endif

#endif
