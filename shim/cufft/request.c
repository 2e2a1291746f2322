#include "cufft/request.h"

#include <string.h>

static const struct {
    int real, complex;
    int types[3]; /* by kind */
} precisions[] = {
    [GS_FFT_SINGLE] = {CUDA_R_32F, CUDA_C_32F, {CUFFT_C2C, CUFFT_R2C, CUFFT_C2R}},
    [GS_FFT_DOUBLE] = {CUDA_R_64F, CUDA_C_64F, {CUFFT_Z2Z, CUFFT_D2Z, CUFFT_Z2D}},
    [GS_FFT_HALF] = {CUDA_R_16F, CUDA_C_16F, {0}},
    [GS_FFT_BFLOAT16] = {CUDA_R_16BF, CUDA_C_16BF, {0}},
};

int gs_fft_type(const struct gs_fft_shape *shape)
{
    return precisions[shape->precision].types[shape->kind];
}

static int xt_type(const struct gs_fft_shape *shape, enum gs_fft_side side)
{
    return gs_fft_is_real(shape, side) ? precisions[shape->precision].real
                                       : precisions[shape->precision].complex;
}

static bool has_type(const struct gs_fft_request *request, const struct gs_fft_shape *shape)
{
    if (request->form != GS_FFT_XT)
        return request->type != 0 && request->type == gs_fft_type(shape);
    return request->type == precisions[shape->precision].complex &&
           request->xt_type[GS_FFT_IN] == xt_type(shape, GS_FFT_IN) &&
           request->xt_type[GS_FFT_OUT] == xt_type(shape, GS_FFT_OUT);
}

bool gs_fft_read_type(const struct gs_fft_request *request, struct gs_fft_shape *shape)
{
    for (shape->precision = GS_FFT_SINGLE; shape->precision <= GS_FFT_BFLOAT16; shape->precision++)
        for (shape->kind = GS_FFT_C2C; shape->kind <= GS_FFT_C2R; shape->kind++)
            if (has_type(request, shape))
                return true;
    return false;
}

long long gs_fft_request_entry(const struct gs_fft_request *request, const void *array, int index)
{
    return request->form >= GS_FFT_MANY64 ? ((const long long *)array)[index]
                                          : ((const int *)array)[index];
}

bool gs_fft_read_shape(const struct gs_fft_request *request, struct gs_fft_shape *shape)
{
    *shape = (struct gs_fft_shape){.rank = request->rank, .batch = request->batch};
    shape->advanced = request->embed[GS_FFT_IN] != NULL;
    /* NVIDIA's manual contradicts itself on what a single NULL embed means. */
    if (shape->advanced != (request->embed[GS_FFT_OUT] != NULL) || !request->n ||
        request->rank < 1 || request->rank > GS_FFT_MAX_RANK || !gs_fft_read_type(request, shape))
        return false;

    for (int axis = 0; axis < shape->rank; axis++)
        shape->n[axis] = gs_fft_request_entry(request, request->n, axis);
    for (int side = GS_FFT_IN; side <= GS_FFT_OUT && request->embed[side]; side++) {
        shape->layout[side].stride = request->stride[side];
        shape->layout[side].dist = request->dist[side];
        for (int axis = 0; axis < shape->rank; axis++)
            shape->layout[side].embed[axis] =
                gs_fft_request_entry(request, request->embed[side], axis);
    }
    return gs_fft_is_sane(shape);
}

/* The four verbs of a form differ only in their first and last argument. */
#define BY_VERB(suffix, ...)                                                                       \
    verb == GS_FFT_PLAN       ? gs_real_cufftPlan##suffix(library, handle, __VA_ARGS__)            \
    : verb == GS_FFT_MAKE     ? gs_real_cufftMakePlan##suffix(library, *handle, __VA_ARGS__, size) \
    : verb == GS_FFT_GET_SIZE ? gs_real_cufftGetSize##suffix(library, *handle, __VA_ARGS__, size)  \
                              : gs_real_cufftEstimate##suffix(library, __VA_ARGS__, size)

int gs_fft_forward(struct gs_library *library, enum gs_fft_verb verb,
                   const struct gs_fft_request *r, cufftHandle *handle, size_t *size)
{
    const int *n = r->n;
    switch (r->form) {
    case GS_FFT_1D:
        return BY_VERB(1d, n[0], r->type, (int)r->batch);
    case GS_FFT_2D:
        return BY_VERB(2d, n[0], n[1], r->type);
    case GS_FFT_3D:
        return BY_VERB(3d, n[0], n[1], n[2], r->type);
    case GS_FFT_MANY:
        return BY_VERB(Many, r->rank, r->n, r->embed[0], (int)r->stride[0], (int)r->dist[0],
                       r->embed[1], (int)r->stride[1], (int)r->dist[1], r->type, (int)r->batch);
    case GS_FFT_MANY64:
        return (verb == GS_FFT_MAKE ? gs_real_cufftMakePlanMany64 : gs_real_cufftGetSizeMany64)(
            library, *handle, r->rank, r->n, r->embed[0], r->stride[0], r->dist[0], r->embed[1],
            r->stride[1], r->dist[1], r->type, r->batch, size);
    default:
        return (verb == GS_FFT_MAKE ? gs_real_cufftXtMakePlanMany : gs_real_cufftXtGetSizeMany)(
            library, *handle, r->rank, r->n, r->embed[0], r->stride[0], r->dist[0], r->xt_type[0],
            r->embed[1], r->stride[1], r->dist[1], r->xt_type[1], r->batch, size, r->type);
    }
}

union array {
    int narrow[GS_FFT_MAX_RANK];
    long long wide[GS_FFT_MAX_RANK];
};

static void *spell(union array *array, enum gs_fft_form form, const long long *values)
{
    if (form >= GS_FFT_MANY64)
        return memcpy(array->wide, values, sizeof array->wide);
    for (int axis = 0; axis < GS_FFT_MAX_RANK; axis++)
        array->narrow[axis] = (int)values[axis];
    return array->narrow;
}

int gs_fft_forward_shape(struct gs_library *library, enum gs_fft_verb verb, enum gs_fft_form form,
                         const struct gs_fft_shape *shape, cufftHandle handle, size_t *size)
{
    union array n, embeds[2];
    struct gs_fft_request request = {
        .form = form,
        .rank = shape->rank,
        .n = spell(&n, form, shape->n),
        .batch = shape->batch,
        .type = form == GS_FFT_XT ? precisions[shape->precision].complex : gs_fft_type(shape),
    };
    for (int side = GS_FFT_IN; side <= GS_FFT_OUT; side++) {
        const struct gs_fft_layout *layout = &shape->layout[side];
        request.xt_type[side] = xt_type(shape, side);
        request.embed[side] = shape->advanced ? spell(&embeds[side], form, layout->embed) : NULL;
        request.stride[side] = shape->advanced ? layout->stride : 1;
        request.dist[side] = shape->advanced ? layout->dist : 1;
    }
    return gs_fft_forward(library, verb, &request, &handle, size);
}
