/* The contract of gpusim.h. */
#include "driver.h"

void *gpusim_resolve(const void *address, size_t bytes)
{
    LOCK();
    return region_resolve((CUdeviceptr)address, bytes, queue_running_context());
}

static CUresult check_stream(CUstream *stream)
{
    ENTER_CONTEXT(context);
    TRY(stream_resolve(stream));
    return (*stream)->context->owner == context->owner ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

int gpusim_enqueue(void *handle, int (*run)(void *), void (*release)(void *), void *data)
{
    LOCK();
    CUstream stream = handle;
    CUresult status = check_stream(&stream);
    if (status == CUDA_SUCCESS)
        return stream_submit(stream, work_new(run, release, data));
    if (release)
        release(data);
    return status;
}

int gpusim_load_code(size_t bytes)
{
    ENTER_CONTEXT(context);
    REQUIRE(capacity_take(context->device, bytes), CUDA_ERROR_OUT_OF_MEMORY);
    context->code_bytes += bytes;
    sim_trace("load-code device=%d bytes=%zu", context->device, bytes);
    return CUDA_SUCCESS;
}

void gpusim_violation(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    sim_vabort(format, arguments);
}

void gpusim_trace(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    sim_vtrace(format, arguments);
    va_end(arguments);
}

bool gpusim_computes(void)
{
    return sim_settings()->computes;
}

bool gpusim_own_use(int card, size_t *bytes)
{
    LOCK();
    struct card_user user = card_own_use(card);
    *bytes = user.bytes;
    return user.has_context;
}
