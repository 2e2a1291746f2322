/*
 * Usage: program MANNER CALL PLACE
 * Leaves a call without its returning, by a "jump" from a signal handler, a "throw", or a "cancel"
 * of its thread. It then prints what the limit of 500 MiB grants. PLACE says whether those later
 * calls are made "above" the frames that were left, or "below" them with nothing written over them.
 */
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <pthread.h>
#include <string>
#include <unistd.h>

extern "C" {
#include <cuda.h>
#include <cufft.h>
}

static const size_t MIB = 1 << 20;
static std::string manner, call, place;
static void (**leave)(void);
static sigjmp_buf prompt;
static CUcontext context;
static CUdeviceptr held[20];
static CUmemGenericAllocationHandle physical;

static void on_signal(int)
{
    *leave = nullptr;
    if (manner == "jump")
        siglongjmp(prompt, 1);
    if (manner == "throw")
        throw 1;
    pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, nullptr);
    pthread_cancel(pthread_self());
    pthread_testcancel();
}

/* Ctrl-C is held back between the sleeps of a wait, so this one is delivered in a sleep. */
static void *interrupt_wait(void *thread)
{
    while (system("gpushim status --json | grep -q '\"waiting\":true'") != 0)
        usleep(10000);
    pthread_kill((pthread_t)thread, SIGINT);
    return nullptr;
}

static void make_call()
{
    CUdeviceptr pointer;
    cufftHandle plan;
    int version;
    pthread_t interrupter;
    if (call == "wait")
        pthread_create(&interrupter, nullptr, interrupt_wait, (void *)pthread_self());
    else
        *leave = [] { on_signal(0); };

    if (call == "allocate" || call == "wait")
        cuMemAlloc(&pointer, 300 * MIB);
    else if (call == "pool")
        cuMemAllocAsync(&pointer, 300 * MIB, nullptr);
    else if (call == "free")
        cuMemFree(held[7]);
    else if (call == "map")
        cuMemMap(held[0], 20 * MIB, 0, physical, 0);
    else if (call == "release-context")
        cuDevicePrimaryCtxRelease(0);
    else if (call == "record")
        cuDeviceGet(&version, 99);
    else if (call == "synchronise")
        cuStreamSynchronize(nullptr);
    else if (call == "plan")
        cufftPlan1d(&plan, 1024, CUFFT_C2C, 1);
    else
        cufftGetVersion(&version);
    puts("the call returned");
}

static void try_limit()
{
    CUdeviceptr pointer;
    cufftHandle plan;
    size_t free = 0, total = 0;
    cuCtxSetCurrent(context);
    printf("over=%d", cuMemAlloc(&pointer, 2000 * MIB));
    cuMemRelease(physical);
    for (CUdeviceptr &block : held)
        cuMemFree(block);
    for (CUdeviceptr &block : held)
        cuMemAlloc(&block, 4 * MIB);
    for (CUdeviceptr &block : held)
        cuMemFreeAsync(block, nullptr);
    cuStreamSynchronize(nullptr);
    cuMemGetInfo(&free, &total);
    printf(" free_mib=%zu", free / MIB);
    printf(" bad_plan=%d\n", cufftPlan1d(&plan, -1, CUFFT_C2C, 1));
}

static __attribute__((noinline)) void further_down(void (*run)())
{
    volatile char untouched[20000];
    run();
    untouched[0] = 0;
}

static void *work(void *)
{
    cuCtxSetCurrent(context);
    try {
        if (!sigsetjmp(prompt, 1))
            place == "above" ? further_down(make_call) : make_call();
    } catch (int) {
    }
    place == "above" ? try_limit() : further_down(try_limit);
    return nullptr;
}

int main(int, char **argv)
{
    manner = argv[1], call = argv[2], place = argv[3];
    leave = (void (**)(void))dlsym(RTLD_DEFAULT, "leave");
    signal(SIGINT, on_signal);
    int version;
    CUmemAllocationProp properties = {};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
        cufftGetVersion(&version) || cuMemCreate(&physical, 20 * MIB, &properties, 0))
        return 1;
    for (CUdeviceptr &block : held)
        cuMemAlloc(&block, 4 * MIB);
    pthread_t worker;
    void *result;
    pthread_create(&worker, nullptr, work, nullptr);
    pthread_join(worker, &result);
    if (result == PTHREAD_CANCELED)
        try_limit();
}
