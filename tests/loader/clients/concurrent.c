/*
 * Usage: concurrent threads COUNT | processes COUNT COMMAND | forks COUNT SIZE
 *
 * Many threads or many processes start CUDA at once and compete for one limit, in blocks of 2 MiB.
 * `forks` instead forks while other threads are inside the shim, where a child could inherit a lock
 * that is held.
 */
#include "client.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define BLOCK (2 * MIB)
#define MOST_THREADS 64
#define CHILD_PATIENCE_SECONDS 30

static pthread_t threads[MOST_THREADS];
static pthread_barrier_t barrier;
static atomic_size_t granted;
static atomic_bool is_over;

static void start_threads(size_t count, void *(*run)(void *))
{
    EXPECT(count <= MOST_THREADS);
    pthread_barrier_init(&barrier, NULL, (unsigned)count + 1);
    for (size_t i = 0; i < count; i++)
        EXPECT_EQUAL(pthread_create(&threads[i], NULL, run, NULL), 0);
}

static void join_threads(size_t count)
{
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static void *fill_and_empty(void *unused)
{
    CUdeviceptr blocks[512];
    size_t count = 0;
    pthread_barrier_wait(&barrier);
    client_start(0);
    while (count < COUNT(blocks) && CUDA(cuMemAlloc)(&blocks[count], BLOCK) == CUDA_SUCCESS)
        count++;
    granted += count;
    pthread_barrier_wait(&barrier);
    while (count)
        MUST(cuMemFree, blocks[--count]);
    return unused;
}

/* COUNT. In the first round, the threads' calls are the first of the process. */
static void fill_by_threads(char **arguments)
{
    size_t count = client_size(arguments[0]);
    for (int round = 0; round < 3; round++) {
        granted = 0;
        start_threads(count, fill_and_empty);
        pthread_barrier_wait(&barrier);
        pthread_barrier_wait(&barrier);
        join_threads(count);
        pthread_barrier_destroy(&barrier);
        printf("granted_mib=%zu\n", granted * BLOCK / MIB);
    }
}

/* COUNT COMMAND. They all join at once, and the command runs while each holds a block. */
static void fill_by_processes(char **arguments)
{
    size_t count = client_size(arguments[0]), holding = 0;
    int answers[2], release[2];
    CUdeviceptr pointer;
    char won;
    EXPECT(pipe(answers) == 0 && pipe(release) == 0);
    for (size_t i = 0; i < count; i++)
        if (fork() == 0) {
            close(release[1]);
            client_start(0);
            won = (char)(CUDA(cuMemAlloc)(&pointer, BLOCK) == CUDA_SUCCESS);
            _exit(write(answers[1], &won, 1) != 1 || close(answers[1]) ||
                  read(release[0], &won, 1));
        }
    close(answers[1]);
    while (read(answers[0], &won, 1) == 1)
        holding += (size_t)won;
    EXPECT_EQUAL(system(arguments[1]), 0);
    client_start(0);
    printf("holders=%zu\n", holding);
    printf("one more block: status=%s\n", DRIVER_STATUS(CUDA(cuMemAlloc)(&pointer, BLOCK)));
    close(release[1]);
    for (int status; count > 0; count--)
        EXPECT(wait(&status) > 0 && status == 0);
    CUresult status = CUDA(cuMemAlloc)(&pointer, holding * BLOCK);
    printf("all that they held, once they have ended: status=%s\n", DRIVER_STATUS(status));
}

static void call_everything(void *driver, size_t round)
{
    CUdeviceptr pointer;
    MUST(cuMemFree, (uintptr_t)client_allocate(4 * MIB));
    EXPECT_EQUAL(CUDA(cuMemAlloc)(&pointer, (2048 + round % 64) * MIB), CUDA_ERROR_OUT_OF_MEMORY);
    EXPECT(dlsym(driver, "cuMemAlloc_v2"));
}

static void *keep_busy(void *unused)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    client_start(0);
    call_everything(driver, 0);
    pthread_barrier_wait(&barrier);
    for (size_t round = 0; !is_over; round++)
        call_everything(driver, round);
    return unused;
}

static int stop_at_first(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)object, (void)size, (void)unused;
    return 1;
}

/* The loader's list has a lock that glibc leaves as it was at the fork. dlopen needs it too. */
static _Noreturn void be_child(void)
{
    CUdeviceptr pointer;
    alarm(CHILD_PATIENCE_SECONDS);
    dl_iterate_phdr(stop_at_first, NULL);
    _exit(CUDA(cuMemAlloc)(&pointer, BLOCK) != CUDA_ERROR_NOT_INITIALIZED);
}

/* COUNT SIZE. Afterwards SIZE must still be free. */
static void fork_among_threads(char **arguments)
{
    size_t count = client_size(arguments[0]);
    client_start(0);
    start_threads(3, keep_busy);
    pthread_barrier_wait(&barrier);
    for (size_t i = 0; i < count; i++) {
        int status;
        pid_t child = fork();
        if (child == 0)
            be_child();
        EXPECT_EQUAL(waitpid(child, &status, 0), child);
        EXPECT_EQUAL(status, 0);
    }
    is_over = true;
    join_threads(3);
    client_allocate(client_size(arguments[1]));
    printf("%zu children ended\n", count);
}

int main(int argc, char **argv)
{
    (void)argc;
    static const struct client_case cases[] = {{"threads", fill_by_threads},
                                               {"processes", fill_by_processes},
                                               {"forks", fork_among_threads}};
    return client_main(argv, cases, COUNT(cases));
}
