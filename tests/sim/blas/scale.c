/* Scaling a vector, which does compute: TensorFlow and XLA end each inverse FFT with it. */
#include "client/memory.h"
#include "handles/handle.h"

#include <complex.h>

/* A number is one or two parts, each a float or a double. */
struct number_type {
    size_t part_bytes, parts;
};

static const struct number_type real32 = {sizeof(float), 1}, complex32 = {sizeof(float), 2};
static const struct number_type real64 = {sizeof(double), 1}, complex64 = {sizeof(double), 2};

struct scaling {
    struct number_type factor_type, type;
    double complex factor;
    struct client_range factor_on_device; /* if it has bytes, it is read in place of `factor` */
    struct client_range vector;
    size_t step_bytes;
};

static size_t bytes_of(struct number_type type)
{
    return type.parts * type.part_bytes;
}

static double complex load(const void *number, struct number_type type)
{
    double parts[2] = {0};
    for (size_t i = 0; i < type.parts; i++)
        parts[i] = type.part_bytes == sizeof(float) ? ((const float *)number)[i]
                                                    : ((const double *)number)[i];
    return parts[0] + parts[1] * I;
}

static void store(void *number, struct number_type type, double complex value)
{
    for (size_t i = 0; i < type.parts; i++) {
        double part = i == 0 ? creal(value) : cimag(value);
        if (type.part_bytes == sizeof(float))
            ((float *)number)[i] = (float)part;
        else
            ((double *)number)[i] = part;
    }
}

static int run_scaling(void *work)
{
    const struct scaling *scaling = work;
    char *vector = client_view(scaling->vector, "a vector to scale");
    double complex factor = scaling->factor;
    if (scaling->factor_on_device.bytes)
        factor = load(client_view(scaling->factor_on_device, "a factor"), scaling->factor_type);
    if (!client_driver()->gpusim_computes())
        return CUDA_SUCCESS;
    for (size_t at = 0; at < scaling->vector.bytes; at += scaling->step_bytes)
        store(vector + at, scaling->type, factor * load(vector + at, scaling->type));
    return CUDA_SUCCESS;
}

static cublasStatus_t scale(cublasHandle_t handle, int count, const void *factor,
                            struct number_type factor_type, void *vector, struct number_type type,
                            int step)
{
    if (!handle || !client_driver())
        return CUBLAS_STATUS_NOT_INITIALIZED;
    if (count <= 0 || step <= 0)
        return CUBLAS_STATUS_SUCCESS;
    if (!factor)
        return CUBLAS_STATUS_INVALID_VALUE;

    size_t step_bytes = (size_t)step * bytes_of(type);
    struct scaling scaling = {
        .factor_type = factor_type,
        .type = type,
        .vector = {vector, (size_t)(count - 1) * step_bytes + bytes_of(type)},
        .step_bytes = step_bytes,
    };
    if (handle->pointer_mode == CUBLAS_POINTER_MODE_DEVICE)
        scaling.factor_on_device = (struct client_range){(void *)factor, bytes_of(factor_type)};
    else
        scaling.factor = load(factor, factor_type);
    CUresult status = client_enqueue(handle->stream, run_scaling, &scaling, sizeof scaling);
    return status == CUDA_SUCCESS ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

#define SCALE(name, Factor, factor_type, Element, type)                                            \
    cublasStatus_t name(cublasHandle_t handle, int count, const Factor factor[], Element vector[], \
                        int step)                                                                  \
    {                                                                                              \
        return scale(handle, count, factor, factor_type, vector, type, step);                      \
    }

SCALE(cublasSscal, float, real32, float, real32)
SCALE(cublasDscal, double, real64, double, real64)
SCALE(cublasCscal, cuComplex, complex32, cuComplex, complex32)
SCALE(cublasZscal, cuDoubleComplex, complex64, cuDoubleComplex, complex64)
SCALE(cublasCsscal, float, real32, cuComplex, complex32)
SCALE(cublasZdscal, double, real64, cuDoubleComplex, complex64)
