/* Each call that is made inside one of the program's own fails in turn. */
#include "backend.h"
#include "cases.h"

#include <stdio.h>

/* The first call is the library's own finalization. It prints each plan's size. */
void run_plan_faults(void)
{
    struct problem problem = problem_from_options();
    struct backend backend = {&problem, .handle = start_cudnn()};
    struct data data = data_create(&problem, 1, true);
    void *config = backend_config(&backend, option_number("engine", 0), NULL);
    backend_destroy(backend_plan(&backend, config));
    if (option_number("promised", 0))
        backend_integer(config, ATTR(ENGINECFG_WORKSPACE_SIZE));
    for (long call = 2, last = option_number("count", 0); call <= last; call++) {
        void *plan = backend_prepare_plan(&backend, config);
        backend_arm(call);
        backend_finalize(plan);
        backend_arm(0);
        data_upload(&problem, &data);
        data_set_workspace(&data, backend_workspace(plan));
        client_must("the convolution", backend_execute(&backend, plan, &data));
        data_check(&problem, &data);
        printf("workspace=%zu\n", data.workspace_bytes);
        backend_destroy(plan);
    }
    backend_destroy(config);
    data_destroy(&data);
}

/* It prints each list's engines. */
void run_list_faults(void)
{
    struct problem problem = problem_from_options();
    struct backend backend = {&problem, .handle = start_cudnn()};
    for (backend.fault = option_number("count", 0); backend.fault > 0; backend.fault--) {
        struct configs configs = backend_list(&backend, CUDNN_HEUR_MODE_INSTANT, MOST_CONFIGS);
        for (int i = 0; i < configs.count; i++)
            printf("%d%c", (int)backend_engine(configs.at[i]).index,
                   i + 1 < configs.count ? ' ' : '\n');
        backend_destroy_all(&configs);
    }
}
