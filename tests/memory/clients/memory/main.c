/*
 * Follows the steps in its arguments, and prints what the driver answers:
 *
 *     memory start 0 take linear 64M info give
 *
 * The table at the end has every step. These are the common ones, and what they print:
 *
 *     start DEVICE             nothing; it makes the device's primary context current
 *     init                     init status=SUCCESS
 *     take ROUTE SIZE          take status=OUT_OF_MEMORY
 *     fill ROUTE SIZE          granted=3 status=OUT_OF_MEMORY, having taken blocks until one failed
 *     repeat COUNT ROUTE SIZE  nothing; it takes that many blocks, or tries to
 *     give, give-all           nothing; they free the latest block, or all
 *     info                     free_mib= and total_mib= of cuMemGetInfo, device_mib= of the device
 *     usage                    used_mib= and group_mib=, from gpushim.h
 *     nvml CARD                nvml free_mib= used_mib= total_mib=
 *     shell COMMAND            what the command prints; it runs while this process holds its blocks
 *
 * A ROUTE is a way to allocate, from routes.c.
 */
#include "bad_calls.h"
#include "gpushim.h"
#include "routes.h"
#include "taking.h"

#include <dlfcn.h>
#include <err.h>
#include <fcntl.h>
#include <nvml.h>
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
    printf("init status=%s\n", DRIVER_STATUS(CUDA(cuInit)(0)));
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

static int (*through)(int (*)(char **), char **);

/* Each later `take` comes from inside this library. */
static void call_through(char **words)
{
    through = dlsym(dlopen(words[0], RTLD_NOW), "through");
    EXPECT(through);
}

static void take(char **words)
{
    int status = through ? through(take_one, words) : take_one(words);
    printf("take status=%s\n", DRIVER_STATUS(status));
}

static void on_signal(int number)
{
    (void)number;
}

static void catch_signals(char **words)
{
    (void)words;
    signal(SIGINT, on_signal);
    signal(SIGALRM, on_signal);
}

static void begin_capture(char **words)
{
    (void)words;
    MUST(cuStreamBeginCapture, client_stream(), CU_STREAM_CAPTURE_MODE_RELAXED);
}

static void overfill_pool(char **words)
{
    CUmemoryPool pool;
    CUdeviceptr pointer;
    size_t bytes = client_size(words[0]);
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, .id = device},
                                 .maxSize = bytes};
    MUST(cuMemPoolCreate, &pool, &properties);
    CUresult status = CUDA(cuMemAllocFromPoolAsync)(&pointer, 2 * bytes, pool, NULL);
    printf("take status=%s\n", DRIVER_STATUS(status));
}

static void retain(char **words)
{
    CUresult status = CUDA(cuDevicePrimaryCtxRetain)(&context, (int)client_size(words[0]));
    printf("retain status=%s\n", DRIVER_STATUS(status));
}

static void reset(char **words)
{
    MUST(cuDevicePrimaryCtxReset, (int)client_size(words[0]));
}

static void count_devices(char **words)
{
    int count;
    initialise(words);
    MUST(cuDeviceGetCount, &count);
    printf("devices=%d\n", count);
}

static void fill(char **words)
{
    size_t before = block_count;
    int status;
    while ((status = take_one(words)) == 0)
        continue;
    printf("granted=%zu status=%s\n", block_count - before, DRIVER_STATUS(status));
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
    printf("free_mib=%g total_mib=%g device_mib=%g\n", (double)free / MIB, (double)total / MIB,
           (double)device_total / MIB);
}

static double in_mib(uint64_t bytes)
{
    return (double)bytes / MIB;
}

static void usage(char **words)
{
    (void)words;
    struct gpushim_usage now;
    if (!gpushim_get_usage) {
        puts("gpushim_get_usage is null");
        return;
    }
    int result = gpushim_get_usage(device, &now, sizeof now);
    if (result == GPUSHIM_OK)
        printf("used_mib=%g group_mib=%g\n", in_mib(now.used), in_mib(now.group_used));
    else if (result == GPUSHIM_INACTIVE)
        puts("usage status=INACTIVE");
    else
        printf("usage status=%d\n", result);
}

