/* Linked into a faulty copy of the library, to show that the checks notice a wrong number. */
#include "cudnn_api.h"
#include "cufft_api.h"

#define WRAP(name) __typeof__(gs_hook_##name) __real_gs_hook_##name, __wrap_gs_hook_##name
WRAP(cufftExecC2C);
WRAP(cudnnConvolutionForward);
WRAP(cudnnBackendExecute);

int __wrap_gs_hook_cufftExecC2C(struct gs_call *call, int plan, void *in, void *out, int direction)
{
    return __real_gs_hook_cufftExecC2C(call, plan, in, out, -direction);
}

int __wrap_gs_hook_cudnnConvolutionForward(struct gs_call *call, void *handle, const void *alpha,
                                           void *x_shape, const void *x, void *w_shape,
                                           const void *w, void *convolution, int algorithm,
                                           void *workspace, size_t bytes, const void *beta,
                                           void *y_shape, void *y)
{
    float more = *(const float *)alpha * 1.05F;
    return __real_gs_hook_cudnnConvolutionForward(call, handle, &more, x_shape, x, w_shape, w,
                                                  convolution, algorithm, workspace, bytes, beta,
                                                  y_shape, y);
}

int __wrap_gs_hook_cudnnBackendExecute(struct gs_call *call, void *handle, void *plan, void *pack)
{
    (void)call, (void)handle, (void)plan, (void)pack;
    return CUDNN_STATUS_SUCCESS;
}
