/*
 * Usage: fft CASE WORD...
 *
 * Programs that use cuFFT. The words describe a plan, as in `fft run R2C n=35x35 batch=4 padded`:
 *
 *     n=, batch=            its lengths and its batch
 *     C2C, R2C, C2R         its kind; problem.c names the planning calls, precisions and layouts
 *     pitch=                the elements from one row to the next, on both sides
 *     one-step              plan with cufftPlan*, and not with cufftCreate and cufftMakePlan*
 *     caller-area           the program allocates the work area
 *     in-place, shifted     the output is the input, or overlaps it in part
 *     unchecked             check that each line is transformed once, and not the numbers
 *
 * problem.c makes the plan's description, trial.c plans and runs it, and data.c checks the result
 * against reference.c. `work area N` is the size that the program was told.
 */
#include "taking.h"
#include "trial.h"

#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static size_t size_word(char **words, const char *prefix, size_t fallback)
{
    const char *value = word_value(words, prefix);
    return value ? client_size(value) : fallback;
}

static struct trial start(char **words)
{
    client_start(0);
    struct trial trial = trial_begin(problem_parse(words));
    trial.unchecked = word_value(words, "unchecked");
    return trial;
}

static enum placement placement_of(char **words)
{
    return word_value(words, "in-place")  ? IN_PLACE
           : word_value(words, "shifted") ? SHIFTED
                                          : APART;
}

/* Headers of different releases compile the call to different names. */
static void attach_callback(cufftHandle handle, const char *name)
{
    __typeof__(&cufftXtSetJITCallback) attach = client_find(name);
    client_must(name, attach(handle, "load", "code", 4, CUFFT_CB_LD_COMPLEX, NULL));
}

/* Only the last setting stands. */
static void set_properties(cufftHandle handle)
{
    MUST(cufftSetPlanPropertyInt64, handle, NVFFT_PLAN_PROPERTY_INT64_PATIENT_JIT, 1);
    MUST(cufftSetPlanPropertyInt64, handle, NVFFT_PLAN_PROPERTY_INT64_MAX_NUM_HOST_THREADS, 2);
    MUST(cufftResetPlanProperty, handle, NVFFT_PLAN_PROPERTY_INT64_PATIENT_JIT);
    MUST(cufftSetPlanPropertyInt64, handle, NVFFT_PLAN_PROPERTY_INT64_MAX_NUM_HOST_THREADS, 3);
}

/*
 * Allocates the data, plans, and runs. leave=SIZE fills the card before planning, and
 * most-area=SIZE is a framework's own limit on a work area.
 */
static void run(char **words)
{
    struct trial trial = start(words);
    struct data data = data_allocate(&trial.problem, placement_of(words));
    if (word_value(words, "leave="))
        leave_only(size_word(words, "leave=", 0));
    if (word_value(words, "property"))
        set_properties(trial.handle);
    const char *tolerance = word_value(words, "tolerance=");
    data.tolerance = tolerance ? strtod(tolerance, NULL) : 0;
    data.has_callback = word_value(words, "callback=");
    if (data.has_callback)
        attach_callback(trial.handle, word_value(words, "callback="));
    client_must("cufft planning", trial_plan(&trial));
    printf("work area %zu\n", trial.told);
    if (trial.told > size_word(words, "most-area=", SIZE_MAX))
        errx(1, "failed to allocate work area");
    trial.captured = word_value(words, "captured");
    if (trial.captured || word_value(words, "stream"))
        trial_use_stream(&trial);
    trial_run(&trial, &data);
    trial_end(&trial);
    data_free(&data);
    puts("done");
}

/* For a plan whose data need not fit, or whose result is not defined. */
static void plan(char **words)
{
    struct trial trial = start(words);
    client_must("cufft planning", trial_plan(&trial));
    printf("work area %zu\n", trial.told);
    trial_end(&trial);
}

/* As CuPy does: when planning fails, free the pool and plan the same handle again. */
static void replan(char **words)
{
    struct trial trial = start(words);
    struct data data = data_allocate(&trial.problem, APART);
    leave_only(size_word(words, "leave=", 0));
    printf("first try: status=%s\n", CUFFT_STATUS(trial_plan(&trial)));
    give_back();
    size_t size = 0;
    printf("size query: status=%s\n",
           CUFFT_STATUS(problem_call(&trial.problem, GET_SIZE, &trial.handle, &size)));
    client_must("cufft planning", trial_plan(&trial));
    trial_use_stream(&trial);
    trial_run(&trial, &data);
    trial_end(&trial);
    data_free(&data);
    puts("done");
}

