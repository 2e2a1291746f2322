/*
 * The calls that create a handle and plan it. They call the library's own exports, which in
 * libcufft.so.12 go through the PLT and so reach a preloaded library.
 */
#include "shape.h"

struct attempt {
    cufftHandle handle;
    bool created;
    size_t work_size;
    cufftResult status;
};

static struct attempt begin(const cufftHandle *result)
{
    struct attempt attempt = {.status = CUFFT_INVALID_VALUE};
    if (result)
        attempt.status = cufftCreate(&attempt.handle);
    attempt.created = attempt.status == CUFFT_SUCCESS;
    return attempt;
}

static cufftResult finish(const char *name, const struct attempt *attempt, struct fft_shape shape,
                          cufftHandle *result)
{
    struct client_trace trace = client_trace_begin(name);
    if (result && attempt->status == CUFFT_SUCCESS) {
        *result = attempt->handle;
        client_trace_add(&trace, "plan=%d", attempt->handle);
    } else if (attempt->created) {
        cufftDestroy(attempt->handle);
    }
    fft_shape_trace(&trace, &shape);
    client_trace_end(&trace, (int)attempt->status);
    return attempt->status;
}

cufftResult cufftPlan1d(cufftHandle *handle, int nx, cufftType type, int batch)
{
    struct fft_shape shape = fft_shape_basic(1, &nx, type, batch);
    struct attempt attempt = begin(handle);
    if (attempt.created)
        attempt.status = cufftMakePlan1d(attempt.handle, nx, type, batch, &attempt.work_size);
    return finish(__func__, &attempt, shape, handle);
}

cufftResult cufftPlan2d(cufftHandle *handle, int nx, int ny, cufftType type)
{
    struct fft_shape shape = fft_shape_basic(2, (int[]){nx, ny}, type, 1);
    struct attempt attempt = begin(handle);
    if (attempt.created)
        attempt.status = cufftMakePlan2d(attempt.handle, nx, ny, type, &attempt.work_size);
    return finish(__func__, &attempt, shape, handle);
}

cufftResult cufftPlan3d(cufftHandle *handle, int nx, int ny, int nz, cufftType type)
{
    struct fft_shape shape = fft_shape_basic(3, (int[]){nx, ny, nz}, type, 1);
    struct attempt attempt = begin(handle);
    if (attempt.created)
        attempt.status = cufftMakePlan3d(attempt.handle, nx, ny, nz, type, &attempt.work_size);
    return finish(__func__, &attempt, shape, handle);
}

cufftResult cufftPlanMany(cufftHandle *handle, int rank, int *n, int *inembed, int istride,
                          int idist, int *onembed, int ostride, int odist, cufftType type,
                          int batch)
{
    struct fft_shape shape =
        fft_shape_many(rank, n, inembed, istride, idist, onembed, ostride, odist, type, batch);
    struct attempt attempt = begin(handle);
    if (attempt.created)
        attempt.status =
            cufftMakePlanMany(attempt.handle, rank, n, inembed, istride, idist, onembed, ostride,
                              odist, type, batch, &attempt.work_size);
    return finish(__func__, &attempt, shape, handle);
}
