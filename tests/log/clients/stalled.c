/*
 * The log is a file that cannot be opened until this program says so, as on a home that hangs.
 * While one thread is stuck writing a record, the main thread allocates, frees, and repeats a
 * routine failure. It prints "done" before it lets the writer go on.
 */
#include "client.h"

#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_bool home_hangs;
static sem_t writer_is_stuck, writer_may_go;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int openat(int folder, const char *path, int flags, ...)
{
    if (strstr(path, ".jsonl") && atomic_exchange(&home_hangs, false)) {
        sem_post(&writer_is_stuck);
        sem_wait(&writer_may_go);
    }
    return (int)syscall(SYS_openat, folder, path, flags, 0600);
}

static void *fail_anew(void *context)
{
    MUST(cuCtxSetCurrent, context);
    EXPECT_EQUAL(CUDA(cuMemFree)(1), CUDA_ERROR_INVALID_VALUE);
    return NULL;
}

static void probe(void)
{
    unsigned type;
    EXPECT(CUDA(cuPointerGetAttribute)(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 1) != CUDA_SUCCESS);
}

int main(void)
{
    CUcontext context = client_start(0);
    CUdeviceptr pointer;
    sem_init(&writer_is_stuck, 0, 0);
    sem_init(&writer_may_go, 0, 0);
    EXPECT_EQUAL(CUDA(cuMemAlloc)(&pointer, 0), CUDA_ERROR_INVALID_VALUE);
    probe();

    pthread_t writer;
    home_hangs = true;
    pthread_create(&writer, NULL, fail_anew, context);
    sem_wait(&writer_is_stuck);
    for (size_t bytes = 4096; bytes <= 64 * MIB; bytes *= 4) {
        MUST(cuMemAlloc, &pointer, bytes);
        MUST(cuMemFree, pointer);
        MUST(cuMemAllocAsync, &pointer, bytes, NULL);
        MUST(cuMemFreeAsync, pointer, NULL);
    }
    probe();
    puts("done");
    sem_post(&writer_may_go);
    pthread_join(writer, NULL);
    return 0;
}
