#include "data.h"

#include <err.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Of the largest error over the largest value. */
static const double tolerances[PRECISIONS] = {2e-6, 1e-13, 4e-3, 3e-2};

static size_t aligned(size_t bytes)
{
    return (bytes + 15) / 16 * 16;
}

struct data data_allocate(const struct problem *problem, enum placement placement)
{
    struct data data = {problem, placement == IN_PLACE, .start = {GUARD_BYTES, GUARD_BYTES}};
    size_t in = problem_span(problem, IN, data.in_place),
           out = problem_span(problem, OUT, data.in_place);
    if (placement != IN_PLACE)
        data.start[OUT] += placement == APART ? aligned(in) + GUARD_BYTES : aligned(in / 2);
    size_t ends[2] = {data.start[IN] + in, data.start[OUT] + out};
    data.bytes = ends[ends[OUT] > ends[IN]] + GUARD_BYTES;
    data.device = client_allocate(data.bytes);
    return data;
}

static long long length(const struct problem *problem, int axis)
{
    return axis < problem->rank ? problem->n[axis] : 1;
}

static long long points_of(const struct problem *problem)
{
    return length(problem, 0) * length(problem, 1) * length(problem, 2);
}

/* Steps through the elements that a side stores. */
struct cursor {
    long long item, index[3];
    size_t offset;   /* in the device's buffer */
    long long point; /* in a dense array of all points */
};

#define FIRST ((struct cursor){.index = {0, 0, -1}})

static bool advance(const struct data *data, enum side side, struct cursor *at)
{
    const struct problem *problem = data->problem;
    int axis = 2;
    for (; axis >= 0 && ++at->index[axis] == problem_extent(problem, side, axis); axis--)
        at->index[axis] = 0;
    at->item += axis < 0;
    at->offset =
        data->start[side] + problem_offset(problem, side, data->in_place, at->item, at->index);
    at->point = at->item;
    for (axis = 0; axis < 3; axis++)
        at->point = at->point * length(problem, axis) + at->index[axis];
    return at->item < problem->batch;
}

static void transform_items(const struct problem *problem, double complex *values, int direction)
{
    for (long long item = 0; item < problem->batch; item++)
        reference_dft(problem, values + item * points_of(problem), direction);
}

static double callback_scale(const struct data *data, const struct cursor *at)
{
    size_t element = (at->offset - data->start[IN]) / problem_element_bytes(data->problem, IN);
    return data->has_callback ? 1 + (double)element / 1024 : 1;
}

/* The input is read back, since items may overlap and formats round. */
static void invent_signal(struct data *data, int direction, uint64_t *random)
{
    const struct problem *problem = data->problem;
    for (struct cursor at = FIRST; advance(data, IN, &at);) {
        double real = client_random_unit(random);
        element_store(problem, IN, data->before + at.offset, real + client_random_unit(random) * I);
    }
    for (struct cursor at = FIRST; advance(data, IN, &at);)
        data->expected[at.point] =
            element_load(problem, IN, data->before + at.offset) * callback_scale(data, &at);
    transform_items(problem, data->expected, direction);
}

/* C2R is defined only for the spectrum of a real signal. */
static void invent_spectrum(struct data *data, uint64_t *random)
{
    const struct problem *problem = data->problem;
    size_t count = (size_t)(points_of(problem) * problem->batch);
    double complex *spectrum = client_host(count, sizeof *spectrum);
    for (size_t i = 0; i < count; i++) {
        spectrum[i] = client_random_unit(random) / sqrt((double)points_of(problem));
        data->expected[i] = spectrum[i] * (double)points_of(problem);
    }
    transform_items(problem, spectrum, CUFFT_FORWARD);
    for (struct cursor at = FIRST; advance(data, IN, &at);)
        element_store(problem, IN, data->before + at.offset, spectrum[at.point]);
    free(spectrum);
}

void data_fill(struct data *data, int direction, uint64_t *random)
{
    const struct problem *problem = data->problem;
    data->before = memset(client_host(data->bytes, 1), GUARD_VALUE, data->bytes);
    data->expected =
        client_host((size_t)(points_of(problem) * problem->batch), sizeof(double complex));
    if (problem->kind == C2R)
        invent_spectrum(data, random);
    else
        invent_signal(data, direction, random);
    client_upload(data->device, data->before, data->bytes);
}

static void check_numbers(const struct data *data, const unsigned char *after)
{
    double error = 0, largest = 0;
    for (struct cursor at = FIRST; advance(data, OUT, &at);) {
        double complex wanted = data->expected[at.point];
        double complex off = element_load(data->problem, OUT, after + at.offset) - wanted;
        double distance = fabs(creal(off)) + fabs(cimag(off));
        error = isnan(distance) ? INFINITY : fmax(error, distance);
        largest = fmax(largest, fabs(creal(wanted)) + fabs(cimag(wanted)));
    }
    if (error > fmax(data->tolerance, tolerances[data->problem->precision]) * largest)
        errx(3, "wrong: the relative error is %g", error / largest);
}

static void excuse(const struct data *data, enum side side, unsigned char *after)
{
    for (struct cursor at = FIRST; advance(data, side, &at);)
        memcpy(after + at.offset, data->before + at.offset,
               problem_element_bytes(data->problem, side));
}

void data_check(struct data *data)
{
    unsigned char *after = client_host(data->bytes, 1);
    client_download(after, data->device, data->bytes);
    check_numbers(data, after);
    excuse(data, OUT, after);
    if (data->problem->kind == C2R)
        excuse(data, IN, after);
    EXPECT(memcmp(after, data->before, data->bytes) == 0);
    free(after);
}

void data_free(struct data *data)
{
    MUST(cuMemFree, (uintptr_t)data->device);
    free(data->before);
    free(data->expected);
}
