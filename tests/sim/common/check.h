/*
 * The harness of the driver's, runtime's and NVML's self-tests. Each CASE runs in a process of its
 * own, so it can set switches before its first CUDA call, and can kill its context.
 */
#ifndef GPUSIM_CHECK_H
#define GPUSIM_CHECK_H

#include "settings.h"

#include <cuda.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

#define CASE(name)                                                                                 \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void add_##name(void)                                      \
    {                                                                                              \
        check_add(#name, name);                                                                    \
    }                                                                                              \
    static void name(void)

#define EQUAL(actual, expected)                                                                    \
    check_equal((long long)(actual), (long long)(expected), #actual, __FILE__, __LINE__)
#define OK(call) EQUAL(call, 0)
#define HOLDS(condition) EQUAL(!!(condition), 1)

#define POISON (-1)

void check_add(const char *name, void (*run)(void));
void check_equal(long long actual, long long expected, const char *text, const char *file,
                 int line);

void set(const char *name, const char *value);

/* Points the variable at a new empty file, which goes when the case ends. */
const char *set_to_new_file(const char *name);

/* Makes device 0's primary context current. */
CUcontext start(void);

/* What the current device has lost since `start` returned, in MiB, rounded up. */
size_t taken_mib(void);

CUdeviceptr allocate(size_t bytes);
CUstream new_stream(unsigned flags);
int read_word(CUdeviceptr address);
bool faults_on_host(CUdeviceptr address);

/* Runs `body` in a child and expects it to pass. */
void in_child(void (*body)(void));

/* Runs `body` in a child, returns when it has, and leaves the child alive until `end_child`. */
pid_t hold_in_child(void (*body)(void));
void end_child(pid_t child);

void in_thread(void (*body)(void));

#endif
