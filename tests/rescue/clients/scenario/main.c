/* Whole jobs that die of memory, modelled on public reports. `make demo` runs them. */
#include "pool.h"
#include "work.h"

#include <err.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static cudnnHandle_t create_cudnn(void)
{
    cudnnHandle_t handle;
    MUST(cudnnCreate, &handle);
    return handle;
}

/* A kernel's code and stack come from outside the pool, at its first launch. */
static void launch_kernel(void)
{
    static const char ptx[] = ".version 6.0\n.target sm_50\n.address_size 64\n"
                              ".visible .entry step() { ret; }\n";
    CUmodule module;
    CUfunction function;
    MUST(cuModuleLoadData, &module, ptx);
    MUST(cuModuleGetFunction, &function, module, "step");
    MUST(cuLaunchKernel, function, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
    MUST(cuCtxSynchronize);
}

/* magenta/ddsp 29. */
static void greedy_pool(char **arguments)
{
    client_start(0);
    pool_open(arguments[0]);
    cudnnHandle_t handle = create_cudnn();
    launch_kernel();
    run_convolution(pool_allocate, handle, 64, 8);
}

/* TensorSpeech/TensorFlowTTS 711. */
static void starved_plan(char **arguments)
{
    client_start(0);
    pool_open(arguments[0]);
    create_cudnn();
    run_fft(pool_allocate, 2048, 480);
}

/* Takes the pool, and then runs a command, if there is one, which can look at the card. */
static void only_pool(char **arguments)
{
    client_start(0);
    pool_open(arguments[0]);
    fflush(stdout);
    EXPECT(!arguments[1] || system(arguments[1]) == 0);
}

static void neighbour(char **arguments)
{
    (void)arguments;
    client_start(0);
    run_fft(client_allocate, 2048, 480);
}

/* A cache that grows until it is refused, and then a second job on the same card. */
static void hog(char **arguments)
{
    (void)arguments;
    client_start(0);
    size_t held = 0;
    for (CUdeviceptr block; CUDA(cuMemAlloc)(&block, 16 * MIB) == CUDA_SUCCESS;)
        held += 16;
    printf("the first job holds %zu MiB\n", held);

    pid_t child;
    int status = 0;
    if (posix_spawn(&child, "/proc/self/exe", NULL, NULL,
                    (char *[]){"neighbour", "neighbour", NULL}, environ) != 0 ||
        waitpid(child, &status, 0) != child)
        err(2, "cannot run the second job");
    if (status != 0)
        _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 2);
}

static void large_fft(char **arguments)
{
    (void)arguments;
    client_start(0);
    run_fft(client_allocate, 2048, 10001);
}

static void large_convolution(char **arguments)
{
    (void)arguments;
    client_start(0);
    run_convolution(client_allocate, create_cudnn(), 256, 203);
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct client_case cases[] = {
        {"greedy-pool", greedy_pool},
        {"starved-plan", starved_plan},
        {"pool", only_pool},
        {"hog", hog},
        {"neighbour", neighbour},
        {"large-fft", large_fft},
        {"large-convolution", large_convolution},
    };
    return client_main(argv, cases, COUNT(cases));
}
