/* What a program may do to its backend descriptors, rightly or wrongly, beside the usual order. */
#include "backend.h"
#include "cases.h"
#include "legacy.h"

#include <stdio.h>
#include <stdlib.h>

static void execute_and_check(const struct backend *backend, void *plan, void *pack,
                              struct data *data)
{
    data_upload(backend->problem, data);
    data_set_workspace(data, backend_workspace(plan));
    MUST(cudnnBackendInitialize, pack);
    backend_fill_pack(pack, data);
    MUST(cudnnBackendExecute, backend->handle, plan, pack);
    data_check(backend->problem, data);
    printf("right with workspace=%zu\n", data->workspace_bytes);
}

static void *config_of(void *plan)
{
    void *config = backend_create(DESCRIPTOR(ENGINECFG));
    MUST(cudnnBackendGetAttribute, plan, ATTR(EXECUTION_PLAN_ENGINE_CONFIG),
         CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, NULL, &config);
    return config;
}

void run_lifetimes(void)
{
    struct problem problem = problem_from_options();
    struct backend backend = {&problem, .handle = start_cudnn()};
    struct data data = data_create(&problem, 1, true);
    void *pack = backend_create(DESCRIPTOR(VARIANT_PACK));

    /* The graph's handle and the configuration are gone before the plan is finalized. */
    void *config = backend_config(&backend, STAGED_ENGINE, NULL);
    MUST(cudnnDestroy, backend.handle);
    backend.handle = start_cudnn();
    if (CUDA(cudnnGetVersion)() >= 90200)
        backend_integer(config, ATTR(ENGINECFG_WORKSPACE_SIZE));
    void *plan = backend_prepare_plan(&backend, config);
    backend_destroy(config);
    execute_and_check(&backend, backend_finalize(plan), pack, &data);

    /* A plan from a configuration that was read back. */
    execute_and_check(&backend, backend_plan(&backend, config_of(plan)), pack, &data);

    /* The sliced plan's descriptor, used again for one that needs no slices. */
    config = backend_config(&backend, DIRECT_ENGINE, NULL);
    MUST(cudnnBackendInitialize, plan);
    backend_set(plan, ATTR(EXECUTION_PLAN_ENGINE_CONFIG), CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
                &config);
    execute_and_check(&backend, backend_finalize(plan), pack, &data);
    data_destroy(&data);
}

static int execute_with_uids(const struct backend *backend, void *plan, const struct data *data,
                             int count, int64_t first_uid)
{
    int64_t uids[MOST_CONFIGS] = {first_uid, 'w', 'y'};
    void *pointers[MOST_CONFIGS] = {data->device[X], data->device[W], data->device[Y]};
    for (int i = 3; i < count; i++)
        uids[i] = 1000 + i;
    void *pack = backend_create(DESCRIPTOR(VARIANT_PACK));
    backend_set(pack, ATTR(VARIANT_PACK_UNIQUE_IDS), CUDNN_TYPE_INT64, count, uids);
    backend_set(pack, ATTR(VARIANT_PACK_DATA_POINTERS), CUDNN_TYPE_VOID_PTR, count, pointers);
    backend_set(pack, ATTR(VARIANT_PACK_WORKSPACE), CUDNN_TYPE_VOID_PTR, 1, &data->workspace);
    return (int)CUDA(cudnnBackendExecute)(backend->handle, plan, backend_finalize(pack));
}

/* cuDNN 9's statuses come in categories of a thousand. */
static void print_category(const char *what, int status)
{
    static const char *const categories[] = {"SUCCESS",        "NOT_INITIALIZED",
                                             "BAD_PARAM",      "NOT_SUPPORTED",
                                             "INTERNAL_ERROR", "EXECUTION_FAILED"};
    size_t category = (size_t)status / 1000;
    EXPECT(category < COUNT(categories));
    printf("%s: %s\n", what, categories[category]);
}

void run_misuse(void)
{
    struct problem problem = problem_from_options();
    struct backend backend = {&problem, .handle = start_cudnn()};
    struct data data = data_create(&problem, 1, true);
    void *plan = backend_plan(&backend, backend_config(&backend, STAGED_ENGINE, NULL));
    data_set_workspace(&data, backend_workspace(plan));
    void *empty = backend_create(DESCRIPTOR(VARIANT_PACK));
    print_category("no pack", CUDA(cudnnBackendExecute)(backend.handle, plan, NULL));
    print_category("unfinalized pack", CUDA(cudnnBackendExecute)(backend.handle, plan, empty));
    print_category("missing tensor", execute_with_uids(&backend, plan, &data, 3, 'q'));
    print_category("no handle",
                   backend_execute(&(struct backend){.problem = &problem}, plan, &data));
    struct data skewed = data;
    skewed.device[X] = (char *)data.device[X] - 4;
    print_category("misaligned", backend_execute(&backend, plan, &skewed));

    print_category("huge pack", execute_with_uids(&backend, plan, &data, MOST_CONFIGS, 'x'));
    print_category("json",
                   CUDA(cudnnBackendGetAttribute)(plan, ATTR(EXECUTION_PLAN_JSON_REPRESENTATION),
                                                  CUDNN_TYPE_CHAR, 0, &(int64_t){0}, NULL));
    int (*populate)(void *, void *, void *, void *) = client_find("cudnnBackendPopulateCudaGraph");
    print_category("populate", populate(backend.handle, plan, empty, NULL));
    data_destroy(&data);
}

