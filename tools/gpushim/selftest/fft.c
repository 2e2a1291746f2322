/* Transforms a tone plus an impulse, whose spectrum is known in closed form at every point. */
#include "checks.h"

#include <complex.h>
#include <math.h>

#define LEAST_WORK_AREA GS_MIB
#define PEAK 3.0F
#define TOLERANCE 1e-3F

struct shape {
    int rows, columns, batch;
};

/*
 * cuFFT needs no work area for what one kernel can do, and how much that is depends on the card.
 * So the rows are long, and then of prime length, which takes Bluestein's algorithm.
 */
#define CANDIDATES 3
static const struct shape batches[CANDIDATES] = {{1, 65536, 13}, {1, 262144, 13}, {1, 40009, 13}};
static const struct shape planes[CANDIDATES] = {{12, 65536, 1}, {12, 262144, 1}, {12, 40009, 1}};

static cufftHandle make_plan(const struct shape *shape, uint64_t *work_bytes)
{
    cufftHandle plan;
    size_t bytes = 0;
    int n[] = {shape->rows, shape->columns}, rank = shape->rows > 1 ? 2 : 1;
    MUST(cufftCreate, &plan);
    MUST(cufftSetAutoAllocation, plan, 0);
    MUST(cufftMakePlanMany, plan, rank, n + 2 - rank, NULL, 1, 0, NULL, 1, 0, CUFFT_C2C,
         shape->batch, &bytes);
    *work_bytes = bytes;
    return plan;
}

static int choose_shape(const struct shape *candidates)
{
    for (int i = 0; i < CANDIDATES; i++) {
        uint64_t bytes;
        MUST(cufftDestroy, make_plan(&candidates[i], &bytes));
        if (bytes >= LEAST_WORK_AREA && bytes <= SELFTEST_MOST_WORKSPACE)
            return i;
    }
    worker_end(ENDED_UNABLE, "no shape that was tried has a work area worth splitting");
}

/* exp(2 pi i a.b), for two points of one transform. */
static float complex wave(const struct shape *shape, int64_t a, int64_t b)
{
    int64_t rows = shape->rows, columns = shape->columns;
    int64_t down = a / columns * (b / columns) % rows;
    int64_t across = a % columns * (b % columns) % columns;
    double turns = (double)down / (double)rows + (double)across / (double)columns;
    float angle = (float)(2 * M_PI * turns);
    return cosf(angle) + sinf(angle) * I;
}

/* Each item has its own tone and impulse, so one that is skipped or misplaced shows. */
static void invent(const struct shape *shape, int item, float complex *signal,
                   float complex *spectrum)
{
    int64_t points = (int64_t)shape->rows * shape->columns;
    int64_t tone = (item + 1) * INT64_C(1000003) % points;
    int64_t impulse = (item + 1) * INT64_C(700001) % points;
    for (int64_t at = 0; at < points; at++) {
        signal[at] = PEAK / (float)points * wave(shape, tone, at);
        spectrum[at] = conjf(wave(shape, impulse, at));
    }
    signal[impulse] += 1;
    spectrum[tone] += PEAK;
}

static void transform(struct trial *trial, const struct shape *shape)
{
    size_t points = (size_t)shape->rows * shape->columns, count = points * shape->batch;
    size_t bytes = count * sizeof(float complex);
    float complex *signal = worker_host(bytes), *spectrum = worker_host(bytes);
    for (int item = 0; item < shape->batch; item++)
        invent(shape, item, signal + item * points, spectrum + item * points);

    cufftHandle plan = make_plan(shape, &trial->bytes);
    void *in = worker_device(signal, bytes), *out = worker_device(NULL, bytes);
    MUST(cufftSetWorkArea, plan, worker_workspace());
    MUST(cufftExecC2C, plan, in, out, CUFFT_FORWARD);
    worker_check_result(out, (float *)spectrum, 2 * count, TOLERANCE);
    MUST(cufftDestroy, plan);
    free(signal);
    free(spectrum);
}

static void check_one_of(struct trial *trial, const struct shape *candidates)
{
    worker_load(&gs_cufft_api);
    if (trial->is_control)
        trial->variant = choose_shape(candidates);
    const struct shape *shape = &candidates[trial->variant];
    if (shape->rows > 1)
        snprintf(trial->subject, sizeof trial->subject, "n=%dx%d", shape->rows, shape->columns);
    else
        snprintf(trial->subject, sizeof trial->subject, "n=%d batch=%d", shape->columns,
                 shape->batch);
    transform(trial, shape);
}

void selftest_fft_batch(struct trial *trial)
{
    check_one_of(trial, batches);
}

void selftest_fft_axes(struct trial *trial)
{
    check_one_of(trial, planes);
}
