#include "data.h"

#include <err.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

cudnnHandle_t start_cudnn(void)
{
    cudnnHandle_t handle;
    CUstream stream;
    client_start(0);
    MUST(cudnnCreate, &handle);
    MUST(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    MUST(cudnnSetStream, handle, stream);
    return handle;
}

/* The values that are stored are sixteenths up to 1, which every type holds exactly, or NaN. */
static uint16_t to_16_bits(double value, int fraction_bits)
{
    if (isnan(value) || value == 0)
        return value == 0 ? 0 : UINT16_MAX;
    int exponent, bias = (1 << (14 - fraction_bits)) - 1;
    int significand = (int)ldexp(frexp(fabs(value), &exponent), fraction_bits + 1);
    return (uint16_t)((value < 0) << 15 | (((exponent + bias - 2) << fraction_bits) + significand));
}

static double from_16_bits(uint16_t bits, int fraction_bits)
{
    int bias = (1 << (14 - fraction_bits)) - 1, exponent = (bits & INT16_MAX) >> fraction_bits;
    int significand = (bits & ((1 << fraction_bits) - 1)) | (exponent > 0) << fraction_bits;
    if (exponent > 2 * bias)
        return NAN;
    return ldexp(bits >> 15 ? -significand : significand,
                 (exponent ? exponent : 1) - bias - fraction_bits);
}

static int fraction_bits(cudnnDataType_t type)
{
    return type == CUDNN_DATA_HALF ? 10 : 7;
}

static void store(cudnnDataType_t type, void *elements, size_t index, double value)
{
    if (type == CUDNN_DATA_DOUBLE)
        ((double *)elements)[index] = value;
    else if (type == CUDNN_DATA_FLOAT)
        ((float *)elements)[index] = (float)value;
    else
        ((uint16_t *)elements)[index] = to_16_bits(value, fraction_bits(type));
}

static double load(cudnnDataType_t type, const void *elements, size_t index)
{
    if (type == CUDNN_DATA_DOUBLE)
        return ((const double *)elements)[index];
    if (type == CUDNN_DATA_FLOAT)
        return ((const float *)elements)[index];
    return from_16_bits(((const uint16_t *)elements)[index], fraction_bits(type));
}

static size_t bytes_of(const struct problem *problem, enum role role)
{
    return problem->tensors[role].span * problem_element_bytes(problem);
}

static enum role role_count(const struct problem *problem)
{
    return problem->pass == FUSED ? ROLES : Z;
}

/* The input that shares the output's memory, or ROLES. */
static enum role shared_input(const struct problem *problem)
{
    if (!problem->in_place)
        return ROLES;
    return problem->pass == FUSED ? Z : problem->pass == FORWARD ? X : Y;
}

/* An output that must not be read is full of NaN. */
static double *first_values(const struct problem *problem, enum role role, uint64_t *seed)
{
    bool is_unread =
        role == problem_output(problem) && (problem->beta == 0 || problem->pass == FUSED);
    double *values = client_host(problem->tensors[role].span, sizeof *values);
    for (size_t i = 0; i < problem->tensors[role].span; i++)
        values[i] = is_unread ? (double)NAN : random_between(seed, -16, 16) / 16.0;
    return values;
}

struct data data_create(const struct problem *problem, uint64_t seed, bool is_checked)
{
    struct data data = {0};
    enum role output = problem_output(problem), shared = shared_input(problem);
    for (enum role role = X; role < role_count(problem); role++) {
        if (role != shared)
            data.device[role] = client_allocate(bytes_of(problem, role));
        if (is_checked)
            data.host[role] = first_values(problem, role, &seed);
    }
    if (shared != ROLES) {
        EXPECT(bytes_of(problem, shared) <= bytes_of(problem, output));
        data.device[shared] = data.device[output];
    }
    data_upload(problem, &data);
    return data;
}

static void upload(const struct problem *problem, const struct data *data, enum role role)
{
    void *elements = client_host(bytes_of(problem, role), 1);
    for (size_t i = 0; i < problem->tensors[role].span; i++)
        store(problem->type, elements, i, data->host[role][i]);
    client_upload(data->device[role], elements, bytes_of(problem, role));
    free(elements);
}

/* The output goes first, since an input may share its memory. */
void data_upload(const struct problem *problem, const struct data *data)
{
    if (!data->host[X])
        return;
    MUST(cuCtxSynchronize);
    upload(problem, data, problem_output(problem));
    for (enum role role = X; role < role_count(problem); role++)
        if (role != problem_output(problem))
            upload(problem, data, role);
    MUST(cuCtxSynchronize);
}

void data_set_workspace(struct data *data, size_t bytes)
{
    MUST(cuCtxSynchronize);
    if (data->workspace)
        MUST(cuMemFree, (uintptr_t)data->workspace);
    data->workspace = bytes ? client_allocate(bytes) : NULL;
    data->workspace_bytes = bytes;
}

void data_destroy(struct data *data)
{
    data_set_workspace(data, 0);
    for (enum role role = X; role < ROLES; role++) {
        if (data->device[role] && (role == Y || data->device[role] != data->device[Y]))
            MUST(cuMemFree, (uintptr_t)data->device[role]);
        free(data->host[role]);
    }
}

/* A 16-bit result may be rounded once; wider ones once for each slice. */
static double allowed_error(const struct problem *problem, double wanted, double bound)
{
    if (problem_element_bytes(problem) == 2)
        return ldexp(fabs(wanted), -fraction_bits(problem->type)) +
               (1e-6 + problem->tolerance) * bound;
    return bound * ((problem->type == CUDNN_DATA_DOUBLE ? 1e-14 : 1e-6) + problem->tolerance);
}

void data_check(const struct problem *problem, const struct data *data)
{
    MUST(cuCtxSynchronize);
    if (!data->host[X])
        return;
    enum role role = problem_output(problem);
    size_t count = problem->tensors[role].span;
    double *wanted = client_host(count, sizeof *wanted),
           *bounds = client_host(count, sizeof *bounds);
    void *elements = client_host(bytes_of(problem, role), 1);
    memcpy(wanted, data->host[role], count * sizeof *wanted);
    reference(problem, data->host, wanted, bounds);
    client_download(elements, data->device[role], bytes_of(problem, role));

    for (size_t i = 0; i < count; i++) {
        double got = load(problem->type, elements, i);
        bool is_right = isnan(wanted[i])
                            ? isnan(got)
                            : fabs(got - wanted[i]) <= allowed_error(problem, wanted[i], bounds[i]);
        if (!is_right)
            errx(3, "wrong: element %zu of %zu is %g, not %g", i, count, got, wanted[i]);
    }
    free(elements);
    free(bounds);
    free(wanted);
}
