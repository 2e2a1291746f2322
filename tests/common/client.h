/*
 * What the test programs share. Each is built twice: NAME links CUDA's libraries, and NAME-dlopen
 * links none and looks every function up, as TensorFlow and JAX do. In the second, the variable
 * ENTRY_POINT chooses how the driver is asked: dlsym (the default), or proc or proc_v2 for the two
 * forms of cuGetProcAddress. Those ask for CUDA 12.0's variants, unless CUDA_VERSION_ASKED is set.
 */
#ifndef CLIENT_H
#define CLIENT_H

#include "status.h"

#include <cuda.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MIB ((size_t)1 << 20)
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define QUOTED(text) #text

/* CUDA(cuMemAlloc)(&pointer, bytes) calls a function through this build's entry point. */
#ifdef CLIENT_LINKED
#define CUDA(name) name
#else
#define CUDA(name) ((__typeof__(&(name)))client_find(QUOTED(name)))
#endif

/* CUFFT_MAJOR and CUDNN_MAJOR choose the libraries; the defaults are 11 and 9. */
void *client_find(const char *name);

/* The driver's symbol of that name, whatever the entry point. */
void *client_exported(const char *name);

/*
 * MUST(cuMemAlloc, &pointer, bytes) exits with 1, naming the call and its status, if it fails. The
 * status is given by name if `call` begins as the driver's or cuFFT's functions do.
 */
#define MUST(name, ...) client_must(#name, (int)CUDA(name)(__VA_ARGS__))
void client_must(const char *call, int status);

/* These exit with 3, which means a wrong answer and not a failed call. */
#define EXPECT(condition) ((condition) ? (void)0 : client_wrong(__FILE__, __LINE__, #condition))
#define EXPECT_EQUAL(got, wanted)                                                                  \
    client_expect_equal(__FILE__, __LINE__, #got, (long long)(got), (long long)(wanted))
_Noreturn void client_wrong(const char *file, int line, const char *what);
void client_expect_equal(const char *file, int line, const char *what, long long got,
                         long long wanted);

/* Initialises the driver and makes a device's primary context current. */
CUcontext client_start(int device);

/* cuMemAlloc, as the pointer that the libraries take. It exits on failure. */
void *client_allocate(size_t bytes);
void client_upload(void *to, const void *from, size_t bytes);
void client_download(void *to, const void *from, size_t bytes);

/* calloc that exits on failure. */
void *client_host(size_t count, size_t size);

/* A repeatable sequence, the same on every machine. */
uint64_t client_random(uint64_t *state);
double client_random_unit(uint64_t *state); /* from -1 to 1 */

struct client_case {
    const char *name;
    void (*run)(char **arguments);
};

/* Runs the case that argv[1] names, with the arguments after it. */
int client_main(char **argv, const struct client_case *cases, size_t count);

/* "64M" as bytes. It exits if the argument is missing. */
size_t client_size(const char *argument);

#endif
