/* The same work many times over: for leaks, races and cost. */
#include "backend.h"
#include "cases.h"
#include "legacy.h"

#include <malloc.h>
#include <pthread.h>
#include <stdio.h>

#define THREADS 4
#define ROUNDS_BETWEEN_WAITS 256

static size_t heap_in_use(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static void plan_and_execute(const struct backend *backend, void *config, const struct data *data)
{
    void *plan = backend_plan(backend, config);
    backend_destroy(config);
    EXPECT(backend_workspace(plan) <= data->workspace_bytes);
    client_must("the convolution", backend_execute(backend, plan, data));
    backend_destroy(plan);
}

static void *first_config(const struct backend *backend)
{
    return backend_list(backend, CUDNN_HEUR_MODE_INSTANT, 1).at[0];
}

/* Most rounds are of one sample, and one in `every` of the whole batch, by way of the heuristics.
 */
void run_rounds(void)
{
    struct problem large = problem_from_options(), small = large;
    small.tensors[X].dims[0] = 1;
    problem_lay_out(&small);
    struct backend whole = {&large, .handle = start_cudnn()},
                   single = {&small, .handle = whole.handle};
    struct data data = data_create(&large, 1, false);
    data_set_workspace(&data, (size_t)option_number("given", 0));
    long count = option_number("count", 1), every = option_number("every", 1),
         engine = option_number("engine", 0);
    size_t at_first = 0;
    for (long round = 0; round < count; round++) {
        if (round % every == 0)
            plan_and_execute(&whole, first_config(&whole), &data);
        else
            plan_and_execute(&single, backend_config(&single, engine, NULL), &data);
        if (round % ROUNDS_BETWEEN_WAITS == 0 || round == count - 1)
            MUST(cuCtxSynchronize);
        if (round == 16L * ROUNDS_BETWEEN_WAITS)
            at_first = heap_in_use();
    }
    printf("heap_growth=%ld\n", (long)(heap_in_use() - at_first));
}

static size_t told_for(const struct problem *problem, cudnnHandle_t handle)
{
    struct backend backend = {problem, .handle = handle};
    struct legacy legacy = legacy_describe(problem, handle);
    size_t size = 0;
    client_must("the size query", legacy_size(&legacy, 1, &size));
    legacy_destroy(&legacy);
    void *config = backend_config(&backend, STAGED_ENGINE, NULL);
    size += (size_t)backend_integer(config, ATTR(ENGINECFG_WORKSPACE_SIZE));
    backend_destroy(config);
    return size;
}

/* Every round has a shape of its own, as where no two inputs are of one length. */
void run_shapes(void)
{
    struct problem first = problem_from_options(), problem = first;
    cudnnHandle_t handle = start_cudnn();
    size_t told = told_for(&first, handle), halfway = 0;
    for (long round = 0, count = option_number("count", 1); round < count; round++) {
        problem.gap += 4;
        problem_lay_out(&problem);
        told_for(&problem, handle);
        if (round == count / 2)
            halfway = heap_in_use();
    }
    EXPECT_EQUAL(told_for(&first, handle), told);
    printf("heap_growth=%ld\n", (long)(heap_in_use() - halfway));
}

struct shared {
    const struct problem *problem;
    void *plan;
    long count;
};

/* Each thread runs plans of its own, and one that they all share. */
static void *work(void *argument)
{
    const struct shared *shared = argument;
    struct backend backend = {shared->problem, .handle = start_cudnn()};
    for (long round = 0; round < shared->count; round++) {
        struct data data =
            data_create(shared->problem, (uintptr_t)backend.handle + (uint64_t)round, true);
        data_set_workspace(&data, backend_workspace(shared->plan));
        if (round % 2)
            client_must("the convolution", backend_execute(&backend, shared->plan, &data));
        else
            plan_and_execute(&backend, first_config(&backend), &data);
        data_check(shared->problem, &data);
        data_destroy(&data);
    }
    MUST(cudnnDestroy, backend.handle);
    return NULL;
}

void run_threads(void)
{
    struct problem problem = problem_from_options();
    struct backend backend = {&problem, .handle = start_cudnn()};
    struct shared shared = {&problem, backend_plan(&backend, first_config(&backend)),
                            option_number("count", 1)};
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        EXPECT_EQUAL(pthread_create(&threads[i], NULL, work, &shared), 0);
    for (int i = 0; i < THREADS; i++)
        EXPECT_EQUAL(pthread_join(threads[i], NULL), 0);
    puts("right");
}

static void repeat_legacy(const struct problem *problem, cudnnHandle_t handle,
                          const struct data *data, long count)
{
    struct legacy legacy = legacy_describe(problem, handle);
    while (count-- > 0)
        client_must("the convolution", legacy_run(&legacy, 1, data));
}

static void repeat_backend(const struct problem *problem, cudnnHandle_t handle,
                           const struct data *data, long count)
{
    struct backend backend = {problem, .handle = handle};
    void *plan = backend_plan(&backend, first_config(&backend));
    void *pack = backend_create(DESCRIPTOR(VARIANT_PACK));
    backend_fill_pack(pack, data);
    while (count-- > 0)
        MUST(cudnnBackendExecute, handle, plan, pack);
}

/* Nothing but the convolution call, in a process that has also planned a much larger batch. */
void run_repeats(void)
{
    struct problem problem = problem_from_options(), large = problem;
    large.tensors[X].dims[0] *= 1000;
    problem_lay_out(&large);
    struct backend backend = {&large, .handle = start_cudnn()};
    backend_plan(&backend, first_config(&backend));
    struct legacy legacy = legacy_describe(&large, backend.handle);
    client_must("the size query", legacy_size(&legacy, 1, &(size_t){0}));

    struct data data = data_create(&problem, 1, false);
    data_set_workspace(&data, (size_t)option_number("given", 0));
    (option_choice("api", "legacy|backend") ? repeat_backend : repeat_legacy)(
        &problem, backend.handle, &data, option_number("count", 1));
}
