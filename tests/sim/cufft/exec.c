/* The exec calls of a plan on one GPU. */
#include "model.h"
#include "transform.h"
#include "version.h"

/* In this release a Bluestein plan works once, and then reports success without running. */
static bool is_silently_skipped(const struct fft_plan *plan)
{
    return plan->has_run && fft_version() / 100 == 103 && fft_model_uses_bluestein(&plan->shape);
}

static cufftResult exec(const char *name, cufftHandle handle, const struct fft_type *type,
                        void *input, void *output, int direction)
{
    struct fft_call call = fft_call_begin(name, handle);
    if (!fft_call_is_in(&call, FFT_PLANNED) || call.plan->gpus > 1)
        return fft_call_end(&call, CUFFT_INVALID_PLAN);

    struct fft_plan *plan = call.plan;
    client_require_context(&plan->parts[0].context, "a cuFFT plan");
    struct fft_transform transform = fft_transform_of(plan, 0, input, output, direction);
    fft_transform_trace(&call.trace, &transform);
    client_trace_stream(&call.trace, plan->stream);

    cufftResult status = fft_transform_check(&transform, type);
    if (status == CUFFT_SUCCESS && !client_has_loaded_code("GPUSIM_FFT_RUN_CODE"))
        status = CUFFT_EXEC_FAILED;
    if (status == CUFFT_SUCCESS && !is_silently_skipped(plan))
        status = fft_transform_enqueue(&transform, plan->stream);
    plan->has_run |= status == CUFFT_SUCCESS;
    return fft_call_end(&call, status);
}

static cufftResult exec_typed(const char *name, cufftHandle handle, cufftType type, void *input,
                              void *output, int direction)
{
    struct fft_type expected = fft_type_of(type);
    return exec(name, handle, &expected, input, output, direction);
}

cufftResult cufftXtExec(cufftHandle handle, void *input, void *output, int direction)
{
    return exec(__func__, handle, NULL, input, output, direction);
}

cufftResult cufftExecC2C(cufftHandle handle, cufftComplex *input, cufftComplex *output,
                         int direction)
{
    return exec_typed(__func__, handle, CUFFT_C2C, input, output, direction);
}

cufftResult cufftExecR2C(cufftHandle handle, cufftReal *input, cufftComplex *output)
{
    return exec_typed(__func__, handle, CUFFT_R2C, input, output, CUFFT_FORWARD);
}

cufftResult cufftExecC2R(cufftHandle handle, cufftComplex *input, cufftReal *output)
{
    return exec_typed(__func__, handle, CUFFT_C2R, input, output, CUFFT_INVERSE);
}

cufftResult cufftExecZ2Z(cufftHandle handle, cufftDoubleComplex *input, cufftDoubleComplex *output,
                         int direction)
{
    return exec_typed(__func__, handle, CUFFT_Z2Z, input, output, direction);
}

cufftResult cufftExecD2Z(cufftHandle handle, cufftDoubleReal *input, cufftDoubleComplex *output)
{
    return exec_typed(__func__, handle, CUFFT_D2Z, input, output, CUFFT_FORWARD);
}

cufftResult cufftExecZ2D(cufftHandle handle, cufftDoubleComplex *input, cufftDoubleReal *output)
{
    return exec_typed(__func__, handle, CUFFT_Z2D, input, output, CUFFT_INVERSE);
}