/* The simulator stops supporting small batches after the configuration has told its size. */
void run_promise(void)
{
    struct problem problem = problem_from_options();
    struct backend backend = {&problem, .handle = start_cudnn()};
    void *config = backend_config(&backend, STAGED_ENGINE, NULL);
    printf("told %ld\n", (long)backend_integer(config, ATTR(ENGINECFG_WORKSPACE_SIZE)));
    setenv("GPUSIM_DNN_LEAST_BATCH", option("least", "1"), 1);
    printf("plan needs %zu\n", backend_workspace(backend_plan(&backend, config)));
}

/* The plan is made while the simulator supports no small batch, and its configuration read after.
 */
void run_read_back(void)
{
    struct problem problem = problem_from_options();
    struct backend backend = {&problem, .handle = start_cudnn()};
    setenv("GPUSIM_DNN_LEAST_BATCH", "13", 1);
    void *plan = backend_plan(&backend, backend_config(&backend, STAGED_ENGINE, NULL));
    unsetenv("GPUSIM_DNN_LEAST_BATCH");
    printf("plan needs %zu\n", backend_workspace(plan));
    printf("told %ld\n", (long)backend_integer(config_of(plan), ATTR(ENGINECFG_WORKSPACE_SIZE)));
}

void run_mismatch(void)
{
    struct problem problem = problem_from_options();
    problem.tensors[Y].dims[0]++;
    backend_graph(&(struct backend){&problem, .handle = start_cudnn()});
}

/* The whole list, with the algorithms that a framework would skip in brackets. */
void run_usable(void)
{
    struct problem problem = problem_from_options();
    struct legacy legacy = legacy_describe(&problem, start_cudnn());
    struct algorithms list =
        legacy_list(&legacy, BY_HEURISTICS, MOST_ALGORITHMS, &(struct data){0});
    printf("listed");
    for (int i = 0; i < list.count; i++)
        printf(list.at[i].status == CUDNN_STATUS_SUCCESS ? " %d" : " (%d)", list.at[i].algo);
    puts("");
}

static void print_error_text(const char *when)
{
    char text[256] = "unwritten";
    CUDA(cudnnGetLastErrorString)(text, sizeof text);
    printf("%s: %s\n", when, text);
}

static void plan_on_both_apis(const struct backend *backend)
{
    struct configs configs = backend_list(backend, CUDNN_HEUR_MODE_INSTANT, MOST_CONFIGS);
    for (int i = 0; i < configs.count; i++)
        backend_destroy(backend_plan(backend, configs.at[i]));
    backend_destroy_all(&configs);
    struct legacy legacy = legacy_describe(backend->problem, backend->handle);
    legacy_list(&legacy, BY_HEURISTICS, 1, &(struct data){0});
    client_must("the size query", legacy_size(&legacy, 1, &(size_t){0}));
    legacy_destroy(&legacy);
}

void run_error_text(void)
{
    struct problem problem = problem_from_options();
    struct backend backend = {&problem, .handle = start_cudnn()};
    plan_on_both_apis(&backend);
    print_error_text("after successes");

    EXPECT(CUDA(cudnnSetStream)(NULL, NULL));
    plan_on_both_apis(&backend);
    print_error_text("after a failure and successes");
    print_error_text("read again");

    EXPECT(CUDA(cudnnSetStream)(NULL, NULL));
    plan_on_both_apis(&backend);
    EXPECT(CUDA(cudnnBackendFinalize)(NULL));
    print_error_text("after a newer failure");
    print_error_text("read again");

    EXPECT(CUDA(cudnnSetStream)(NULL, NULL));
    plan_on_both_apis(&backend);
    CUDA(cudnnGetLastErrorString)(NULL, 0);
    print_error_text("after a read into nothing");

    struct legacy legacy = legacy_describe(&problem, backend.handle);
    struct data data = data_create(&problem, 1, false);
    EXPECT(legacy_run(&legacy, CUDNN_CONVOLUTION_FWD_ALGO_DIRECT, &data));
    print_error_text("after a failed convolution");
}
