/* The simulated cuFFT's results, against a naive DFT. */
#include "client/checks.h"

#include <complex.h>
#include <cufftXt.h>
#include <math.h>
#include <pthread.h>

#define UNTOUCHED 12345.0

enum {
    IN,
    OUT
};
enum arrangement {
    BASIC,
    PADDED,
    INTERLEAVED,
    OVERLAPPING
};

/* Axes are always three, of which the first 3 - rank have length 1. */
struct side {
    bool real;
    int extent[3], embed[3], stride, distance;
    size_t numbers;
    double *values;
};

struct trial {
    int rank, n[3], batch, direction;
    bool is_double, in_place;
    enum arrangement arrangement;
    struct side sides[2];
};

static int volume(const int *extent)
{
    return extent[0] * extent[1] * extent[2];
}

static size_t position(const struct side *side, int item, int flat)
{
    int z = flat % side->extent[2], y = flat / side->extent[2] % side->extent[1];
    int x = flat / side->extent[2] / side->extent[1];
    int element =
        item * side->distance + ((x * side->embed[1] + y) * side->embed[2] + z) * side->stride;
    return (size_t)element * (side->real ? 1 : 2);
}

static void lay_out(struct trial *trial, int which)
{
    struct side *side = &trial->sides[which];
    bool halved = !side->real && trial->sides[!which].real;
    for (int axis = 0; axis < 3; axis++) {
        side->extent[axis] = axis == 2 && halved ? trial->n[2] / 2 + 1 : trial->n[axis];
        side->embed[axis] = side->extent[axis];
        if (trial->arrangement == PADDED && axis >= 3 - trial->rank)
            side->embed[axis] += between(0, 2);
    }
    if (trial->arrangement == BASIC && trial->in_place && side->real)
        side->embed[2] = 2 * (trial->n[2] / 2 + 1);

    side->stride = trial->arrangement == PADDED ? between(1, 3) : 1;
    side->distance = volume(side->embed) * side->stride;
    if (trial->arrangement == INTERLEAVED) {
        side->stride = trial->batch;
        side->distance = 1;
    } else if (trial->arrangement == OVERLAPPING && which == IN) {
        side->distance = between(1, side->distance);
    }
    side->numbers = position(side, trial->batch - 1, volume(side->extent) - 1) + 8;
}

static struct trial random_trial(void)
{
    struct trial trial = {.rank = between(1, 3), .n = {1, 1, 1}};
    int kind = between(0, 2);
    trial.batch = between(1, 4);
    trial.is_double = between(0, 1);
    trial.in_place = between(0, 1);
    trial.sides[IN].real = kind == 1;
    trial.sides[OUT].real = kind == 2;
    trial.direction = kind == 2 || (kind == 0 && between(0, 1)) ? CUFFT_INVERSE : CUFFT_FORWARD;
    /* Overlapping items cannot all be Hermitian. */
    trial.arrangement = between(BASIC, kind == 2 ? INTERLEAVED : OVERLAPPING);
    for (int axis = 3 - trial.rank; axis < 3; axis++)
        trial.n[axis] = between(1, trial.rank == 1 ? 140 : 12 / trial.rank + 2);
    lay_out(&trial, IN);
    lay_out(&trial, OUT);

    size_t most = trial.sides[IN].numbers + trial.sides[OUT].numbers;
    for (int which = IN; which <= OUT; which++) {
        struct side *side = &trial.sides[which];
        side->numbers = most;
        side->values = host_memory(most * sizeof(double));
        for (size_t i = 0; i < most; i++)
            side->values[i] = which == IN ? between(-99, 99) / 64.0 : UNTOUCHED;
    }
    return trial;
}

static double complex dft(const int *n, const double complex *signal, const int *extent, int flat,
                          int direction)
{
    int k[] = {flat / extent[2] / extent[1], flat / extent[2] % extent[1], flat % extent[2]};
    double complex sum = 0;
    for (int x = 0; x < n[0]; x++)
        for (int y = 0; y < n[1]; y++)
            for (int z = 0; z < n[2]; z++) {
                double turns =
                    1.0 * x * k[0] / n[0] + 1.0 * y * k[1] / n[1] + 1.0 * z * k[2] / n[2];
                sum += *signal++ * cexp(direction * 2 * M_PI * I * turns);
            }
    return sum;
}

static double complex get(const struct side *side, int item, int flat)
{
    const double *at = side->values + position(side, item, flat);
    return side->real ? at[0] : at[0] + I * at[1];
}

static void put(const struct side *side, int item, int flat, double complex value)
{
    double *at = side->values + position(side, item, flat);
    at[0] = creal(value);
    if (!side->real)
        at[1] = cimag(value);
}

