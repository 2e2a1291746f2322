#include <cusolverDn.h>

#include "common/settings.h"
#include "handle.h"

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t *handle)
{
    if (!handle)
        return CUSOLVER_STATUS_INVALID_VALUE;
    CUresult status = handle_create((void **)handle);
    if (status == CUDA_ERROR_OUT_OF_MEMORY)
        return sim_settings()->handles_are_vague ? CUSOLVER_STATUS_INTERNAL_ERROR
                                                 : CUSOLVER_STATUS_ALLOC_FAILED;
    return status == CUDA_SUCCESS ? CUSOLVER_STATUS_SUCCESS : CUSOLVER_STATUS_NOT_INITIALIZED;
}

cusolverStatus_t cusolverDnDestroy(cusolverDnHandle_t handle)
{
    if (!handle)
        return CUSOLVER_STATUS_NOT_INITIALIZED;
    handle_destroy(handle);
    return CUSOLVER_STATUS_SUCCESS;
}
