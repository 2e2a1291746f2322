/* The planning and sizing calls, each of which only gathers its arguments. */
#include "cufft/planning.h"

#define BASIC(form, rank, type, batch, ...)                                                        \
    (&(struct gs_fft_request){                                                                     \
        form, rank, (int[GS_FFT_MAX_RANK]){__VA_ARGS__}, {0}, {0}, {0}, batch, type, {0}})

#define MANY_PARAMETERS(number)                                                                    \
    int rank, number *n, number *inembed, number istride, number idist, number *onembed,           \
        number ostride, number odist, int type, number batch

#define MANY(form, input_type, output_type)                                                        \
    (&(struct gs_fft_request){form,                                                                \
                              rank,                                                                \
                              n,                                                                   \
                              {inembed, onembed},                                                  \
                              {istride, ostride},                                                  \
                              {idist, odist},                                                      \
                              batch,                                                               \
                              type,                                                                \
                              {input_type, output_type}})

#define XT_PARAMETERS                                                                              \
    int rank, long long *n, long long *inembed, long long istride, long long idist,                \
        int input_type, long long *onembed, long long ostride, long long odist, int output_type,   \
        long long batch, size_t *size, int type

#define UNPACK(...) __VA_ARGS__

#define WITH_HANDLE(name, verb, parameters, request)                                               \
    int gs_hook_##name(struct gs_call *call, cufftHandle handle, UNPACK parameters, size_t *size)  \
    {                                                                                              \
        return gs_fft_serve(call, verb, request, &handle, size);                                   \
    }

#define FOUR_VERBS(suffix, parameters, request)                                                    \
    WITH_HANDLE(cufftMakePlan##suffix, GS_FFT_MAKE, parameters, request)                           \
    WITH_HANDLE(cufftGetSize##suffix, GS_FFT_GET_SIZE, parameters, request)                        \
    int gs_hook_cufftPlan##suffix(struct gs_call *call, cufftHandle *handle, UNPACK parameters)    \
    {                                                                                              \
        return gs_fft_serve(call, GS_FFT_PLAN, request, handle, NULL);                             \
    }                                                                                              \
    int gs_hook_cufftEstimate##suffix(struct gs_call *call, UNPACK parameters, size_t *size)       \
    {                                                                                              \
        return gs_fft_serve(call, GS_FFT_ESTIMATE, request, &(cufftHandle){0}, size);              \
    }

FOUR_VERBS(1d, (int nx, int type, int batch), BASIC(GS_FFT_1D, 1, type, batch, nx))
FOUR_VERBS(2d, (int nx, int ny, int type), BASIC(GS_FFT_2D, 2, type, 1, nx, ny))
FOUR_VERBS(3d, (int nx, int ny, int nz, int type), BASIC(GS_FFT_3D, 3, type, 1, nx, ny, nz))
FOUR_VERBS(Many, (MANY_PARAMETERS(int)), MANY(GS_FFT_MANY, 0, 0))
WITH_HANDLE(cufftMakePlanMany64, GS_FFT_MAKE, (MANY_PARAMETERS(long long)),
            MANY(GS_FFT_MANY64, 0, 0))
WITH_HANDLE(cufftGetSizeMany64, GS_FFT_GET_SIZE, (MANY_PARAMETERS(long long)),
            MANY(GS_FFT_MANY64, 0, 0))

int gs_hook_cufftXtMakePlanMany(struct gs_call *call, cufftHandle handle, XT_PARAMETERS)
{
    return gs_fft_serve(call, GS_FFT_MAKE, MANY(GS_FFT_XT, input_type, output_type), &handle, size);
}

int gs_hook_cufftXtGetSizeMany(struct gs_call *call, cufftHandle handle, XT_PARAMETERS)
{
    return gs_fft_serve(call, GS_FFT_GET_SIZE, MANY(GS_FFT_XT, input_type, output_type), &handle,
                        size);
}