/* For C2R, the input is made from a real signal, and the result is that signal scaled. */
static void predict(const struct trial *trial, int item)
{
    const struct side *in = &trial->sides[IN], *out = &trial->sides[OUT];
    int points = volume(trial->n);
    double complex *signal = host_memory((size_t)points * sizeof *signal);
    for (int i = 0; i < points; i++)
        signal[i] = out->real ? between(-99, 99) / 64.0 : get(in, item, i);
    for (int i = 0; out->real && i < volume(in->extent); i++)
        put(in, item, i, dft(trial->n, signal, in->extent, i, CUFFT_FORWARD) / points);
    for (int i = 0; i < volume(out->extent); i++)
        put(out, item, i,
            out->real ? signal[i] : dft(trial->n, signal, out->extent, i, trial->direction));
    free(signal);
}

static void *upload_numbers(const struct trial *trial, const struct side *side)
{
    if (trial->is_double)
        return upload(side->values, side->numbers * sizeof(double));
    float *narrow = host_memory(side->numbers * sizeof *narrow);
    for (size_t i = 0; i < side->numbers; i++)
        narrow[i] = (float)side->values[i];
    void *device = upload(narrow, side->numbers * sizeof *narrow);
    free(narrow);
    return device;
}

static void expect_numbers(const struct trial *trial, const struct side *side, const void *device)
{
    void *host = host_memory(side->numbers * sizeof(double));
    download(host, device, side->numbers * (trial->is_double ? sizeof(double) : sizeof(float)));
    for (size_t i = 0; i < side->numbers; i++) {
        double actual = trial->is_double ? ((double *)host)[i] : ((float *)host)[i];
        double tolerance = trial->is_double ? 1e-10 : 1e-5;
        CHECK(isnan(side->values[i]) ? isnan(actual) : fabs(actual - side->values[i]) < tolerance);
    }
    free(host);
}

static cufftHandle plan_trial(struct trial *trial)
{
    static const cufftType types[2][3] = {{CUFFT_C2C, CUFFT_R2C, CUFFT_C2R},
                                          {CUFFT_Z2Z, CUFFT_D2Z, CUFFT_Z2D}};
    struct side *in = &trial->sides[IN], *out = &trial->sides[OUT];
    cufftType type = types[trial->is_double][in->real + 2 * out->real];
    int skip = 3 - trial->rank;
    cufftHandle plan;
    if (trial->arrangement == BASIC)
        OK(cufftPlanMany(&plan, trial->rank, trial->n + skip, NULL, 7, 1, NULL, 0, 0, type,
                         trial->batch));
    else
        OK(cufftPlanMany(&plan, trial->rank, trial->n + skip, in->embed + skip, in->stride,
                         in->distance, out->embed + skip, out->stride, out->distance, type,
                         trial->batch));
    return plan;
}

/* Makes the input side hold what should be left in the input's buffer. */
static void predict_input_buffer(const struct trial *trial)
{
    const struct side *in = &trial->sides[IN], *out = &trial->sides[OUT];
    struct side written = *out;
    written.values = in->values;
    for (int item = 0; item < trial->batch; item++) {
        for (int i = 0; trial->in_place && i < volume(out->extent); i++)
            put(&written, item, i, get(out, item, i));
        for (int i = 0; !trial->in_place && out->real && i < volume(in->extent); i++)
            put(in, item, i, NAN + NAN * I);
    }
}

static void run_trial(void)
{
    struct trial trial = random_trial();
    for (int item = 0; item < trial.batch; item++)
        predict(&trial, item);

    struct side blank = trial.sides[OUT];
    blank.values = host_memory(blank.numbers * sizeof(double));
    for (size_t i = 0; i < blank.numbers; i++)
        blank.values[i] = UNTOUCHED;
    void *input = upload_numbers(&trial, &trial.sides[IN]),
         *output = upload_numbers(&trial, &blank);
    cufftHandle plan = plan_trial(&trial);
    OK(cufftXtExec(plan, input, trial.in_place ? input : output, trial.direction));
    OK(cufftDestroy(plan));

    predict_input_buffer(&trial);
    expect_numbers(&trial, &trial.sides[IN], input);
    expect_numbers(&trial, trial.in_place ? &blank : &trial.sides[OUT], output);
    device_free(input);
    device_free(output);
    free(blank.values);
    free(trial.sides[IN].values);
    free(trial.sides[OUT].values);
}

static void random_plans(void)
{
    for (int i = 0; i < 400; i++)
        run_trial();
}

static void *run_trials_in(void *context)
{
    OK(cuCtxSetCurrent(context));
    for (int i = 0; i < 25; i++)
        run_trial();
    return NULL;
}

static void threads(void)
{
    CUcontext context;
    pthread_t workers[4];
    OK(cuCtxGetCurrent(&context));
    for (size_t i = 0; i < COUNT(workers); i++)
        OK(pthread_create(&workers[i], NULL, run_trials_in, context));
    for (size_t i = 0; i < COUNT(workers); i++)
        OK(pthread_join(workers[i], NULL));
}

