/* What each scheme supports, and the workspace that it needs. */
#include "model.h"

#include "client/growth.h"
#include "client/switches.h"
#include "release.h"

enum {
    TENSOR_CORE_ALIGNMENT = 16,
    STAGING_HEADER_BYTES = 16,
    BYTES_PER_FFT_POINT = 16,
    FFT_TILE_SIDE = 32,
};

static size_t element_bytes(const struct dnn_problem *problem)
{
    return dnn_type_bytes(problem->tensors[DNN_X].type);
}

static bool is_16_bit_channels_last(const struct dnn_problem *problem)
{
    const struct dnn_tensor *x = &problem->tensors[DNN_X];
    return element_bytes(problem) == 2 && x->dims[1] > 1 && x->strides[1] == 1;
}

static bool uses_tensor_cores(const struct dnn_method *method, const struct dnn_problem *problem)
{
    cudnnMathType_t math = problem->conv.math;
    if (method->scheme != DNN_STAGED && method->scheme != DNN_REPACKED)
        return method->scheme == DNN_NARROWED;
    return element_bytes(problem) == 2 &&
           (math == CUDNN_TENSOR_OP_MATH || math == CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION);
}

size_t dnn_method_alignment(const struct dnn_method *method, const struct dnn_problem *problem)
{
    bool loads_vectors = method->scheme == DNN_STAGED && uses_tensor_cores(method, problem) &&
                         is_16_bit_channels_last(problem);
    return loads_vectors ? TENSOR_CORE_ALIGNMENT : element_bytes(problem);
}

static bool all_are_one(const int64_t *values, int count)
{
    for (int i = 0; i < count; i++)
        if (values[i] != 1)
            return false;
    return true;
}

static bool is_plain_2d(const struct dnn_problem *problem)
{
    const struct dnn_convolution *conv = &problem->conv;
    return conv->rank == 2 && all_are_one(conv->strides, 2) && all_are_one(conv->dilations, 2) &&
           !problem->filter_is_channels_last && element_bytes(problem) < 8;
}

static bool is_plain_3x3(const struct dnn_problem *problem)
{
    const int64_t *dims = problem->tensors[DNN_W].dims;
    return is_plain_2d(problem) && dims[2] == 3 && dims[3] == 3;
}

/* The documented limits of the legacy API's algorithm 0. */
static bool implicit_supports(const struct dnn_problem *problem)
{
    const struct dnn_tensor *x = &problem->tensors[DNN_X], *w = &problem->tensors[DNN_W],
                            *y = &problem->tensors[DNN_Y];
    if (problem->conv.compute_type == CUDNN_DATA_HALF)
        return false;
    if (problem->pass == DNN_BACKWARD_DATA)
        return !problem->filter_is_channels_last && dnn_samples_are_packed(y, false);
    if (problem->pass == DNN_BACKWARD_FILTER)
        return (dnn_samples_are_packed(y, false) || dnn_samples_are_packed(y, true)) &&
               !(w->type == CUDNN_DATA_HALF && dnn_tensor_elements(w, 0) % 2 != 0);
    return !problem->filter_is_channels_last ||
           (x->type != CUDNN_DATA_DOUBLE && dnn_samples_are_packed(x, true) &&
            dnn_samples_are_packed(y, true));
}

static bool staged_supports(const struct dnn_method *method, const struct dnn_problem *problem)
{
    const struct dnn_convolution *conv = &problem->conv;
    if (dnn_release.major == 7 && problem->pass != DNN_FORWARD &&
        !all_are_one(conv->dilations, conv->rank))
        return false;
    if ((size_t)problem->declared_alignment % dnn_method_alignment(method, problem) != 0)
        return false;
    return (size_t)problem->tensors[DNN_X].dims[0] >=
           client_switch_number("GPUSIM_DNN_LEAST_BATCH", 1);
}

bool dnn_method_supports(const struct dnn_method *method, const struct dnn_problem *problem)
{
    if (!dnn_problem_is_computable(problem))
        return false;
    switch (method->scheme) {
    case DNN_DIRECT:
        return true;
    case DNN_IMPLICIT:
    case DNN_INDEXED:
        return implicit_supports(problem);
    case DNN_NARROWED:
        return problem->tensors[DNN_X].type == CUDNN_DATA_FLOAT;
    case DNN_STAGED:
        return staged_supports(method, problem);
    case DNN_REPACKED:
        return is_16_bit_channels_last(problem);
    case DNN_IM2COL:
        return !problem->filter_is_channels_last;
    case DNN_FFT:
    case DNN_FFT_TILED:
        return is_plain_2d(problem);
    case DNN_WINOGRAD:
        return is_plain_3x3(problem) && problem->tensors[DNN_X].type == CUDNN_DATA_FLOAT;
    case DNN_WINOGRAD_NONFUSED:
        return is_plain_3x3(problem);
    default:
        return false;
    }
}

