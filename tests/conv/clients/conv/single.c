/*
 * One convolution, as a simple program runs it: it takes the first choice, or the entry or
 * method that it was given, allocates what it is told, and has no second idea.
 */
#include "backend.h"
#include "cases.h"
#include "legacy.h"

#include <stdio.h>

static struct data create_data(const struct problem *problem)
{
    return data_create(problem, 1, option_number("check", 1));
}

static void finish(const struct problem *problem, struct data *data)
{
    data_check(problem, data);
    puts(data->host[X] ? "right" : "ran");
    data_destroy(data);
}

static int list_algorithms(const struct legacy *legacy, enum listing listing, struct data *data,
                           size_t *told)
{
    struct algorithms list =
        legacy_list(legacy, listing, (int)option_number("ask", MOST_ALGORITHMS), data);
    printf("listed");
    for (int i = 0; i < list.count && list.at[i].status == CUDNN_STATUS_SUCCESS; i++)
        printf(" %d%s", list.at[i].algo, list.at[i].determinism ? "" : "*");
    puts("");
    long place = option_number("take", 0);
    client_must("the first algorithm", (int)list.at[place].status);
    if (!option_number("keeps_math", 0))
        MUST(cudnnSetConvolutionMathType, legacy->convolution, list.at[place].mathType);
    *told = list.at[place].memory;
    return list.at[place].algo;
}

static int choose_algorithm(const struct legacy *legacy, struct data *data, size_t *told)
{
    int algorithm = (int)option_number("algorithm", -1);
    enum listing listing = option_choice("by", "v7|find|findex|preference");
    if (algorithm < 0 && listing < LISTINGS)
        return list_algorithms(legacy, listing, data, told);
    if (algorithm < 0)
        algorithm = legacy_choose(legacy, (size_t)option_number("within", -1));
    if (!option("given", NULL))
        client_must("the size query", legacy_size(legacy, algorithm, told));
    return algorithm;
}

void run_legacy(void)
{
    struct problem problem = problem_from_options();
    struct legacy legacy = legacy_describe(&problem, start_cudnn());
    if (option_choice("activation", "relu|identity"))
        MUST(cudnnSetActivationDescriptor, legacy.activation, CUDNN_ACTIVATION_IDENTITY,
             CUDNN_PROPAGATE_NAN, 0);
    struct data data = create_data(&problem);
    size_t told = 0;
    int algorithm = choose_algorithm(&legacy, &data, &told);
    printf("algorithm %d\ntold %zu\n", algorithm, told);
    data_set_workspace(&data, (size_t)option_number("given", (long)told));
    client_must("the convolution", legacy_run(&legacy, algorithm, &data));
    finish(&problem, &data);
    legacy_destroy(&legacy);
}

static struct configs choose_configs(const struct backend *backend)
{
    long index = option_number("engine", -1);
    if (index >= 0)
        return (struct configs){1, {backend_config(backend, index, NULL)}};
    struct configs configs =
        backend_list(backend, CUDNN_HEUR_MODE_INSTANT, option_number("ask", MOST_CONFIGS));
    printf("listed");
    for (int i = 0; i < configs.count; i++) {
        struct engine engine = backend_engine(configs.at[i]);
        printf(" %d%s", (int)engine.index, engine.notes & NOTE(NONDETERMINISTIC) ? "*" : "");
    }
    puts("");
    return configs;
}

static void execute_by_capture(const struct backend *backend, void *plan, const struct data *data)
{
    cudaStream_t stream;
    CUgraph graph;
    CUgraphExec executable;
    MUST(cudnnGetStream, backend->handle, &stream);
    MUST(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    client_must("the convolution", backend_execute(backend, plan, data));
    MUST(cuStreamEndCapture, stream, &graph);
    MUST(cuGraphInstantiateWithFlags, &executable, graph, 0);
    MUST(cuGraphLaunch, executable, stream);
}

void run_backend(void)
{
    struct problem problem = problem_from_options();
    struct backend backend = {&problem, start_cudnn(), .is_dynamic = option_number("dynamic", 0),
                              .sets_operations_singly = option_number("singly", 0)};
    struct data data = create_data(&problem);
    struct configs configs = choose_configs(&backend);
    void *config = configs.at[option_number("take", 0)], *plan = backend_plan(&backend, config);
    printf("engine %d\ntold %zu\n", (int)backend_engine(config).index, backend_workspace(plan));
    backend_destroy_all(&configs);

    data_set_workspace(&data, backend_workspace(plan));
    if (option_number("capture", 0))
        execute_by_capture(&backend, plan, &data);
    else
        client_must("the convolution", backend_execute(&backend, plan, &data));
    backend_destroy(plan);
    finish(&problem, &data);
}