/* Plans with ever less memory left, so that each allocation in turn is the one that fails. */
static void squeeze(char **words)
{
    struct trial trial = start(words);
    struct data data = data_allocate(&trial.problem, APART);
    client_must("cufft planning", trial_plan(&trial));
    trial_end(&trial);
    for (size_t left = size_word(words, "leave=", 0); left >= MIB; left -= MIB) {
        leave_only(left);
        size_t before = free_memory();
        trial = start(words);
        cufftResult status = trial_plan(&trial);
        printf("status=%s\n", CUFFT_STATUS(status));
        if (status == CUFFT_SUCCESS)
            trial_run(&trial, &data);
        trial_end(&trial);
        EXPECT_EQUAL(free_memory(), before);
        give_back();
    }
    data_free(&data);
}

static size_t size_by(const struct problem *problem, enum verb verb)
{
    struct trial trial = trial_begin(*problem);
    client_must("cufft size query", problem_call(problem, verb, &trial.handle, &trial.told));
    trial_end(&trial);
    return trial.told;
}

/* Prints each size that a shape is told, first on a full card and then on an empty one. */
static void sizes(char **words)
{
    client_start(0);
    struct problem problem = problem_parse(words);
    leave_only(size_word(words, "leave=", 0));
    printf("%zu\n", size_by(&problem, ESTIMATE));
    give_back();
    const enum verb verbs[] = {GET_SIZE, MAKE_PLAN, ESTIMATE, GET_SIZE, MAKE_PLAN};
    for (size_t i = 0; i < COUNT(verbs); i++)
        printf("%zu\n", size_by(&problem, verbs[i]));
}

