#include "shape.h"

#include "client/switches.h"

#include <inttypes.h>

enum lone_embed {
    LONE_EMBED_IGNORED,
    LONE_EMBED_USED,
    LONE_EMBED_REFUSED,
};

static const struct {
    cudaDataType real, complex;
} xt_types[] = {
    [CLIENT_FLOAT] = {CUDA_R_32F, CUDA_C_32F},
    [CLIENT_DOUBLE] = {CUDA_R_64F, CUDA_C_64F},
    [CLIENT_HALF] = {CUDA_R_16F, CUDA_C_16F},
    [CLIENT_BFLOAT16] = {CUDA_R_16BF, CUDA_C_16BF},
};

struct fft_type fft_type_of(cufftType type)
{
    switch (type) {
    case CUFFT_C2C:
        return (struct fft_type){FFT_C2C, CLIENT_FLOAT};
    case CUFFT_R2C:
        return (struct fft_type){FFT_R2C, CLIENT_FLOAT};
    case CUFFT_C2R:
        return (struct fft_type){FFT_C2R, CLIENT_FLOAT};
    case CUFFT_Z2Z:
        return (struct fft_type){FFT_C2C, CLIENT_DOUBLE};
    case CUFFT_D2Z:
        return (struct fft_type){FFT_R2C, CLIENT_DOUBLE};
    case CUFFT_Z2D:
        return (struct fft_type){FFT_C2R, CLIENT_DOUBLE};
    }
    return (struct fft_type){FFT_INVALID, CLIENT_FLOAT};
}

struct fft_type fft_type_of_xt(cudaDataType input, cudaDataType output, cudaDataType execution)
{
    for (enum client_format format = CLIENT_FLOAT; format <= CLIENT_BFLOAT16; format++) {
        cudaDataType real = xt_types[format].real, complex = xt_types[format].complex;
        if (execution != complex)
            continue;
        if (input == complex && output == complex)
            return (struct fft_type){FFT_C2C, format};
        if (input == real && output == complex)
            return (struct fft_type){FFT_R2C, format};
        if (input == complex && output == real)
            return (struct fft_type){FFT_C2R, format};
    }
    return (struct fft_type){FFT_INVALID, CLIENT_FLOAT};
}

static bool rank_is_valid(int rank)
{
    return rank >= 1 && rank <= FFT_MAX_RANK;
}

static enum lone_embed lone_embed(void)
{
    return client_switch_choice("GPUSIM_FFT_LONE_EMBED", "ignored|used|refused");
}

struct fft_shape fft_shape_many64(int rank, const long long *n, const long long *inembed,
                                  long long istride, long long idist, const long long *onembed,
                                  long long ostride, long long odist, struct fft_type type,
                                  long long batch)
{
    if (!inembed != !onembed && lone_embed() == LONE_EMBED_IGNORED)
        inembed = onembed = NULL;

    struct fft_shape shape = {
        .type = type,
        .rank = n && rank_is_valid(rank) ? rank : 0,
        .sides = {{.given = inembed, .stride = istride, .distance = idist},
                  {.given = onembed, .stride = ostride, .distance = odist}},
        .batch = batch,
    };
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.n[axis] = n[axis];
        shape.sides[FFT_INPUT].embed[axis] = inembed ? inembed[axis] : 0;
        shape.sides[FFT_OUTPUT].embed[axis] = onembed ? onembed[axis] : 0;
    }
    return shape;
}

static const long long *widen(long long *wide, const int *narrow, int rank)
{
    for (int axis = 0; narrow && rank_is_valid(rank) && axis < rank; axis++)
        wide[axis] = narrow[axis];
    return narrow ? wide : NULL;
}

struct fft_shape fft_shape_many(int rank, const int *n, const int *inembed, int istride, int idist,
                                const int *onembed, int ostride, int odist, cufftType type,
                                int batch)
{
    long long wide[3][FFT_MAX_RANK] = {{0}};
    struct fft_shape shape = fft_shape_many64(
        rank, widen(wide[0], n, rank), widen(wide[1], inembed, rank), istride, idist,
        widen(wide[2], onembed, rank), ostride, odist, fft_type_of(type), batch);
    shape.has_32_bit_indices = true;
    return shape;
}

struct fft_shape fft_shape_basic(int rank, const int *n, cufftType type, int batch)
{
    return fft_shape_many(rank, n, NULL, 0, 0, NULL, 0, 0, type, batch);
}

size_t fft_complex_bytes(const struct fft_shape *shape)
{
    return 2 * client_format_bytes(shape->type.format);
}

bool fft_side_is_real(const struct fft_shape *shape, enum fft_side side)
{
    return shape->type.kind == (side == FFT_INPUT ? FFT_R2C : FFT_C2R);
}

static int64_t extent_of(const struct fft_shape *shape, enum fft_side side, int axis)
{
    bool halved =
        axis == shape->rank - 1 && shape->type.kind != FFT_C2C && !fft_side_is_real(shape, side);
    return halved ? shape->n[axis] / 2 + 1 : shape->n[axis];
}

