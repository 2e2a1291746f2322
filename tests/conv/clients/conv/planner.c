/*
 * NVIDIA's planner, given a device's properties in place of a card. For each configuration that it
 * lists this prints the engine, its notes, its knobs and the workspace of its plan.
 */
#include "backend.h"
#include "cases.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>

static void *read_device(const char *path)
{
    char json[4096] = "";
    FILE *file = fopen(path, "r");
    if (!file)
        err(2, "%s", path);
    size_t length = fread(json, 1, sizeof json - 1, file);
    fclose(file);
    void *device = backend_create(DESCRIPTOR(DEVICEPROP));
    backend_set(device, ATTR(DEVICEPROP_JSON_REPRESENTATION), CUDNN_TYPE_CHAR, (int64_t)length + 1,
                json);
    return backend_finalize(device);
}

static void print_knobs(const struct configs *knobs)
{
    printf(" knobs=");
    for (int i = 0; i < knobs->count; i++) {
        int type = 0;
        MUST(cudnnBackendGetAttribute, knobs->at[i], ATTR(KNOB_CHOICE_KNOB_TYPE),
             CUDNN_TYPE_KNOB_TYPE, 1, NULL, &type);
        printf("%d:%" PRId64 ",", type,
               backend_integer(knobs->at[i], ATTR(KNOB_CHOICE_KNOB_VALUE)));
    }
}

static size_t planned_size(const struct backend *backend, void *config)
{
    int64_t told = backend_integer(config, ATTR(ENGINECFG_WORKSPACE_SIZE));
    void *plan = backend_plan(backend, config);
    EXPECT_EQUAL(backend_workspace(plan), told);
    backend_destroy(plan);
    return (size_t)told;
}

/* The same engine and knobs, built by hand for another batch and beta. */
static size_t size_by_hand(struct backend backend, void *config, int64_t batch, double beta)
{
    struct problem problem = *backend.problem;
    problem.tensors[X].dims[0] = batch;
    problem.beta = beta;
    problem_lay_out(&problem);
    backend.problem = &problem;
    struct configs knobs = backend_knobs(config);
    void *rebuilt = backend_config(&backend, backend_engine(config).index, &knobs);
    size_t bytes = planned_size(&backend, rebuilt);
    backend_destroy(rebuilt);
    backend_destroy_all(&knobs);
    return bytes;
}

static size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

static size_t size_of_slices(const struct backend *backend, void *config, int64_t samples)
{
    const struct problem *problem = backend->problem;
    int64_t remainder = problem->tensors[X].dims[0] % samples;
    double later_beta = problem->pass == FILTER ? 1 : problem->beta;
    size_t bytes = larger(size_by_hand(*backend, config, samples, problem->beta),
                          size_by_hand(*backend, config, samples, later_beta));
    return remainder ? larger(bytes, size_by_hand(*backend, config, remainder, later_beta)) : bytes;
}

static void *create_kernel_cache(const struct backend *backend)
{
    void *graph = backend_graph(backend), *cache = backend_create(DESCRIPTOR(KERNEL_CACHE));
    backend_set(cache, ATTR(KERNEL_CACHE_OPERATION_GRAPH), CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
                &graph);
    return backend_finalize(cache);
}

static struct configs choose_configs(const struct backend *backend)
{
    long index = option_number("engine", -1);
    if (index >= 0)
        return (struct configs){1, {backend_config(backend, index, NULL)}};
    return backend_list(backend, option_choice("mode", "instant|b|fallback"),
                        option_number("ask", MOST_CONFIGS));
}

/* With `slice=N` the size is what slices of N samples need. */
void run_planner(void)
{
    struct problem problem = problem_from_options();
    struct backend backend = {&problem, .device = read_device(option("device", ""))};
    if (option_number("cached", 0))
        backend.kernel_cache = create_kernel_cache(&backend);
    struct configs configs = choose_configs(&backend);
    long samples = option_number("slice", 0);
    for (int i = 0; i < configs.count; i++) {
        struct engine engine = backend_engine(configs.at[i]);
        struct configs knobs = backend_knobs(configs.at[i]);
        printf("engine=%" PRId64 " notes=%u", engine.index, engine.notes);
        print_knobs(&knobs);
        printf(" %zu\n", samples ? size_of_slices(&backend, configs.at[i], samples)
                                 : planned_size(&backend, configs.at[i]));
        backend_destroy_all(&knobs);
    }
    backend_destroy_all(&configs);
    backend_destroy(backend.device);
}
