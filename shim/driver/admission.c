/* The calls that give a process a context. */
#include "rescue/admission.h"

#include "vendor/driver.h"

struct request {
    const struct gs_call *call;
    void **context;
    int device;
    unsigned flags;
    void *parameters;
    int parameter_count;
};

static int forward(const void *request)
{
    const struct request *r = request;
    struct gs_library *driver = gs_driver();
    switch (r->call->function) {
    case GS_cuDevicePrimaryCtxRetain:
        return gs_real_cuDevicePrimaryCtxRetain(driver, r->context, r->device);
    case GS_cuCtxCreate:
        return gs_real_cuCtxCreate(driver, r->context, r->flags, r->device);
    case GS_cuCtxCreate_v2:
        return gs_real_cuCtxCreate_v2(driver, r->context, r->flags, r->device);
    case GS_cuCtxCreate_v3:
        return gs_real_cuCtxCreate_v3(driver, r->context, r->parameters, r->parameter_count,
                                      r->flags, r->device);
    default:
        return gs_real_cuCtxCreate_v4(driver, r->context, r->parameters, r->flags, r->device);
    }
}

int gs_hook_cuDevicePrimaryCtxRetain(struct gs_call *call, void **context, int device)
{
    return gs_admit(call, device, forward, &(struct request){call, context, .device = device});
}

int gs_hook_cuCtxCreate_v3(struct gs_call *call, void **context, void *parameters, int count,
                           unsigned flags, int device)
{
    int status = gs_admit(call, device, forward,
                          &(struct request){call, context, device, flags, parameters, count});
    gs_count_created_contexts(status == CUDA_SUCCESS);
    return status;
}

int gs_hook_cuCtxCreate_v4(struct gs_call *call, void **context, void *parameters, unsigned flags,
                           int device)
{
    return gs_hook_cuCtxCreate_v3(call, context, parameters, 0, flags, device);
}

int gs_hook_cuCtxCreate(struct gs_call *call, void **context, unsigned flags, int device)
{
    return gs_hook_cuCtxCreate_v3(call, context, NULL, 0, flags, device);
}

GS_SAME_HOOK(cuCtxCreate_v2, cuCtxCreate);