static void size_in_capture(char **words)
{
    client_start(0);
    struct problem problem = problem_parse(words);
    CUstream stream;
    CUgraph graph;
    MUST(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    MUST(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    printf("work area %zu\n", size_by(&problem, ESTIMATE));
    MUST(cuStreamEndCapture, stream, &graph);
}

/* Without the shim: the fewest slices that fit threshold=SIZE, by planning every batch. */
static void fewest(char **words)
{
    client_start(0);
    struct problem problem = problem_parse(words);
    size_t threshold = size_word(words, "threshold=", 0);
    long long batch = problem.batch, items = batch;
    for (; items > 1; items--) {
        problem.batch = items;
        bool fits = size_by(&problem, MAKE_PLAN) <= threshold;
        problem.batch = batch % items;
        if (fits && (!problem.batch || size_by(&problem, MAKE_PLAN) <= threshold))
            break;
    }
    printf("%lld\n", items > 1 ? (batch + items - 1) / items : batch);
}

static void several_gpus(char **words)
{
    struct trial trial = start(words);
    size_t each[2] = {0};
    MUST(cufftXtSetGPUs, trial.handle, 2, (int[]){0, 1});
    client_must("cufft size query", problem_call(&trial.problem, GET_SIZE, &trial.handle, each));
    printf("work areas: gpu0=%zu gpu1=%zu\n", each[0], each[1]);
    client_must("cufft planning", problem_call(&trial.problem, MAKE_PLAN, &trial.handle, each));
    printf("work areas: gpu0=%zu gpu1=%zu\n", each[0], each[1]);
    trial_end(&trial);
}

/* Gives a plan that allocated its own work area another, before an exec or while one is queued. */
static void swap_area(char **words)
{
    struct trial trial = start(words);
    struct data data = data_allocate(&trial.problem, APART);
    client_must("cufft planning", trial_plan(&trial));
    void *area = client_allocate(trial.told);
    bool queued = word_value(words, "queued");
    if (queued) {
        data_fill(&data, CUFFT_FORWARD, &trial.random);
        client_must("cufft exec",
                    problem_exec(&trial.problem, trial.handle, data.device + data.start[IN],
                                 data.device + data.start[OUT], CUFFT_FORWARD));
    }
    size_t before = free_memory();
    MUST(cufftSetWorkArea, trial.handle, area);
    if (queued)
        data_check(&data);
    else
        EXPECT(free_memory() >= before + trial.told);
    data_free(&data);
    trial_run_placed(&trial, APART);
    trial_end(&trial);
}

/*
 * Queues an exec on each of two streams, each with its own work area, and waits only for the
 * second. The first is then done only if they were put in order, as sharing memory requires. With
 * `green` the streams are a green context's, on which the plan's context can record no event.
 * A plan that needs more than whole-above=SIZE was not split, and shares none.
 */
static void two_streams(char **words)
{
    struct trial trial = start(words);
    client_must("cufft planning", trial_plan(&trial));
    struct data data[2];
    void *areas[2];
    for (size_t i = 0; i < COUNT(data); i++) {
        data[i] = data_allocate(&trial.problem, placement_of(words));
        data_fill(&data[i], CUFFT_FORWARD, &trial.random);
        areas[i] = client_allocate(trial.told);
    }
    MUST(cuCtxSynchronize);
    for (size_t i = 0; i < COUNT(data); i++) {
        trial.stream = word_value(words, "green") ? client_green_stream(client_green_context(0))
                                                  : client_stream();
        MUST(cufftSetStream, trial.handle, trial.stream);
        MUST(cufftSetWorkArea, trial.handle, areas[i]);
        client_must("cufft exec",
                    problem_exec(&trial.problem, trial.handle, data[i].device + data[i].start[IN],
                                 data[i].device + data[i].start[OUT], CUFFT_FORWARD));
    }
    MUST(cuStreamSynchronize, trial.stream);
    if (trial.told > size_word(words, "whole-above=", SIZE_MAX))
        MUST(cuCtxSynchronize);
    data_check(&data[1]);
    data_check(&data[0]);
    for (size_t i = 0; i < COUNT(data); i++) {
        data_free(&data[i]);
        MUST(cuMemFree, (uintptr_t)areas[i]);
    }
    trial_end(&trial);
}

static void minimal_policy(char **words)
{
    struct trial trial = start(words);
    client_must("cufft planning", trial_plan(&trial));
    size_t before = free_memory();
    MUST(cufftXtSetWorkAreaPolicy, trial.handle, CUFFT_WORKAREA_MINIMAL, &trial.told);
    MUST(cufftGetSize, trial.handle, &trial.told);
    printf("work area %zu, freed %zu\n", trial.told, free_memory() - before);
    trial_run_placed(&trial, placement_of(words));
    trial_end(&trial);
}

/* Destroys a plan whose context has ended, when another's memory may have its addresses. */
static void outlive_context(char **words)
{
    struct trial old = start(words);
    client_must("cufft planning", trial_plan(&old));
    trial_run_placed(&old, placement_of(words));
    MUST(cuDevicePrimaryCtxReset, 0);
    struct trial trial = start(words);
    client_must("cufft planning", trial_plan(&trial));
    trial_run_placed(&trial, placement_of(words));
    trial_end(&old);
    trial_run_placed(&trial, placement_of(words));
    trial_end(&trial);
}

/* The same for a green context, whose memory stays and whose events do not. */
static void outlive_green_context(char **words)
{
    CUcontext primary = client_start(0), context;
    CUgreenCtx green = client_green_context(0);
    MUST(cuCtxFromGreenCtx, &context, green);
    MUST(cuCtxSetCurrent, context);
    struct trial trial = trial_begin(problem_parse(words));
    client_must("cufft planning", trial_plan(&trial));
    trial_run_placed(&trial, placement_of(words));
    MUST(cuCtxSetCurrent, primary);
    MUST(cuGreenCtxDestroy, green);
    trial_end(&trial);
}

/* A test counts the instructions under this name. */
__attribute__((noinline)) static void thousand_execs(const struct trial *trial, void *memory)
{
    for (int i = 0; i < 1000; i++)
        client_must("cufft exec",
                    problem_exec(&trial->problem, trial->handle, memory, memory, CUFFT_FORWARD));
}

static void repeat(char **words)
{
    struct trial trial = start(words);
    client_must("cufft planning", trial_plan(&trial));
    trial_run_placed(&trial, IN_PLACE);
    thousand_execs(&trial, client_allocate(problem_span(&trial.problem, IN, true)));
}

static void *plan_repeatedly(void *words)
{
    client_start(0);
    struct problem problem = problem_parse(words);
    for (int i = 0; i < 20; i++, problem.batch++) {
        struct trial trial = trial_begin(problem);
        client_must("cufft planning", trial_plan(&trial));
        trial_use_stream(&trial);
        trial_run_placed(&trial, APART);
        trial_end(&trial);
    }
    return NULL;
}

static void threads(char **words)
{
    pthread_t ids[4];
    for (size_t i = 0; i < COUNT(ids); i++)
        EXPECT_EQUAL(pthread_create(&ids[i], NULL, plan_repeatedly, words), 0);
    for (size_t i = 0; i < COUNT(ids); i++)
        pthread_join(ids[i], NULL);
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct client_case cases[] = {
        {"run", run},
        {"plan", plan},
        {"replan", replan},
        {"squeeze", squeeze},
        {"sizes", sizes},
        {"size-in-capture", size_in_capture},
        {"fewest", fewest},
        {"several-gpus", several_gpus},
        {"swap-area", swap_area},
        {"two-streams", two_streams},
        {"minimal-policy", minimal_policy},
        {"outlive-context", outlive_context},
        {"outlive-green-context", outlive_green_context},
        {"stale-handles", stale_handles},
        {"repeat", repeat},
        {"threads", threads},
        {"random", random_plans},
        {"invalid", invalid_calls},
    };
    return client_main(argv, cases, COUNT(cases));
}
