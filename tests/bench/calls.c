/*
 * Usage: calls OPERATION BYTES LIVE THREADS PROCESSES COUNT
 * Repeats an operation beside LIVE allocations, in each thread of each process. It prints the
 * nanoseconds of a thread's time that each took, and the bytes of private memory that the first
 * process then has. BYTES is the size of a pair. A COUNT of 0 stands for as many as fit into 60 ms.
 */
#include <cuda.h>
#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define LIVE_BYTES 4096
#define MOST_WORKERS 8
#define WARM_UP 200
#define WINDOW_NS 60e6

static void must(int failed)
{
    if (failed)
        errx(1, "a call failed");
}

static size_t pair_bytes;

static void pair(void)
{
    CUdeviceptr pointer;
    must(cuMemAlloc(&pointer, pair_bytes) || cuMemFree(pointer));
}

static void physical_pair(void)
{
    static const CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                                   .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUmemGenericAllocationHandle handle;
    must(cuMemCreate(&handle, pair_bytes, &properties, 0) || cuMemRelease(handle));
}

static void pool_pair(void)
{
    CUdeviceptr pointer;
    must(cuMemAllocAsync(&pointer, pair_bytes, NULL) || cuMemFreeAsync(pointer, NULL));
}

static void launch(void)
{
    must(cuLaunchKernel(NULL, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
}

static void watched(void)
{
    must(cuStreamQuery(NULL));
}

static void synchronise(void)
{
    must(cuStreamSynchronize(NULL));
}

static void proc_address(void)
{
    void *function;
    must(cuGetProcAddress("cuStreamQuery", &function, 12000, 0, NULL));
}

static void hooked_proc_address(void)
{
    void *function;
    must(cuGetProcAddress("cuMemAlloc", &function, 12000, 0, NULL));
}

static void *libc;

static void look_up(void)
{
    must(!dlsym(libc, "getpid"));
}

static const struct operation {
    const char *name;
    void (*run)(void);
} operations[] = {
    {"pair", pair},
    {"physical-pair", physical_pair},
    {"pool-pair", pool_pair},
    {"launch", launch},
    {"watched", watched},
    {"synchronise", synchronise},
    {"dlsym", look_up},
    {"proc-address", proc_address},
    {"hooked-proc-address", hooked_proc_address},
};

struct worker {
    pthread_t thread;
    const struct operation *operation;
    long count;
    double nanoseconds;
};

static CUcontext context;
static long live;

/* All the processes have it mapped. */
static struct {
    pthread_barrier_t start;
    struct worker workers[MOST_WORKERS];
} * shared;

static double now(void)
{
    struct timespec moment;
    clock_gettime(CLOCK_MONOTONIC, &moment);
    return (double)moment.tv_sec * 1e9 + (double)moment.tv_nsec;
}

/* callgrind counts only inside this function. */
static __attribute__((noinline)) void measured(const struct operation *operation, long count)
{
    for (; count > 0; count--)
        operation->run();
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    must(cuCtxSetCurrent(context));
    for (long taken = 0; taken < live; taken++)
        must(cuMemAlloc(&(CUdeviceptr){0}, LIVE_BYTES));
    for (int round = 0; round < WARM_UP; round++)
        worker->operation->run();
    pthread_barrier_wait(&shared->start);
    double began = now();
    if (worker->count)
        measured(worker->operation, worker->count);
    else
        for (long batch = 1; now() - began < WINDOW_NS; batch += batch < 1000 ? batch : 0) {
            measured(worker->operation, batch);
            worker->count += batch;
        }
    worker->nanoseconds = now() - began;
    return NULL;
}

static long private_bytes(void)
{
    char line[128];
    long kib = 0;
    FILE *status = fopen("/proc/self/status", "r");
    while (status && fgets(line, sizeof line, status))
        if (strncmp(line, "RssAnon:", strlen("RssAnon:")) == 0)
            kib = atol(line + strlen("RssAnon:"));
    if (status)
        fclose(status);
    return kib * 1024;
}

static const struct operation *operation_named(const char *name)
{
    for (size_t i = 0; i < sizeof operations / sizeof *operations; i++)
        if (strcmp(name, operations[i].name) == 0)
            return &operations[i];
    errx(2, "no operation is called %s", name);
}

static void run_process(struct worker *workers, int threads)
{
    must(cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context));
    for (int i = 0; i < threads; i++)
        must(pthread_create(&workers[i].thread, NULL, work, &workers[i]));
    for (int i = 0; i < threads; i++)
        pthread_join(workers[i].thread, NULL);
}

int main(int argc, char **argv)
{
    int threads = argc == 7 ? atoi(argv[4]) : 0, processes = argc == 7 ? atoi(argv[5]) : 0;
    int workers = threads * processes;
    if (workers < 1 || workers > MOST_WORKERS)
        errx(2, "usage: calls OPERATION BYTES LIVE THREADS PROCESSES COUNT");
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0); /* huge pages would blur the figure for memory */
    libc = dlopen("libc.so.6", RTLD_NOW);
    pair_bytes = (size_t)atol(argv[2]);
    live = atol(argv[3]) / threads;

    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pthread_barrierattr_t attributes;
    pthread_barrierattr_init(&attributes);
    pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&shared->start, &attributes, (unsigned)workers);
    for (int i = 0; i < workers; i++)
        shared->workers[i] =
            (struct worker){.operation = operation_named(argv[1]), .count = atol(argv[6])};

    for (int i = threads; i < workers; i += threads)
        if (fork() == 0) {
            run_process(&shared->workers[i], threads);
            return 0;
        }
    run_process(shared->workers, threads);
    for (int status; wait(&status) > 0;)
        must(status);

    double nanoseconds = 0, count = 0;
    for (int i = 0; i < workers; i++) {
        nanoseconds += shared->workers[i].nanoseconds;
        count += (double)shared->workers[i].count;
    }
    printf("%.2f %ld\n", nanoseconds / count, private_bytes());
    return 0;
}
