/*
 * Follows the steps in its arguments, and prints what the driver answers:
 *
 *     memory start 0 take linear 64M info give
 */
#include "routes.h"

#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct block {
    const struct route *route;
    size_t bytes;
    uint64_t handle;
};

static struct block blocks[4096];
static size_t block_count;
static CUcontext context;
static int device;

static void start(char **words)
{
    device = (int)client_size(words[0]);
    context = client_start(device);
}

static void initialise(char **words)
{
    (void)words;
    printf("init %d\n", (int)CUDA(cuInit)(0));
}

static int take_one(char **words)
{
    EXPECT(block_count < COUNT(blocks));
    struct block *block = &blocks[block_count];
    *block = (struct block){route_named(words[0]), client_size(words[1]), 0};
    int status = block->route->take(block->bytes, &block->handle);
    block_count += status == 0;
    return status;
}

static void take(char **words)
{
    printf("take %d\n", take_one(words));
}

static void fill(char **words)
{
    size_t before = block_count;
    int status;
    while ((status = take_one(words)) == 0)
        continue;
    printf("filled %zu then %d\n", block_count - before, status);
}

static void repeat(char **words)
{
    for (size_t left = client_size(words[0]); left > 0; left--)
        take_one(words + 1);
}

static void give(char **words)
{
    (void)words;
    EXPECT(block_count > 0);
    const struct block *block = &blocks[--block_count];
    client_must("give", block->route->give(block->handle, block->bytes));
}

static void give_all(char **words)
{
    while (block_count)
        give(words);
}

static void info(char **words)
{
    (void)words;
    size_t free, total, device_total;
    MUST(cuMemGetInfo, &free, &total);
    MUST(cuDeviceTotalMem, &device_total, device);
    printf("free %g total %g device %g\n", (double)free / MIB, (double)total / MIB,
           (double)device_total / MIB);
}

static void bad_calls(char **words)
{
    (void)words;
    CUdeviceptr pointer;
    size_t value = 0;
    printf("size 0: %d\n", (int)CUDA(cuMemAlloc)(&pointer, 0));
    printf("no pointer: %d\n", (int)CUDA(cuMemAlloc)(NULL, 4096 * MIB));
    printf("largest size: %d\n", (int)CUDA(cuMemAlloc)(&pointer, SIZE_MAX));
    printf("unknown pointer: %d\n", (int)CUDA(cuMemFree)(0x1000));
    printf("null pointer: %d\n", (int)CUDA(cuMemFree)(0));
    printf("only the total: %d\n", (int)CUDA(cuMemGetInfo)(NULL, &value));
    printf("no such device: %d\n", (int)CUDA(cuDeviceTotalMem)(&value, 99));
    MUST(cuCtxSetCurrent, NULL);
    printf("no context: %d\n", (int)CUDA(cuMemAlloc)(&pointer, 4096 * MIB));
    MUST(cuCtxSetCurrent, context);
}

/* What healthy programs do. */
static void probe(char **words)
{
    (void)words;
    unsigned type;
    CUdevice none;
    EXPECT(CUDA(cuPointerGetAttribute)(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (uintptr_t)&type));
    MUST(cuCtxSetCurrent, NULL);
    EXPECT(CUDA(cuCtxGetDevice)(&none));
    MUST(cuCtxSetCurrent, context);
}

static void end_context(char **words)
{
    if (strcmp(words[0], "reset") == 0)
        MUST(cuDevicePrimaryCtxReset, device);
    else if (strcmp(words[0], "release") == 0)
        MUST(cuDevicePrimaryCtxRelease, device);
    else
        MUST(cuCtxDestroy, context);
}

static void create_context(char **words)
{
    (void)words;
    MUST(cuCtxCreate, &context, 0, device);
}

static void kill_self(char **words)
{
    (void)words;
    raise(SIGKILL);
}

/* Closes every descriptor above stderr, and gives the lowest of them to a file of its own. */
static void reuse_descriptors(char **words)
{
    for (int descriptor = 3; descriptor < 1024; descriptor++)
        close(descriptor);
    for (int count = 0; count < 16; count++)
        EXPECT(open(words[0], O_WRONLY | O_CREAT, 0600) >= 0);
}

/* The child takes the remaining steps, and then the parent does. */
static void fork_and_wait(char **words)
{
    (void)words;
    pid_t child = fork();
    int status = 0;
    EXPECT(child == 0 || (waitpid(child, &status, 0) == child && status == 0));
}

static void run_shell(char **words)
{
    EXPECT_EQUAL(system(words[0]), 0);
}

static struct {
    char **words;
    atomic_size_t held, most;
} race;

static void *run_racer(void *unused)
{
    const struct route *route = route_named(race.words[0]);
    size_t bytes = client_size(race.words[1]);
    MUST(cuCtxSetCurrent, context);
    for (int round = 0; round < 2000; round++) {
        uint64_t handle;
        if (route->take(bytes, &handle) != 0)
            continue;
        size_t held = ++race.held, most = race.most;
        while (held > most && !atomic_compare_exchange_weak(&race.most, &most, held))
            continue;
        sched_yield();
        race.held--;
        client_must("give", route->give(handle, bytes));
    }
    return unused;
}

static void race_threads(char **words)
{
    pthread_t threads[8];
    race.words = words;
    for (size_t i = 0; i < COUNT(threads); i++)
        EXPECT_EQUAL(pthread_create(&threads[i], NULL, run_racer, NULL), 0);
    for (size_t i = 0; i < COUNT(threads); i++)
        pthread_join(threads[i], NULL);
    printf("most at once %zu\n", (size_t)race.most);
}

static const struct step {
    const char *name;
    int word_count;
    void (*run)(char **words);
} steps[] = {
    {"init", 0, initialise},
    {"start", 1, start},
    {"create-context", 0, create_context},
    {"end-context", 1, end_context},
    {"take", 2, take},
    {"fill", 2, fill},
    {"repeat", 3, repeat},
    {"race", 2, race_threads},
    {"give", 0, give},
    {"give-all", 0, give_all},
    {"info", 0, info},
    {"bad-calls", 0, bad_calls},
    {"probe", 0, probe},
    {"kill", 0, kill_self},
    {"reuse-descriptors", 1, reuse_descriptors},
    {"fork", 0, fork_and_wait},
    {"shell", 1, run_shell},
};

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (int next = 1; next < argc;) {
        const struct step *step = steps;
        while (step < steps + COUNT(steps) && strcmp(step->name, argv[next]) != 0)
            step++;
        if (step == steps + COUNT(steps) || next + step->word_count >= argc)
            errx(2, "cannot follow the step \"%s\"", argv[next]);
        step->run(argv + next + 1);
        next += 1 + step->word_count;
    }
    return 0;
}
