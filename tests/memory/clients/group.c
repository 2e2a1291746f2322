/*
 * Usage: group races RACERS ROUNDS BYTES | kills COUNT LIMIT
 *
 * In each round of `races`, the processes ask for BYTES at the same moment, and it counts how many
 * were granted. `kills` starts members and kills them in mid-allocation, and checks after each that
 * all of its memory can be had again.
 */
#include "client.h"

#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

struct arena {
    pthread_barrier_t barrier;
    atomic_size_t arrivals, granted;
    size_t fewest, most;
};

/* Waking from a barrier takes far longer than an allocation, so a short spin lines them up. */
static void start_together(struct arena *arena, size_t arrivals_due)
{
    pthread_barrier_wait(&arena->barrier);
    arena->arrivals++;
    for (int spins = 0; spins < 20000 && arena->arrivals < arrivals_due; spins++)
        continue;
}

static void run_racer(struct arena *arena, size_t racers, size_t rounds, size_t bytes)
{
    client_start(0);
    for (size_t round = 1; round <= rounds; round++) {
        CUdeviceptr pointer;
        start_together(arena, round * racers);
        bool won = CUDA(cuMemAlloc)(&pointer, bytes) == CUDA_SUCCESS;
        arena->granted += won;
        /* NOLINTNEXTLINE(bugprone-posix-return): this value is negative in glibc. */
        if (pthread_barrier_wait(&arena->barrier) == PTHREAD_BARRIER_SERIAL_THREAD) {
            size_t granted = atomic_exchange(&arena->granted, 0);
            arena->fewest = granted < arena->fewest ? granted : arena->fewest;
            arena->most = granted > arena->most ? granted : arena->most;
        }
        if (won)
            MUST(cuMemFree, pointer);
    }
}

/* races RACERS ROUNDS BYTES */
static void races(char **arguments)
{
    size_t racers = client_size(arguments[0]);
    struct arena *arena =
        mmap(NULL, sizeof *arena, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    EXPECT(arena != MAP_FAILED);
    pthread_barrierattr_t shared;
    pthread_barrierattr_init(&shared);
    pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_barrier_init(&arena->barrier, &shared, (unsigned)racers);
    arena->fewest = SIZE_MAX;
    for (size_t i = 0; i < racers; i++)
        if (fork() == 0) {
            run_racer(arena, racers, client_size(arguments[1]), client_size(arguments[2]));
            _exit(0);
        }
    for (int status; racers > 0; racers--)
        EXPECT(wait(&status) > 0 && status == 0);
    printf("granted in a round: fewest=%zu most=%zu\n", arena->fewest, arena->most);
}

/* Nearly all of its time is spent inside an allocation or a free. It says when it has begun. */
static void victim(char **arguments)
{
    (void)arguments;
    client_start(0);
    client_allocate(8 * MIB);
    EXPECT_EQUAL(write(STDOUT_FILENO, "", 1), 1);
    for (;;)
        MUST(cuMemFree, (uintptr_t)client_allocate(8 * MIB));
}

static pid_t start_victim(void)
{
    int ends[2];
    pid_t pid;
    posix_spawn_file_actions_t actions;
    EXPECT_EQUAL(pipe(ends), 0);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    EXPECT_EQUAL(posix_spawn(&pid, "/proc/self/exe", &actions, NULL,
                             (char *[]){"victim", "victim", NULL}, environ),
                 0);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    EXPECT_EQUAL(read(ends[0], &(char){0}, 1), 1);
    close(ends[0]);
    return pid;
}

static atomic_bool is_over;

static void *survive(void *context)
{
    MUST(cuCtxSetCurrent, context);
    while (!is_over) {
        MUST(cuMemFree, (uintptr_t)client_allocate(4 * MIB));
        usleep(200);
    }
    return NULL;
}

/* kills COUNT LIMIT. Another thread takes and frees 4 MiB all the while. */
static void kills(char **arguments)
{
    size_t count = client_size(arguments[0]), rest = client_size(arguments[1]) - 4 * MIB;
    pthread_t survivor;
    EXPECT_EQUAL(pthread_create(&survivor, NULL, survive, client_start(0)), 0);
    uint64_t seed = 1;
    for (size_t round = 0; round < count; round++) {
        CUdeviceptr pointer;
        int status;
        pid_t pid = start_victim();
        EXPECT_EQUAL(CUDA(cuMemAlloc)(&pointer, rest), CUDA_ERROR_OUT_OF_MEMORY);
        usleep((useconds_t)(client_random(&seed) % 300));
        kill(pid, SIGKILL);
        EXPECT(waitpid(pid, &status, 0) == pid && WIFSIGNALED(status));
        MUST(cuMemFree, (uintptr_t)client_allocate(rest));
    }
    is_over = true;
    pthread_join(survivor, NULL);
    printf("all of the limit came back %zu times\n", count);
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct client_case cases[] = {
        {"races", races}, {"kills", kills}, {"victim", victim}};
    return client_main(argv, cases, COUNT(cases));
}
