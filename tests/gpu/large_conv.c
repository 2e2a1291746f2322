/*
 * Usage: large_conv api=legacy|backend x=NxCxHxW [pass=PASS] [runs=N] [leave=SIZE] [size_only=1]
 * A float 3x3 convolution too large for direct sums, by the library's first choice. Each sample
 * is one small whole number throughout and the other input is all ones, so the result is known.
 */
#include "../conv/clients/conv/backend.h"
#include "../conv/clients/conv/legacy.h"
#include "card.h"

#include <err.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/* Winograd in TF32 is this rough. The values of two neighbouring samples differ by far more. */
#define TOLERANCE 0.02

struct job {
    struct problem problem;
    struct data data;
    struct legacy legacy;
    int algorithm;
    struct backend backend;
    void *plan; /* or NULL, on the legacy API */
};

static float value_of(int64_t sample)
{
    return (float)(1 + sample % 7);
}

static void set_floats(float *device, size_t count, float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    MUST(cuMemsetD32, (uintptr_t)device, bits, count);
}

static void fill(struct job *job)
{
    const struct problem *problem = &job->problem;
    enum role varied = problem->pass == DATA ? Y : X;
    job->data = data_create(problem, 0, false);
    for (enum role role = X; role <= Y; role++)
        if (role != varied)
            set_floats(job->data.device[role], problem->tensors[role].span,
                       role == problem_output(problem) ? NAN : 1);
    int64_t stride = problem->tensors[varied].strides[0];
    for (int64_t sample = 0; sample < problem->tensors[X].dims[0]; sample++)
        set_floats((float *)job->data.device[varied] + sample * stride, (size_t)stride,
                   value_of(sample));
}

/* At the centre of the last plane of one sample, or of one filter, where no padding reaches. */
static void check_centre(const struct job *job, int64_t index, double wanted)
{
    enum role role = problem_output(&job->problem);
    const int64_t *dims = job->problem.tensors[role].dims;
    const int64_t *strides = job->problem.tensors[role].strides;
    int64_t offset = index * strides[0] + (dims[1] - 1) * strides[1] + dims[2] / 2 * strides[2] +
                     dims[3] / 2 * strides[3];
    float got;
    client_download(&got, (float *)job->data.device[role] + offset, sizeof got);
    if (!(fabs(got - wanted) <= TOLERANCE * wanted))
        errx(3, "wrong: the centre of %d is %g, not %g", (int)index, got, wanted);
}

static void check(const struct job *job)
{
    const int64_t *x = job->problem.tensors[X].dims;
    double batch_sum = 0;
    for (int64_t sample = 0; sample < x[0]; sample++) {
        batch_sum += value_of(sample);
        if (job->problem.pass != FILTER)
            check_centre(job, sample, 9 * (double)x[1] * value_of(sample));
    }
    for (int64_t filter = 0; job->problem.pass == FILTER && filter < x[1]; filter++)
        check_centre(job, filter, batch_sum * (double)(x[2] * x[3]));
    puts("right");
}

static size_t choose_algorithm(struct job *job, cudnnHandle_t handle)
{
    job->legacy = legacy_describe(&job->problem, handle);
    struct algorithms list = legacy_list(&job->legacy, BY_HEURISTICS, MOST_ALGORITHMS, &job->data);
    client_must("the first algorithm", (int)list.at[0].status);
    MUST(cudnnSetConvolutionMathType, job->legacy.convolution, list.at[0].mathType);
    job->algorithm = list.at[0].algo;
    printf("method %d\n", job->algorithm);
    size_t told;
    client_must("the size query", legacy_size(&job->legacy, job->algorithm, &told));
    return told;
}

/* cuDNN may list a configuration that it then cannot plan, and frameworks take the next. */
static size_t choose_engine(struct job *job, cudnnHandle_t handle)
{
    job->backend = (struct backend){&job->problem, .handle = handle};
    struct configs configs = backend_list(&job->backend, CUDNN_HEUR_MODE_INSTANT, MOST_CONFIGS);
    for (int64_t i = 0; i < configs.count; i++) {
        job->plan = backend_prepare_plan(&job->backend, configs.at[i]);
        if (CUDA(cudnnBackendFinalize)(job->plan) == CUDNN_STATUS_SUCCESS) {
            printf("method %d\n", (int)backend_engine(configs.at[i]).index);
            return backend_workspace(job->plan);
        }
    }
    errx(1, "no engine can be planned");
}

static void execute(void *context)
{
    const struct job *job = context;
    client_must("the convolution", job->plan
                                       ? backend_execute(&job->backend, job->plan, &job->data)
                                       : legacy_run(&job->legacy, job->algorithm, &job->data));
}

int main(int argc, char **argv)
{
    (void)argc;
    options_use(argv + 1);
    struct job job = {.problem = problem_from_options()};
    bool by_backend = option_choice("api", "legacy|backend");
    long leave = option_number("leave", 0), runs = option_number("runs", 0);
    bool runs_it = !option_number("size_only", 0);
    options_finish();
    cudnnHandle_t handle = start_cudnn();
    if (runs_it)
        fill(&job);
    if (leave)
        card_leave_only((size_t)leave);

    size_t told = (by_backend ? choose_engine : choose_algorithm)(&job, handle);
    printf("told %zu\n", told);
    if (!runs_it)
        return 0;
    data_set_workspace(&job.data, told);
    card_time(execute, &job, runs);
    check(&job);
    return 0;
}
