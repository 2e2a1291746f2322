#include "facts.h"

#include "../../conv/clients/conv/legacy.h"

#include <stdio.h>

static const struct {
    char *option;
    int algorithms;
} passes[] = {
    {"pass=forward", CUDNN_CONVOLUTION_FWD_ALGO_COUNT},
    {"pass=data", CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT},
    {"pass=filter", CUDNN_CONVOLUTION_BWD_FILTER_ALGO_COUNT},
};

static struct problem problem_of(char *pass, char *x, char *type, char *layout)
{
    options_use((char *[]){pass, x, type, layout, NULL});
    return problem_from_options();
}

static void show_sizes(cudnnHandle_t handle, size_t pass, char *x, char *type, char *layout)
{
    struct problem problem = problem_of(passes[pass].option, x, type, layout);
    struct legacy legacy = legacy_describe(&problem, handle);
    printf("%s %s %s %s:", passes[pass].option, x, type, layout);
    for (int algorithm = 0; algorithm < passes[pass].algorithms; algorithm++) {
        size_t bytes = 0;
        int status = legacy_size(&legacy, algorithm, &bytes);
        printf(status ? " (%zu)" : " %zu", status ? (size_t)status : bytes);
    }
    puts("");
    legacy_destroy(&legacy);
}

void ask_conv_algorithms(char **arguments)
{
    (void)arguments;
    char *const types[] = {"type=float", "type=half", "type=double"};
    cudnnHandle_t handle = start_cudnn();
    puts("The workspace of each algorithm from 0 up, or (its status):");
    for (size_t pass = 0; pass < COUNT(passes); pass++) {
        show_sizes(handle, pass, "x=8x64x56x56", types[0], "layout=nchw");
        for (size_t type = 0; type < COUNT(types); type++) {
            show_sizes(handle, pass, "x=64x64x56x56", types[type], "layout=nchw");
            show_sizes(handle, pass, "x=64x64x56x56", types[type], "layout=nhwc");
        }
    }
}

/* The workspace is really whole, so a library that ignores the stated size overruns nothing. */
static void show_short(const struct legacy *legacy, struct data *data, size_t pass, int algorithm)
{
    size_t bytes = 0;
    if (legacy_size(legacy, algorithm, &bytes) != 0 || !bytes || bytes > 64 * MIB)
        return;
    data_set_workspace(data, bytes);
    int whole = legacy_run(legacy, algorithm, data);
    data->workspace_bytes = bytes / 2;
    printf("%s algorithm %d: status %d with %zu bytes, and %d with half\n", passes[pass].option,
           algorithm, whole, bytes, legacy_run(legacy, algorithm, data));
}

void ask_conv_short_workspace(char **arguments)
{
    (void)arguments;
    cudnnHandle_t handle = start_cudnn();
    for (size_t pass = 0; pass < COUNT(passes); pass++) {
        struct problem problem =
            problem_of(passes[pass].option, "x=4x8x12x12", "type=float", "layout=nchw");
        struct legacy legacy = legacy_describe(&problem, handle);
        struct data data = data_create(&problem, 1, true);
        for (int algorithm = 0; algorithm < passes[pass].algorithms; algorithm++)
            show_short(&legacy, &data, pass, algorithm);
        data_destroy(&data);
        legacy_destroy(&legacy);
    }
}

void ask_conv_refusals(char **arguments)
{
    (void)arguments;
    client_start(0);
    for (size_t left = 0; left <= 256 * MIB; left = left ? 4 * left : 4 * MIB) {
        cudnnHandle_t handle;
        struct ballast ballast = card_leave_only(left);
        size_t available = card_free();
        int status = (int)CUDA(cudnnCreate)(&handle);
        printf("%zu free: cudnnCreate %d\n", available, status);
        if (!status)
            MUST(cudnnDestroy, handle);
        card_give_back(&ballast);
    }
}
