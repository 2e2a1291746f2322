/* Bad calls on an oversized plan. Each status is printed, to compare with and without the shim. */
#include "trial.h"

#include <stdio.h>

#define SHOW(call) printf("%s: %d\n", #call, (int)(call))

static int plan_status(struct problem problem)
{
    size_t size;
    struct trial trial = trial_begin(problem);
    int status = 10000 * (int)problem_call(&problem, GET_SIZE, &trial.handle, &size);
    status += 100 * (int)problem_call(&problem, ESTIMATE, &trial.handle, &size);
    status += (int)trial_plan(&trial);
    trial_end(&trial);
    return status;
}

#define SHOW_CHANGED(change)                                                                       \
    problem = *good;                                                                               \
    printf("%s: %d\n", #change, ((change), plan_status(problem)))

static void bad_plans(const struct problem *good)
{
    struct problem problem;
    SHOW_CHANGED(problem.rank = 0);
    SHOW_CHANGED(problem.rank = 4);
    SHOW_CHANGED(problem.n[0] = 0);
    SHOW_CHANGED(problem.n[0] = -8);
    SHOW_CHANGED(problem.batch = 0);
    SHOW_CHANGED(problem.batch = -1);
    SHOW_CHANGED(problem.batch = INT32_MAX);
    SHOW_CHANGED(problem.sides[IN].stride = 0);
    SHOW_CHANGED(problem.sides[IN].dist = -1);
    SHOW_CHANGED(problem.sides[OUT].dist = 0);
    SHOW_CHANGED(problem.sides[OUT].embed[1] = 1);

    /* What the 64-bit form takes, and has told a size for, is still too much for the other. */
    size_t size;
    problem = *good;
    problem.batch = INT32_MAX / 8;
    problem.form = FORM_MANY64;
    struct trial trial = trial_begin(problem);
    SHOW(problem_call(&problem, GET_SIZE, &trial.handle, &size));
    trial_end(&trial);
    SHOW_CHANGED(problem.batch = INT32_MAX / 8);

    SHOW(problem_call(good, PLAN, NULL, NULL));
    SHOW(problem_call(good, ESTIMATE, NULL, NULL));
    SHOW(problem_call(good, MAKE_PLAN, &(cufftHandle){1000}, &size));
    SHOW(CUDA(cufftEstimate1d)(4096, (cufftType)7, 64, &size));
}

static void bad_execs(const struct problem *problem, cufftHandle handle, char *in, char *out)
{
    struct problem other = *problem;
    other.precision = DOUBLE;
    SHOW(problem_exec(&other, handle, in, out, CUFFT_FORWARD));
    SHOW(problem_exec(problem, handle, NULL, out, CUFFT_FORWARD));
    SHOW(problem_exec(problem, handle, in, NULL, CUFFT_FORWARD));
    SHOW(problem_exec(problem, handle, in + 4, out, CUFFT_FORWARD));
    SHOW(problem_exec(problem, handle, in, out + 4, CUFFT_FORWARD));
    SHOW(problem_exec(problem, handle, out + 4, out, CUFFT_FORWARD));
    if (problem->kind == C2C)
        SHOW(problem_exec(problem, handle, in, out, 0));
}

static void late_settings(const struct problem *problem, cufftHandle handle)
{
    size_t size;
    SHOW(problem_call(problem, MAKE_PLAN, &handle, &size));
    SHOW(CUDA(cufftGetSize)(handle, NULL));
    SHOW(CUDA(cufftXtSetGPUs)(handle, 2, (int[]){0, 1}));
    SHOW(CUDA(cufftXtSetWorkArea)(handle, NULL));
    SHOW(CUDA(cufftXtSetWorkAreaPolicy)(handle, CUFFT_WORKAREA_USER, &size));
    SHOW(CUDA(cufftXtSetJITCallback)(handle, "f", "code", 4, CUFFT_CB_LD_COMPLEX, NULL));
    SHOW(CUDA(cufftXtSetCallback)(handle, (void *[]){&size}, CUFFT_CB_LD_COMPLEX, NULL));
    SHOW(CUDA(cufftSetPlanPropertyInt64)(handle, NVFFT_PLAN_PROPERTY_INT64_PATIENT_JIT, 1));
}

/* invalid PROBLEM...: afterwards the data is as it was, and the plan still works. */
void invalid_calls(char **arguments)
{
    client_start(0);
    struct trial trial = trial_begin(problem_parse(arguments));
    const struct problem *problem = &trial.problem;
    bad_plans(problem);
    struct data data = data_allocate(problem, APART);
    char *in = data.device + data.start[IN], *out = data.device + data.start[OUT];
    data_fill(&data, CUFFT_FORWARD, &trial.random);
    SHOW(problem_exec(problem, trial.handle, in, out, CUFFT_FORWARD));
    SHOW(problem_call(problem, MAKE_PLAN, &trial.handle, NULL));
    client_must("cufft planning", trial_plan(&trial));
    late_settings(problem, trial.handle);

    SHOW(problem_exec(problem, trial.handle, in, out, CUFFT_FORWARD));
    bad_execs(problem, trial.handle, in, out);
    char *area = client_allocate(trial.told + 4);
    MUST(cufftSetWorkArea, trial.handle, area + 4);
    SHOW(problem_exec(problem, trial.handle, in, out, CUFFT_FORWARD));
    MUST(cufftXtSetWorkArea, trial.handle, (void *[]){area});
    bad_execs(problem, trial.handle, in, out);
    client_must("cufft exec", problem_exec(problem, trial.handle, in, out, CUFFT_FORWARD));
    data_check(&data);

    trial_end(&trial);
    SHOW(problem_exec(problem, trial.handle, in, out, CUFFT_FORWARD));
    SHOW(CUDA(cufftDestroy)(trial.handle));
    data_free(&data);
}

/* stale-handles PROBLEM...: uses destroyed handles, whose numbers sub-plans may have by then. */
void stale_handles(char **arguments)
{
    client_start(0);
    struct trial trial = trial_begin(problem_parse(arguments));
    cufftHandle stale[3];
    for (size_t i = 0; i < COUNT(stale); i++)
        MUST(cufftCreate, &stale[i]);
    for (size_t i = 0; i < COUNT(stale); i++)
        MUST(cufftDestroy, stale[i]);
    client_must("cufft planning", trial_plan(&trial));

    char *memory = client_allocate(GUARD_BYTES);
    for (size_t i = 0, size; i < COUNT(stale); i++) {
        SHOW(problem_call(&trial.problem, GET_SIZE, &stale[i], &size));
        SHOW(problem_exec(&trial.problem, stale[i], memory, memory, CUFFT_FORWARD));
        SHOW(CUDA(cufftSetWorkArea)(stale[i], memory));
        SHOW(CUDA(cufftSetStream)(stale[i], CU_STREAM_PER_THREAD));
        SHOW(CUDA(cufftDestroy)(stale[i]));
    }
    trial_run_placed(&trial, APART);
    trial_end(&trial);
}
