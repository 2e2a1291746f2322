/* The data are small whole numbers, which TF32 and half hold exactly, so any engine must agree. */
#include "conv.h"

#include <stdlib.h>

/* Winograd and FFT methods round on the way. A misplaced value is off by 1 or more. */
#define TOLERANCE 0.4F

void *conv_start(void)
{
    void *handle;
    worker_load(&gs_cudnn_api);
    MUST(cudnnCreate, &handle);
    return handle;
}

bool conv_is_worth_slicing(uint64_t workspace)
{
    return workspace >= IMAGE_FLOATS * sizeof(float) && workspace <= SELFTEST_MOST_WORKSPACE;
}

static float *invent(size_t count, unsigned seed)
{
    float *values = worker_host(count * sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = (float)(rand_r(&seed) % 5 - 2);
    return values;
}

static void add_plane(float *out, const float *in, const float *taps)
{
    for (int tap = 0; tap < TAPS * TAPS; tap++)
        for (int pixel = 0; pixel < SIDE * SIDE; pixel++) {
            int row = pixel / SIDE + tap / TAPS - 1, column = pixel % SIDE + tap % TAPS - 1;
            if (row >= 0 && row < SIDE && column >= 0 && column < SIDE)
                out[pixel] += taps[tap] * in[row * SIDE + column];
        }
}

static float *direct_sums(const float *x, const float *w)
{
    const size_t plane = (size_t)SIDE * SIDE, taps = (size_t)TAPS * TAPS;
    float *y = worker_host(IMAGE_FLOATS * sizeof *y);
    for (size_t sample = 0; sample < BATCH; sample++)
        for (size_t out = 0; out < CHANNELS; out++)
            for (size_t in = 0; in < CHANNELS; in++)
                add_plane(y + (sample * CHANNELS + out) * plane,
                          x + (sample * CHANNELS + in) * plane, w + (out * CHANNELS + in) * taps);
    return y;
}

struct tensors conv_prepare(void)
{
    float *x = invent(IMAGE_FLOATS, 1), *w = invent(FILTER_FLOATS, 2);
    struct tensors tensors = {
        .x = worker_device(x, IMAGE_FLOATS * sizeof *x),
        .w = worker_device(w, FILTER_FLOATS * sizeof *w),
        .y = worker_device(NULL, IMAGE_FLOATS * sizeof *x),
        .workspace = worker_workspace(),
        .wanted = direct_sums(x, w),
    };
    free(x);
    free(w);
    return tensors;
}

void conv_check(const struct tensors *tensors)
{
    worker_check_result(tensors->y, tensors->wanted, IMAGE_FLOATS, TOLERANCE);
    worker_check_guard(tensors->workspace);
    free(tensors->wanted);
}