static void nvml(char **words)
{
    nvmlDevice_t card;
    nvmlMemory_t first;
    nvmlMemory_v2_t second = {.version = nvmlMemory_v2};
    MUST(nvmlInit);
    MUST(nvmlDeviceGetHandleByIndex, (unsigned)client_size(words[0]), &card);
    MUST(nvmlDeviceGetMemoryInfo, card, &first);
    MUST(nvmlDeviceGetMemoryInfo_v2, card, &second);
    EXPECT(second.total == first.total && second.free == first.free);
    EXPECT_EQUAL(second.used + second.reserved, first.used);
    EXPECT_EQUAL(CUDA(nvmlDeviceGetMemoryInfo_v2)(card, NULL), NVML_ERROR_INVALID_ARGUMENT);
    printf("nvml free_mib=%g used_mib=%g total_mib=%g\n", in_mib(first.free), in_mib(first.used),
           in_mib(first.total));
}

static void list_routes(char **words)
{
    (void)words;
    routes_list();
}

static void churn(char **words)
{
    for (size_t left = client_size(words[0]); left > 0; left--) {
        client_must("take", take_one(words + 1));
        give(words);
    }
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

static void try_context(char **words)
{
    (void)words;
    printf("create status=%s\n", DRIVER_STATUS(CUDA(cuCtxCreate)(&context, 0, device)));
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

static void become_user(char **words)
{
    EXPECT(setuid((uid_t)atol(words[0])) == 0);
}

static void change_root(char **words)
{
    EXPECT(chroot(words[0]) == 0 && chdir("/") == 0);
}

/* Says so, and goes on once a line has come on stdin. For a process that can run no shell. */
static void pause_for(char **words)
{
    puts(words[0]);
    EXPECT(getchar() == '\n');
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

static void become_shell(char **words)
{
    execl("/bin/sh", "sh", "-c", words[0], NULL);
    err(2, "cannot run a shell");
}

/* The child, which never execs, runs the command once this process has ended. */
static void fork_shell(char **words)
{
    pid_t parent = getpid();
    if (fork() != 0)
        return;
    while (getppid() == parent)
        usleep(1000);
    _exit(system(words[0]) != 0);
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
    for (int round = 0; round < 500; round++) {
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
    printf("most_held_at_once=%zu\n", (size_t)race.most);
}

static void set_variable(char **words)
{
    EXPECT_EQUAL(setenv(words[0], words[1], true), 0);
}

static void unset_variable(char **words)
{
    EXPECT_EQUAL(unsetenv(words[0]), 0);
}

static void clear_environment(char **words)
{
    (void)words;
    EXPECT_EQUAL(clearenv(), 0);
}

/* As a careless setproctitle does. */
static void overwrite_environment(char **words)
{
    (void)words;
    for (char **variable = environ; *variable; variable++)
        memset(*variable, 'x', strlen(*variable));
}

static void change_folder(char **words)
{
    EXPECT_EQUAL(chdir(words[0]), 0);
}

/* As a framework does when it is imported: it looks up what it will call, and starts nothing. */
static __typeof__(&cuMemAlloc) early_allocate;

static void import(char **words)
{
    (void)words;
    int version;
    early_allocate = CUDA(cuMemAlloc);
    MUST(cuDriverGetVersion, &version);
}

static void take_as_imported(char **words)
{
    CUdeviceptr pointer;
    printf("take status=%s\n", DRIVER_STATUS(early_allocate(&pointer, client_size(words[0]))));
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
    {"through", 1, call_through},
    {"catch-signals", 0, catch_signals},
    {"capture", 0, begin_capture},
    {"count", 0, count_devices},
    {"overfill-pool", 1, overfill_pool},
    {"retain", 1, retain},
    {"reset", 1, reset},
    {"fill", 2, fill},
    {"repeat", 3, repeat},
    {"race", 2, race_threads},
    {"give", 0, give},
    {"give-all", 0, give_all},
    {"info", 0, info},
    {"usage", 0, usage},
    {"nvml", 1, nvml},
    {"routes", 0, list_routes},
    {"churn", 3, churn},
    {"bad-calls", 0, make_bad_calls},
    {"probe", 0, probe},
    {"kill", 0, kill_self},
    {"reuse-descriptors", 1, reuse_descriptors},
    {"become-user", 1, become_user},
    {"change-root", 1, change_root},
    {"pause", 1, pause_for},
    {"fork", 0, fork_and_wait},
    {"fork-shell", 1, fork_shell},
    {"shell", 1, run_shell},
    {"exec-shell", 1, become_shell},
    {"setenv", 2, set_variable},
    {"unsetenv", 1, unset_variable},
    {"clearenv", 0, clear_environment},
    {"overwrite-environment", 0, overwrite_environment},
    {"chdir", 1, change_folder},
    {"import", 0, import},
    {"take-as-imported", 1, take_as_imported},
    {"try-context", 0, try_context},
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
