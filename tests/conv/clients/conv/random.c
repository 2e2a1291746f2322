/*
 * Seeded random convolutions. Each prints one line: its number, whether the library's first choice
 * is deterministic, the workspace that it ran in, and `right` or `refused`.
 */
#include "backend.h"
#include "cases.h"
#include "legacy.h"

#include <stdio.h>

struct trial {
    uint64_t seed;
    struct problem problem;
    struct data data;
    bool only_deterministic;
    bool first_is_deterministic;
};

typedef bool trial_runner(struct trial *trial, cudnnHandle_t handle);

static void run_trials(trial_runner *run, bool for_backend)
{
    cudnnHandle_t handle = start_cudnn();
    long first = option_number("seed", 0), count = option_number("count", 100);
    for (long number = first; number < first + count; number++) {
        struct trial trial = {(uint64_t)number << 32,
                              .only_deterministic = option_number("deterministic", 0)};
        trial.problem = problem_at_random(&trial.seed, for_backend);
        trial.data = data_create(&trial.problem, trial.seed, true);
        printf("%ld ", number);
        bool ran = run(&trial, handle);
        if (ran)
            data_check(&trial.problem, &trial.data);
        printf("%d %zu %s\n", trial.first_is_deterministic, trial.data.workspace_bytes,
               ran ? "right" : "refused");
        data_destroy(&trial.data);
    }
}

/* Early entries more often, as the ones that need a workspace are listed early. */
static int pick(struct trial *trial, int count)
{
    return random_between(&trial->seed, 0, random_between(&trial->seed, 0, count - 1));
}

/* Atomic additions to a 16-bit gradient round too often for the check. */
static bool may_run(const struct trial *trial, bool is_deterministic)
{
    bool is_rough = trial->problem.pass == FILTER && problem_element_bytes(&trial->problem) == 2;
    return is_deterministic || !(trial->only_deterministic || is_rough);
}

static void expect_same_size(const struct legacy *legacy,
                             const cudnnConvolutionFwdAlgoPerf_t *entry)
{
    size_t bytes = 0;
    MUST(cudnnSetConvolutionMathType, legacy->convolution, entry->mathType);
    client_must("the size query", legacy_size(legacy, entry->algo, &bytes));
    EXPECT_EQUAL(bytes, entry->memory);
}

/* Every list must tell the size that the size query does. */
static struct algorithms usable_algorithms(struct trial *trial, const struct legacy *legacy)
{
    struct algorithms usable = {0};
    enum listing chosen = random_between(&trial->seed, 0, LISTINGS - 1);
    for (enum listing listing = 0; listing < LISTINGS; listing++) {
        MUST(cudnnSetConvolutionMathType, legacy->convolution, trial->problem.math);
        struct algorithms list = legacy_list(legacy, listing, MOST_ALGORITHMS, &trial->data);
        if (listing == BY_HEURISTICS)
            trial->first_is_deterministic = list.at[0].determinism;
        for (int i = 0; i < list.count && list.at[i].status == CUDNN_STATUS_SUCCESS; i++) {
            expect_same_size(legacy, &list.at[i]);
            if (listing == chosen && may_run(trial, list.at[i].determinism))
                usable.at[usable.count++] = list.at[i];
        }
    }
    return usable;
}

/* One call in four gets less than it was told, and only such a call may be refused. */
static bool run_legacy_trial(struct trial *trial, cudnnHandle_t handle)
{
    struct legacy legacy = legacy_describe(&trial->problem, handle);
    struct algorithms usable = usable_algorithms(trial, &legacy);
    int status = CUDNN_STATUS_NOT_SUPPORTED;
    if (usable.count) {
        const cudnnConvolutionFwdAlgoPerf_t *entry = &usable.at[pick(trial, usable.count)];
        size_t eighths =
            random_between(&trial->seed, 0, 3) ? 8 : (size_t)random_between(&trial->seed, 0, 7);
        MUST(cudnnSetConvolutionMathType, legacy.convolution, entry->mathType);
        data_set_workspace(&trial->data, entry->memory * eighths / 8);
        status = legacy_run(&legacy, entry->algo, &trial->data);
        if (eighths == 8)
            client_must("a call with the workspace that it was told", status);
    }
    legacy_destroy(&legacy);
    return status == CUDNN_STATUS_SUCCESS;
}

static void *pick_config(struct trial *trial, const struct configs *configs)
{
    struct configs usable = {0};
    for (int i = 0; i < configs->count; i++) {
        unsigned notes = backend_engine(configs->at[i]).notes;
        if (i == 0)
            trial->first_is_deterministic = !(notes & NOTE(NONDETERMINISTIC));
        if (may_run(trial, !(notes & NOTE(NONDETERMINISTIC))))
            usable.at[usable.count++] = configs->at[i];
    }
    return usable.count ? usable.at[pick(trial, (int)usable.count)] : NULL;
}

/* From cuDNN 9.2 a configuration tells a size too, before its plan is made or after. */
static void *plan_and_compare_sizes(struct trial *trial, const struct backend *backend,
                                    void *config)
{
    int order = CUDA(cudnnGetVersion)() >= 90200 ? random_between(&trial->seed, 1, 3) : 0;
    int64_t told = order == 1 ? backend_integer(config, ATTR(ENGINECFG_WORKSPACE_SIZE)) : -1;
    void *plan = backend_plan(backend, config);
    if (order == 2)
        told = backend_integer(config, ATTR(ENGINECFG_WORKSPACE_SIZE));
    if (told >= 0)
        EXPECT_EQUAL(told, backend_workspace(plan));
    return plan;
}

static bool run_backend_trial(struct trial *trial, cudnnHandle_t handle)
{
    struct backend backend = {&trial->problem, .handle = handle};
    struct configs configs = backend_list(&backend, CUDNN_HEUR_MODE_INSTANT, MOST_CONFIGS);
    void *config = pick_config(trial, &configs);
    void *plan = config ? plan_and_compare_sizes(trial, &backend, config) : NULL;
    backend_destroy_all(&configs);
    if (!plan)
        return false;
    data_set_workspace(&trial->data, backend_workspace(plan));
    client_must("a plan with the workspace that it told",
                backend_execute(&backend, plan, &trial->data));
    backend_destroy(plan);
    return true;
}

void run_random_legacy(void)
{
    run_trials(run_legacy_trial, false);
}

void run_random_backend(void)
{
    run_trials(run_backend_trial, true);
}
