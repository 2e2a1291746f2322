/*
 * Usage: large_fft n=N[xN[xN]] batch=N [runs=N] [leave=SIZE] [size-only]
 * A C2C transform too large for a direct sum. Each item is one impulse, so its spectrum is known.
 */
#include "../fft/clients/fft/problem.h"
#include "card.h"

#include <complex.h>
#include <err.h>
#include <math.h>
#include <stdio.h>

#define WINDOW 16
#define LEAST_WINDOWS 4096

struct job {
    struct problem problem;
    long long points;
    cufftHandle plan;
    float complex *in, *out;
};

static long long impulse_of(const struct job *job, long long item)
{
    return (item + 1) * 982451653LL % job->points;
}

static double complex spectrum_at(const struct job *job, long long item, long long point)
{
    double turns = 0;
    long long impulse = impulse_of(job, item);
    for (int axis = job->problem.rank - 1; axis >= 0; axis--) {
        long long n = job->problem.n[axis];
        turns += (double)(impulse % n * (point % n) % n) / (double)n;
        impulse /= n;
        point /= n;
    }
    return cexp(-2 * M_PI * turns * I);
}

static void fill(struct job *job)
{
    size_t bytes = (size_t)(job->points * job->problem.batch) * sizeof *job->in;
    job->in = client_allocate(bytes);
    job->out = client_allocate(bytes);
    MUST(cuMemsetD8, (uintptr_t)job->in, 0, bytes);
    MUST(cuMemsetD8, (uintptr_t)job->out, 0xff, bytes);
    MUST(cuCtxSynchronize);
    for (long long item = 0; item < job->problem.batch; item++)
        client_upload(job->in + item * job->points + impulse_of(job, item), &(float complex){1},
                      sizeof *job->in);
}

static void check_window(const struct job *job, long long item, long long first)
{
    float complex got[WINDOW];
    client_download(got, job->out + item * job->points + first, sizeof got);
    for (int i = 0; i < WINDOW; i++)
        if (!(cabs(got[i] - spectrum_at(job, item, first + i)) < 1e-3))
            errx(3, "wrong: point %lld of item %lld is %g%+gi", first + i, item, crealf(got[i]),
                 cimagf(got[i]));
}

/* Both ends of every item, and windows spread evenly between them. */
static void check(const struct job *job)
{
    long long gaps = 1 + LEAST_WINDOWS / job->problem.batch;
    for (long long item = 0; item < job->problem.batch; item++)
        for (long long gap = 0; gap <= gaps; gap++)
            check_window(job, item, (job->points - WINDOW) * gap / gaps);
    puts("right");
}

static void execute(void *context)
{
    const struct job *job = context;
    client_must("cufft exec",
                problem_exec(&job->problem, job->plan, job->in, job->out, CUFFT_FORWARD));
}

int main(int argc, char **argv)
{
    (void)argc;
    char **words = argv + 1;
    const char *leave = word_value(words, "leave="), *runs = word_value(words, "runs=");
    bool runs_it = !word_value(words, "size-only");
    struct job job = {problem_parse(words), .points = 1};
    for (int axis = 0; axis < job.problem.rank; axis++)
        job.points *= job.problem.n[axis];
    client_start(0);
    MUST(cufftCreate, &job.plan);
    MUST(cufftSetAutoAllocation, job.plan, 0);
    if (runs_it)
        fill(&job);
    if (leave)
        card_leave_only(client_size(leave));

    size_t told = 0;
    client_must("cufft planning", problem_call(&job.problem, MAKE_PLAN, &job.plan, &told));
    printf("told %zu\n", told);
    if (!runs_it)
        return 0;
    if (told)
        MUST(cufftSetWorkArea, job.plan, client_allocate(told));
    card_time(execute, &job, runs ? (long)client_size(runs) : 0);
    check(&job);
    MUST(cufftDestroy, job.plan);
    return 0;
}
