/*
 * Usage: faults CASE [ARGUMENT]...
 *
 * Jobs that go wrong in one way each. Their tests read the log, or ask `gpushim explain` for the
 * cause. These have nothing to do with the fault sweep in tests/faults.
 */
#include "client.h"

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>
#include <cufft.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TOO_MUCH ((size_t)1 << 40)

static CUresult take(size_t bytes)
{
    CUdeviceptr pointer;
    return CUDA(cuMemAlloc)(&pointer, bytes);
}

static cufftResult plan(int length)
{
    cufftHandle handle;
    return CUDA(cufftPlan1d)(&handle, length, CUFFT_C2C, 1);
}

/* LENGTH. The driver is left for cuFFT to start. */
static void plan_first(char **arguments)
{
    client_must("cufftPlan1d", (int)plan((int)strtol(arguments[0], NULL, 10)));
}

/* HELD LENGTH */
static void hold_and_plan(char **arguments)
{
    client_start(0);
    client_allocate(client_size(arguments[0]));
    plan_first(arguments + 1);
}

/* HELD. tensorflow/tensorflow 104854. */
static void refused_then_plan(char **arguments)
{
    client_start(0);
    client_allocate(client_size(arguments[0]));
    take(6 * MIB);
    client_must("cufftPlan1d", (int)plan(4));
}

static int try_library(const char *what, int length)
{
    cudnnHandle_t handle;
    return strcmp(what, "plan") == 0 ? (int)plan(length) : (int)CUDA(cudnnCreate)(&handle);
}

/* HELD plan|handle SECOND_LENGTH: the program frees memory itself, and tries again. */
static void free_and_retry(char **arguments)
{
    client_start(0);
    void *held = client_allocate(client_size(arguments[0]));
    try_library(arguments[1], 1024);
    MUST(cuMemFree, (uintptr_t)held);
    EXPECT_EQUAL(try_library(arguments[1], (int)client_size(arguments[2])), 0);
}

/* HELD */
static void hold_and_create_blas(char **arguments)
{
    cublasHandle_t handle;
    client_start(0);
    client_allocate(client_size(arguments[0]));
    MUST(cublasCreate_v2, &handle);
}

/* SIZE... Each is pinned, and then a little device memory is taken. */
static void pin(char **arguments)
{
    client_start(0);
    for (void *host; *arguments; arguments++)
        printf("pin status=%s\n",
               DRIVER_STATUS(CUDA(cuMemHostAlloc)(&host, client_size(*arguments), 0)));
    client_allocate(MIB);
}

/* Frees memory that queued work still needs, and carries on as if nothing had happened. */
static void fault_and_echo(void)
{
    CUdeviceptr pointer;
    MUST(cuMemAllocAsync, &pointer, MIB, NULL);
    MUST(cuMemsetD8Async, pointer, 0, 1, NULL);
    MUST(cuMemFree, pointer);
    EXPECT_EQUAL(CUDA(cuCtxSynchronize)(), CUDA_ERROR_ILLEGAL_ADDRESS);
    EXPECT_EQUAL(take(MIB), CUDA_ERROR_ILLEGAL_ADDRESS);
    EXPECT(plan(1024) != CUFFT_SUCCESS);
}

/* TIMES, with a reset after each. */
static void poison(char **arguments)
{
    for (size_t left = client_size(arguments[0]); left > 0; left--) {
        client_start(0);
        client_allocate(MIB);
        fault_and_echo();
        MUST(cuDevicePrimaryCtxReset, 0);
    }
}

static void use_runtime(char **arguments)
{
    (void)arguments;
    void *pointer;
    char on_host[16];
    MUST(cudaMalloc, &pointer, MIB);
    MUST(cudaMemcpy, on_host, pointer, sizeof on_host, cudaMemcpyDefault);
}

/* As Kaldi does, it takes the first device that will have it. */
static void try_each_device(char **arguments)
{
    (void)arguments;
    CUcontext context;
    MUST(cuInit, 0);
    EXPECT(CUDA(cuDevicePrimaryCtxRetain)(&context, 0) != CUDA_SUCCESS);
    client_start(1);
    client_allocate(MIB);
}

/* Dies where an old library would stall: after cuInit, or with "used", after cudnnCreate. */
static void die_early(char **arguments)
{
    cudnnHandle_t handle;
    if (arguments[0] && strcmp(arguments[0], "used") == 0) {
        MUST(cudnnCreate, &handle);
    } else {
        EXPECT(CUDA(cudnnGetVersion)() > 0);
        MUST(cuInit, 0);
    }
    raise(SIGKILL);
}

