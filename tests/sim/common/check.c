#include "check.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_CASES 64
#define CASE_SECONDS 60

static struct {
    const char *name;
    void (*run)(void);
} cases[MAX_CASES];
static int case_count;
static size_t free_at_start;

void check_add(const char *name, void (*run)(void))
{
    HOLDS(case_count < MAX_CASES);
    cases[case_count].name = name;
    cases[case_count++].run = run;
}

void check_equal(long long actual, long long expected, const char *text, const char *file, int line)
{
    if (actual == expected)
        return;
    fprintf(stderr, "%s:%d: %s is %lld, not %lld\n", file, line, text, actual, expected);
    _exit(1);
}

void set(const char *name, const char *value)
{
    OK(setenv(name, value, true));
}

const char *set_to_new_file(const char *name)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", memfd_create(name, 0));
    set(name, path);
    return getenv(name);
}

CUcontext start(void)
{
    CUcontext context;
    size_t total;
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxSetCurrent(context));
    OK(cuMemGetInfo(&free_at_start, &total));
    return context;
}

size_t taken_mib(void)
{
    size_t free_now, total;
    OK(cuMemGetInfo(&free_now, &total));
    return (free_at_start - free_now + MIB - 1) / MIB;
}

CUdeviceptr allocate(size_t bytes)
{
    CUdeviceptr address;
    OK(cuMemAlloc(&address, bytes));
    return address;
}

CUstream new_stream(unsigned flags)
{
    CUstream stream;
    OK(cuStreamCreate(&stream, flags));
    return stream;
}

int read_word(CUdeviceptr address)
{
    int word = 0;
    OK(cuMemcpyDtoH(&word, address, sizeof word));
    return word;
}

/* The kernel reads it for us, and reports a fault as an error. */
bool faults_on_host(CUdeviceptr address)
{
    int ends[2];
    OK(pipe(ends));
    bool faults = write(ends[1], (void *)address, 1) < 0;
    close(ends[0]);
    close(ends[1]);
    return faults;
}

static pid_t fork_mortal(void)
{
    fflush(stdout);
    pid_t child = fork();
    HOLDS(child >= 0);
    if (child == 0)
        OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
    return child;
}

static int status_of(void (*body)(void))
{
    pid_t child = fork_mortal();
    if (child == 0) {
        alarm(CASE_SECONDS);
        body();
        exit(0);
    }
    int status;
    EQUAL(waitpid(child, &status, 0), child);
    return status;
}

void in_child(void (*body)(void))
{
    OK(status_of(body));
}

pid_t hold_in_child(void (*body)(void))
{
    int ready[2];
    char byte = 0;
    OK(pipe(ready));
    pid_t child = fork_mortal();
    if (child == 0) {
        body();
        EQUAL(write(ready[1], &byte, 1), 1);
        for (;;)
            pause();
    }
    close(ready[1]);
    EQUAL(read(ready[0], &byte, 1), 1);
    close(ready[0]);
    return child;
}

void end_child(pid_t child)
{
    OK(kill(child, SIGKILL));
    EQUAL(waitpid(child, NULL, 0), child);
}

static void *run_body(void *body)
{
    ((void (*)(void))body)();
    return NULL;
}

void in_thread(void (*body)(void))
{
    pthread_t thread;
    OK(pthread_create(&thread, NULL, run_body, body));
    OK(pthread_join(thread, NULL));
}

/* Runs every case, or the one that is named. */
int main(int argc, char **argv)
{
    int ran = 0, failed = 0;
    for (int i = 0; i < case_count; i++) {
        if (argc > 1 && strcmp(argv[1], cases[i].name) != 0)
            continue;
        int status = status_of(cases[i].run);
        printf("%s %s\n", status ? "FAILED" : "passed", cases[i].name);
        failed += status != 0;
        ran++;
    }
    return failed > 0 || ran == 0;
}