static size_t bytes_from(const struct dnn_problem *problem, enum dnn_role role, int first_axis)
{
    return (size_t)dnn_tensor_elements(&problem->tensors[role], first_axis) *
           element_bytes(problem);
}

static size_t padded_side(const struct dnn_problem *problem, int axis)
{
    return client_next_power_of_two(problem->tensors[DNN_X].dims[axis + 2] +
                                    problem->conv.pre_pads[axis] + problem->conv.post_pads[axis]);
}

/* One spectrum for each channel of each sample, and one for each plane of the filter. */
static size_t spectra_bytes(const struct dnn_problem *problem, size_t batch, size_t points)
{
    const int64_t *w = problem->tensors[DNN_W].dims;
    size_t channels = (size_t)(problem->tensors[DNN_X].dims[1] + w[0]);
    return (batch * channels + (size_t)(w[0] * w[1])) * points * BYTES_PER_FFT_POINT;
}

static size_t staging_bytes(const struct dnn_problem *problem, size_t batch)
{
    size_t x = bytes_from(problem, DNN_X, 1), y = bytes_from(problem, DNN_Y, 1);
    size_t filters = problem->pass == DNN_BACKWARD_FILTER ? 4 + problem->accumulates : 1;
    size_t sample = x + y + (problem->pass == DNN_BACKWARD_DATA ? y : x);
    return STAGING_HEADER_BYTES + filters * bytes_from(problem, DNN_W, 0) + batch * sample;
}

static size_t scheme_bytes(enum dnn_scheme scheme, const struct dnn_problem *problem, size_t batch)
{
    size_t filter = bytes_from(problem, DNN_W, 0);
    size_t positions = (size_t)dnn_tensor_elements(&problem->tensors[DNN_Y], 2);
    switch (scheme) {
    case DNN_INDEXED:
        return positions * sizeof(int32_t);
    case DNN_STAGED:
        return staging_bytes(problem, batch);
    case DNN_REPACKED:
        return 2 * staging_bytes(problem, batch);
    case DNN_IM2COL:
        return batch * positions * bytes_from(problem, DNN_W, 1) * (size_t)problem->conv.groups;
    case DNN_FFT:
        return spectra_bytes(problem, batch, padded_side(problem, 0) * padded_side(problem, 1));
    case DNN_FFT_TILED:
        return spectra_bytes(problem, batch, FFT_TILE_SIDE * padded_side(problem, 1));
    case DNN_WINOGRAD:
        return 3 * filter;
    case DNN_WINOGRAD_NONFUSED:
        return 4 * filter +
               batch * (bytes_from(problem, DNN_X, 1) + bytes_from(problem, DNN_Y, 1)) * 9 / 4;
    default:
        return 0;
    }
}

size_t dnn_method_workspace(const struct dnn_method *method, const struct dnn_problem *problem)
{
    size_t batch = client_items_charged("GPUSIM_DNN_GROWTH", problem->tensors[DNN_X].dims[0]);
    return client_switch_number("GPUSIM_DNN_BASE_WORKSPACE", 0) +
           scheme_bytes(method->scheme, problem, batch);
}

unsigned dnn_method_notes(const struct dnn_method *method, const struct dnn_problem *problem)
{
    enum dnn_scheme scheme = method->scheme;
    unsigned notes = method->nondeterministic ? DNN_NOTE(NONDETERMINISTIC) : 0;
    /* Atomic additions go straight to the output, and so have its precision. */
    if (method->nondeterministic && problem->pass == DNN_BACKWARD_FILTER &&
        element_bytes(problem) == 2)
        notes |= DNN_NOTE(REDUCED_PRECISION_REDUCTION);
    if (uses_tensor_cores(method, problem))
        notes |= DNN_NOTE(TENSOR_CORE);
    if (scheme == DNN_NARROWED)
        notes |= DNN_NOTE(DOWN_CONVERT_INPUTS);
    if (scheme == DNN_FFT || scheme == DNN_FFT_TILED)
        notes |= DNN_NOTE(FFT);
    if (scheme == DNN_WINOGRAD || scheme == DNN_WINOGRAD_NONFUSED)
        notes |= DNN_NOTE(WINOGRAD);
    return notes;
}