static void expect_16_bit(cudaDataType real, cudaDataType pair, const uint16_t *signal,
                          const uint16_t *spectrum)
{
    cufftHandle plan;
    size_t work;
    uint16_t result[6];
    void *input = upload(signal, 4 * sizeof *signal), *output = device_memory(sizeof result);
    OK(cufftCreate(&plan));
    EXPECT(cufftXtMakePlanMany(plan, 1, &(long long){6}, NULL, 1, 1, real, NULL, 1, 1, pair, 1,
                               &work, pair),
           CUFFT_NOT_SUPPORTED);
    OK(cufftXtMakePlanMany(plan, 1, &(long long){4}, NULL, 1, 1, real, NULL, 1, 1, pair, 1, &work,
                           pair));
    OK(cufftXtExec(plan, input, output, CUFFT_FORWARD));
    download(result, output, sizeof result);
    OK(memcmp(result, spectrum, sizeof result));
}

static void sixteen_bits(void)
{
    /* 1, 2, 3, 4 gives 10, -2 + 2i, -2. */
    expect_16_bit(CUDA_R_16F, CUDA_C_16F, (uint16_t[]){0x3c00, 0x4000, 0x4200, 0x4400},
                  (uint16_t[]){0x4900, 0, 0xc000, 0x4000, 0xc000, 0});
    expect_16_bit(CUDA_R_16BF, CUDA_C_16BF, (uint16_t[]){0x3f80, 0x4000, 0x4040, 0x4080},
                  (uint16_t[]){0x4120, 0, 0xc000, 0x4000, 0xc000, 0});
    /* The largest half, twice, overflows; the smallest subnormal survives. */
    expect_16_bit(CUDA_R_16F, CUDA_C_16F, (uint16_t[]){0x7bff, 0x0001, 0x7bff, 0},
                  (uint16_t[]){0x7c00, 0, 0, 0x8001, 0x7c00, 0});
}

static void callback_sees_whole_batch(void)
{
    cufftComplex data[3] = {{1, 0}, {1, 0}, {1, 0}};
    cufftComplex *device = upload(data, sizeof data);
    cufftHandle plan;
    size_t work;
    OK(cufftCreate(&plan));
    OK(cufftXtSetJITCallback(plan, "load", "code", 4, CUFFT_CB_LD_COMPLEX, NULL));
    OK(cufftMakePlan1d(plan, 1, CUFFT_C2C, 3, &work));
    EXPECT(cufftXtSetJITCallback(plan, "load", "code", 4, CUFFT_CB_ST_COMPLEX, NULL),
           CUFFT_INVALID_PLAN);
    EXPECT(cufftXtSetCallback(plan, NULL, CUFFT_CB_LD_COMPLEX, NULL), CUFFT_NOT_IMPLEMENTED);
    OK(cufftExecC2C(plan, device, device, CUFFT_FORWARD));
    download(data, device, sizeof data);
    for (int i = 0; i < 3; i++)
        CHECK(data[i].x == 1 + (float)i / 1024);
}

static void two_gpus(void)
{
    enum {
        N = 128,
        BATCH = 3
    };
    cufftComplex data[BATCH][N] = {{{1, 0}}, {{2, 0}}, {{3, 0}}};
    cufftHandle plan;
    cudaLibXtDesc *spread;
    size_t work[3] = {0};
    OK(cufftCreate(&plan));
    EXPECT(cufftXtSetGPUs(plan, 2, (int[]){0, 2}), CUFFT_INVALID_DEVICE);
    OK(cufftXtSetGPUs(plan, 2, (int[]){0, 1}));
    OK(cufftMakePlan1d(plan, N, CUFFT_C2C, BATCH, work));
    CHECK(work[0] == 2 * sizeof data[0] && work[1] == work[0] && work[2] == 0);

    OK(cufftXtMalloc(plan, &spread, CUFFT_XT_FORMAT_INPLACE));
    OK(cufftXtMemcpy(plan, spread, data, CUFFT_COPY_HOST_TO_DEVICE));
    OK(cufftXtExecDescriptorC2C(plan, spread, spread, CUFFT_FORWARD));
    OK(cufftXtMemcpy(plan, data, spread, CUFFT_COPY_DEVICE_TO_HOST));
    for (int item = 0; item < BATCH; item++)
        CHECK(data[item][N - 1].x == (float)item + 1);
    OK(cufftXtFree(spread));
    OK(cufftDestroy(plan));
}

int main(int argc, char **argv)
{
    static const struct check_case cases[] = {
        CASE(random_plans), CASE(threads), CASE(sixteen_bits), CASE(callback_sees_whole_batch),
        CASE(two_gpus),
    };
    return run_case(argc, argv, cases, COUNT(cases));
}
