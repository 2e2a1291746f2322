#include "problem.h"

#include <string.h>

static cufftType type_of(const struct problem *problem)
{
    static const cufftType types[2][KINDS] = {{CUFFT_C2C, CUFFT_R2C, CUFFT_C2R},
                                              {CUFFT_Z2Z, CUFFT_D2Z, CUFFT_Z2D}};
    return types[problem->precision == DOUBLE][problem->kind];
}

static cudaDataType data_type(const struct problem *problem, bool real)
{
    static const cudaDataType types[PRECISIONS][2] = {{CUDA_C_32F, CUDA_R_32F},
                                                      {CUDA_C_64F, CUDA_R_64F},
                                                      {CUDA_C_16F, CUDA_R_16F},
                                                      {CUDA_C_16BF, CUDA_R_16BF}};
    return types[problem->precision][real];
}

#define BY_VERB(suffix, ...)                                                                       \
    (verb == PLAN        ? CUDA(cufftPlan##suffix)(handle, __VA_ARGS__)                            \
     : verb == MAKE_PLAN ? CUDA(cufftMakePlan##suffix)(*handle, __VA_ARGS__, size)                 \
     : verb == GET_SIZE  ? CUDA(cufftGetSize##suffix)(*handle, __VA_ARGS__, size)                  \
                         : CUDA(cufftEstimate##suffix)(__VA_ARGS__, size))

static cufftResult call_narrow(const struct problem *problem, enum verb verb, cufftHandle *handle,
                               size_t *size)
{
    const struct embedding *in = &problem->sides[IN], *out = &problem->sides[OUT];
    int n[3], embeds[2][3], batch = (int)problem->batch;
    for (int axis = 0; axis < 3; axis++) {
        n[axis] = (int)problem->n[axis];
        embeds[IN][axis] = (int)in->embed[axis];
        embeds[OUT][axis] = (int)out->embed[axis];
    }
    cufftType type = type_of(problem);
    if (problem->form == FORM_1D)
        return BY_VERB(1d, n[0], type, batch);
    if (problem->form == FORM_2D)
        return BY_VERB(2d, n[0], n[1], type);
    if (problem->form == FORM_3D)
        return BY_VERB(3d, n[0], n[1], n[2], type);
    return BY_VERB(Many, problem->rank, n, in->given ? embeds[IN] : NULL, (int)in->stride,
                   (int)in->dist, out->given ? embeds[OUT] : NULL, (int)out->stride, (int)out->dist,
                   type, batch);
}

static cufftResult call_wide(struct problem *problem, enum verb verb, cufftHandle handle,
                             size_t *size)
{
    struct embedding *in = &problem->sides[IN], *out = &problem->sides[OUT];
    long long *inembed = in->given ? in->embed : NULL, *onembed = out->given ? out->embed : NULL;
    if (problem->form == FORM_MANY64)
        return (verb == MAKE_PLAN ? CUDA(cufftMakePlanMany64) : CUDA(cufftGetSizeMany64))(
            handle, problem->rank, problem->n, inembed, in->stride, in->dist, onembed, out->stride,
            out->dist, type_of(problem), problem->batch, size);
    return (verb == MAKE_PLAN ? CUDA(cufftXtMakePlanMany) : CUDA(cufftXtGetSizeMany))(
        handle, problem->rank, problem->n, inembed, in->stride, in->dist,
        data_type(problem, problem->kind == R2C), onembed, out->stride, out->dist,
        data_type(problem, problem->kind == C2R), problem->batch, size, data_type(problem, false));
}

/* The arrays are gone when it returns, as a program's may be. */
cufftResult problem_call(const struct problem *problem, enum verb verb, cufftHandle *handle,
                         size_t *size)
{
    struct problem copy = *problem;
    cufftResult status = problem->form < FORM_MANY64 ? call_narrow(&copy, verb, handle, size)
                                                     : call_wide(&copy, verb, *handle, size);
    explicit_bzero(&copy, sizeof copy);
    return status;
}

cufftResult problem_exec(const struct problem *problem, cufftHandle handle, void *in, void *out,
                         int direction)
{
    if (problem->xt_exec)
        return CUDA(cufftXtExec)(handle, in, out, direction);
    switch (type_of(problem)) {
    case CUFFT_C2C:
        return CUDA(cufftExecC2C)(handle, in, out, direction);
    case CUFFT_Z2Z:
        return CUDA(cufftExecZ2Z)(handle, in, out, direction);
    case CUFFT_R2C:
        return CUDA(cufftExecR2C)(handle, in, out);
    case CUFFT_D2Z:
        return CUDA(cufftExecD2Z)(handle, in, out);
    case CUFFT_C2R:
        return CUDA(cufftExecC2R)(handle, in, out);
    default:
        return CUDA(cufftExecZ2D)(handle, in, out);
    }
}