/* An upper bound on a side's elements, in floating point so that absurd sizes cannot overflow. */
static double elements_spanned(const struct fft_shape *shape, enum fft_side side)
{
    const struct fft_embedding *given = &shape->sides[side];
    double item = (double)extent_of(shape, side, 0);
    for (int axis = 1; axis < shape->rank; axis++)
        item *= (double)(given->given ? given->embed[axis] : extent_of(shape, side, axis));
    if (!given->given)
        return item * (double)shape->batch;
    return item * (double)given->stride + (double)given->distance * (double)(shape->batch - 1);
}

static cufftResult check_side(const struct fft_shape *shape, enum fft_side side)
{
    const struct fft_embedding *given = &shape->sides[side];
    if (given->given) {
        if (given->stride < 1 || given->distance < (side == FFT_OUTPUT && shape->batch > 1))
            return CUFFT_INVALID_VALUE;
        for (int axis = 1; axis < shape->rank; axis++)
            if (given->embed[axis] < extent_of(shape, side, axis))
                return CUFFT_INVALID_VALUE;
    }
    double limit = shape->has_32_bit_indices ? 0x1p32 : 0x1p48;
    return elements_spanned(shape, side) > limit ? CUFFT_INVALID_SIZE : CUFFT_SUCCESS;
}

static cufftResult check_16_bit(const struct fft_shape *shape)
{
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->n[axis] & (shape->n[axis] - 1))
            return CUFFT_NOT_SUPPORTED;
    for (enum fft_side side = FFT_INPUT; side <= FFT_OUTPUT; side++)
        if (fft_side_is_real(shape, side) && shape->sides[side].given &&
            shape->sides[side].stride != 1)
            return CUFFT_NOT_SUPPORTED;
    return CUFFT_SUCCESS;
}

static cufftResult check_sizes(const struct fft_shape *shape)
{
    double points = (double)shape->batch;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->n[axis] < 1)
            return CUFFT_INVALID_SIZE;
        points *= (double)shape->n[axis];
    }
    return points < 1 || points > 0x1p48 ? CUFFT_INVALID_SIZE : CUFFT_SUCCESS;
}

cufftResult fft_shape_check(const struct fft_shape *shape)
{
    if (shape->rank == 0 || shape->type.kind == FFT_INVALID)
        return CUFFT_INVALID_VALUE;
    if (shape->sides[FFT_INPUT].given != shape->sides[FFT_OUTPUT].given &&
        lone_embed() == LONE_EMBED_REFUSED)
        return CUFFT_INVALID_VALUE;

    cufftResult status = check_sizes(shape);
    if (status == CUFFT_SUCCESS)
        status = check_side(shape, FFT_INPUT);
    if (status == CUFFT_SUCCESS)
        status = check_side(shape, FFT_OUTPUT);
    if (status == CUFFT_SUCCESS && client_format_bytes(shape->type.format) == 2)
        status = check_16_bit(shape);
    return status;
}

struct fft_layout fft_layout_of(const struct fft_shape *shape, enum fft_side side, bool in_place)
{
    const struct fft_embedding *given = &shape->sides[side];
    bool real = fft_side_is_real(shape, side);
    struct fft_layout layout = {.extent = {1, 1, 1}, .components = real ? 1 : 2};
    layout.element_bytes = (size_t)layout.components * client_format_bytes(shape->type.format);

    int64_t step = given->given ? given->stride : 1;
    for (int axis = shape->rank - 1, slot = FFT_MAX_RANK - 1; axis >= 0; axis--, slot--) {
        int64_t extent = extent_of(shape, side, axis);
        layout.extent[slot] = extent;
        layout.step[slot] = step;
        if (given->given)
            step *= axis > 0 ? given->embed[axis] : 1;
        else if (real && in_place && axis == shape->rank - 1)
            step *= 2 * (extent / 2 + 1);
        else
            step *= extent;
    }
    layout.distance = given->given ? given->distance : step;
    return layout;
}

size_t fft_layout_span(const struct fft_layout *layout, int64_t batch)
{
    int64_t last = (batch - 1) * layout->distance;
    for (int slot = 0; slot < FFT_MAX_RANK; slot++)
        last += (layout->extent[slot] - 1) * layout->step[slot];
    return (size_t)(last + 1) * layout->element_bytes;
}

void fft_shape_trace(struct client_trace *trace, const struct fft_shape *shape)
{
    static const char *const kinds[] = {"invalid", "C2C", "R2C", "C2R"};
    client_trace_add(trace, "kind=%s precision=%s", kinds[shape->type.kind],
                     client_format_name(shape->type.format));
    client_trace_list(trace, "n", shape->n, shape->rank);
    client_trace_add(trace, "batch=%" PRId64, shape->batch);
    for (enum fft_side side = FFT_INPUT; side <= FFT_OUTPUT; side++) {
        const struct fft_embedding *given = &shape->sides[side];
        char letter = side == FFT_INPUT ? 'i' : 'o';
        if (!given->given)
            continue;
        client_trace_list(trace, side == FFT_INPUT ? "inembed" : "onembed", given->embed,
                          shape->rank);
        client_trace_add(trace, "%cstride=%" PRId64 " %cdist=%" PRId64, letter, given->stride,
                         letter, given->distance);
    }
}
