/* Programs that keep the sizes that they are told, or use one for several plans. */
#include "backend.h"
#include "cases.h"
#include "legacy.h"

#include <stdio.h>
#include <stdlib.h>

struct sizes {
    size_t legacy, backend;
};

static struct sizes ask_sizes(const struct backend *backend, const struct legacy *legacy)
{
    struct sizes sizes = {0};
    client_must("the size query", legacy_size(legacy, 1, &sizes.legacy));
    void *plan = backend_plan(backend, backend_config(backend, STAGED_ENGINE, NULL));
    sizes.backend = backend_workspace(plan);
    if (!option_number("keeps_plans", 0))
        backend_destroy(plan);
    return sizes;
}

static void print_sizes(const struct backend *backend, const struct legacy *legacy)
{
    struct sizes sizes = ask_sizes(backend, legacy);
    printf("legacy=%zu backend=%zu\n", sizes.legacy, sizes.backend);
}

/* What both APIs tell for each batch up to the problem's, when asked in either order. */
void run_batches(void)
{
    struct problem problem = problem_from_options();
    struct backend backend = {&problem, .handle = start_cudnn()};
    int64_t largest = problem.tensors[X].dims[0];
    struct sizes *told = client_host((size_t)largest + 1, sizeof *told);
    for (int64_t i = 1; i <= largest; i++) {
        int64_t batch = option_choice("order", "rising|falling") ? largest + 1 - i : i;
        problem.tensors[X].dims[0] = problem.tensors[Y].dims[0] = batch;
        struct legacy legacy = legacy_describe(&problem, backend.handle);
        told[batch] = ask_sizes(&backend, &legacy);
        legacy_destroy(&legacy);
    }
    for (int64_t batch = 1; batch <= largest; batch++)
        printf("legacy=%zu backend=%zu\n", told[batch].legacy, told[batch].backend);
    free(told);
}

/* What both APIs tell before, while and after `held` bytes are taken. */
void run_pressure(void)
{
    struct problem problem = problem_from_options();
    struct backend backend = {&problem, .handle = start_cudnn()};
    struct legacy legacy = legacy_describe(&problem, backend.handle);
    CUdeviceptr held[50]; /* one block would look like a pool */
    print_sizes(&backend, &legacy);
    for (size_t i = 0; i < COUNT(held); i++)
        MUST(cuMemAlloc, &held[i], (size_t)option_number("held", 1) / COUNT(held));
    print_sizes(&backend, &legacy);
    for (size_t i = 0; i < COUNT(held); i++)
        MUST(cuMemFree, held[i]);
    print_sizes(&backend, &legacy);
}

/* Two plans are made, and both run in the size of the first. The second has `batch` and `device`.
 */
void run_unasked(void)
{
    struct problem problems[2] = {problem_from_options(), problem_from_options()};
    problems[1].tensors[X].dims[0] = problems[1].tensors[Y].dims[0] =
        option_number("batch", problems[0].tensors[X].dims[0]);
    int devices[2] = {0, (int)option_number("device", 0)};
    struct backend backends[2] = {{&problems[0], .handle = start_cudnn()}};
    backends[1] = (struct backend){&problems[1], .handle = backends[0].handle};
    struct data data = data_create(&problems[0], 1, false);
    void *plans[2];
    for (int i = 0; i < 2; i++) {
        client_start(devices[i]);
        if (devices[i])
            MUST(cudnnCreate, &backends[i].handle);
        plans[i] = backend_plan(&backends[i], backend_config(&backends[i], STAGED_ENGINE, NULL));
    }
    client_start(0);
    size_t told = backend_workspace(plans[0]);
    data_set_workspace(&data, told);
    for (int i = 0; i < 2; i++) {
        client_start(devices[i]);
        if (devices[i]) {
            data = data_create(&problems[i], 1, false);
            data_set_workspace(&data, told);
        }
        client_must("the convolution", backend_execute(&backends[i], plans[i], &data));
        MUST(cuCtxSynchronize);
    }
    puts("both ran");
}
