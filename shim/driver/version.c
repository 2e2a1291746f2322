#include "record/mismatch.h"
#include "vendor/driver.h"

int gs_hook_cuDriverGetVersion(struct gs_call *call, int *version)
{
    int status = gs_real_cuDriverGetVersion(call->library, version);
    if (status == CUDA_SUCCESS && version)
        gs_warn_of_old_driver(call, *version);
    return status;
}