static void fail_and_abort(char **arguments)
{
    (void)arguments;
    client_start(0);
    take(TOO_MUCH);
    abort();
}

/* TURNS of failing and settling for less, and with "fatal", one more failure and a SIGKILL. */
static void back_off(char **arguments)
{
    client_start(0);
    for (size_t left = client_size(arguments[0]); left > 0; left--) {
        EXPECT_EQUAL(take(TOO_MUCH), CUDA_ERROR_OUT_OF_MEMORY);
        MUST(cuMemFree, (uintptr_t)client_allocate(256));
    }
    if (arguments[1] && take(TOO_MUCH) != CUDA_SUCCESS)
        raise(SIGKILL);
}

/* COUNT failures, of sizes that all differ. */
static void fail_many(char **arguments)
{
    client_start(0);
    for (size_t i = 0; i < client_size(arguments[0]); i++)
        EXPECT_EQUAL(take(TOO_MUCH + i), CUDA_ERROR_OUT_OF_MEMORY);
}

/* A failure, COUNT calls that succeed, another failure, and COUNT calls again. */
static void fail_among_calls(char **arguments)
{
    client_start(0);
    for (size_t turn = 0; turn < 2; turn++) {
        take(TOO_MUCH + turn);
        CUdevice device;
        for (size_t left = client_size(arguments[0]); left > 0; left--)
            MUST(cuCtxGetDevice, &device);
    }
}

/* FILE gets the number of stderr. */
static void replace_stderr(char **arguments)
{
    client_start(0);
    close(STDERR_FILENO);
    take(TOO_MUCH);
    EXPECT_EQUAL(open(arguments[0], O_WRONLY | O_CREAT, 0600), STDERR_FILENO);
    take(TOO_MUCH + 1);
}

/* Prints what it has captured of stderr, in the way of pytest. */
static void capture_stderr(char **arguments)
{
    (void)arguments;
    char captured[1024] = "";
    client_start(0);
    FILE *file = tmpfile();
    EXPECT(file && dup2(fileno(file), STDERR_FILENO) == STDERR_FILENO);
    take(TOO_MUCH);
    EXPECT(pread(fileno(file), captured, sizeof captured - 1, 0) >= 0);
    fputs(captured, stdout);
}

static void call_libraries_late(void)
{
    cudnnHandle_t dnn;
    cublasHandle_t blas;
    EXPECT(plan(8) != CUFFT_SUCCESS);
    EXPECT(CUDA(cudnnCreate)(&dnn) != CUDNN_STATUS_SUCCESS);
    EXPECT(CUDA(cublasCreate_v2)(&blas) != CUBLAS_STATUS_SUCCESS);
}

/* An exit handler that was registered before cuInit runs after the driver's own. */
static void outlive_driver(char **arguments)
{
    (void)arguments;
    atexit(call_libraries_late);
    client_start(0);
}

/* COUNT */
static void launch(char **arguments)
{
    CUmodule module;
    CUfunction function;
    client_start(0);
    MUST(cuModuleLoadData, &module, "");
    MUST(cuModuleGetFunction, &function, module, "step");
    for (size_t left = client_size(arguments[0]); left > 0; left--)
        MUST(cuLaunchKernel, function, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
}

/* STEPS PAUSE_MS: each step keeps 40 MiB and borrows 120, and one of them plans a large FFT. */
static void leak(char **arguments)
{
    client_start(0);
    useconds_t pause = (useconds_t)client_size(arguments[1]) * 1000;
    for (size_t step = 0; step < client_size(arguments[0]); step++) {
        cufftHandle handle;
        if (step == 4)
            MUST(cufftPlan1d, &handle, 2048, CUFFT_C2C, 8000);
        client_allocate(40 * MIB);
        usleep(pause);
        void *scratch = client_allocate(120 * MIB);
        usleep(pause);
        MUST(cuMemFree, (uintptr_t)scratch);
    }
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct client_case cases[] = {
        {"plan-first", plan_first},
        {"hold-and-plan", hold_and_plan},
        {"refused-then-plan", refused_then_plan},
        {"hold-and-create-blas", hold_and_create_blas},
        {"free-and-retry", free_and_retry},
        {"pin", pin},
        {"poison", poison},
        {"runtime", use_runtime},
        {"try-each-device", try_each_device},
        {"die-early", die_early},
        {"abort", fail_and_abort},
        {"back-off", back_off},
        {"fail-many", fail_many},
        {"fail-among-calls", fail_among_calls},
        {"replace-stderr", replace_stderr},
        {"capture-stderr", capture_stderr},
        {"outlive-driver", outlive_driver},
        {"launch", launch},
        {"leak", leak},
    };
    return client_main(argv, cases, COUNT(cases));
}
