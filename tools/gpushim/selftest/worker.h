/*
 * A worker is the process in which one check runs. This is what the checks share there. It calls
 * CUDA by dlopen and dlsym, as a program would, so that its calls go through the shim.
 */
#ifndef GPUSHIM_SELFTEST_WORKER_H
#define GPUSHIM_SELFTEST_WORKER_H

#include "../output.h"
#include "cudnn_api.h"
#include "cufft_api.h"
#include "driver_api.h"

#define SELFTEST_LIMIT (128 * GS_MIB)
#define SELFTEST_BLOCK (32 * GS_MIB)
#define SELFTEST_BLOCKS 6
#define SELFTEST_MOST_WORKSPACE (128 * GS_MIB)

enum ending {
    ENDED_SILENTLY, /* the worker died first */
    ENDED_RIGHT,
    ENDED_UNABLE, /* a call failed, or something is missing */
    ENDED_WRONG
};

/* One run of one check. */
struct trial {
    bool is_control;
    int64_t variant; /* the shape, algorithm or engine that the control chose */
    uint64_t whole;  /* the bytes that the control was granted, or the workspace that it needed */
    uint64_t bytes;  /* the same, for this run */
    enum ending ending;
    char subject[96];
    char problem[512];
    char library[PATH_MAX];
};

/* The trial goes to the worker and comes back in a file with this descriptor. */
#define SELFTEST_DESCRIPTOR 3

/* A worker's main function. `folders` are those in which the user wants cuFFT and cuDNN sought. */
_Noreturn void worker_serve(void (*check)(struct trial *), char **folders);

/* The check that only names the card. Like the others, it returns only if all was right. */
void selftest_card(struct trial *trial);

/* TRY gives the call's status. MUST ends the trial unless that is success. */
#define TRY(name, ...) ((gs_type_##name *)worker_function(#name))(__VA_ARGS__)
#define MUST(name, ...) worker_require(#name, TRY(name, __VA_ARGS__))

void *worker_function(const char *name);
void worker_require(const char *call, int status);
_Noreturn void worker_end(enum ending ending, const char *format, ...) GS_PRINTF(2);

/* Loads cuFFT or cuDNN, or ends the trial. */
void worker_load(const struct gs_api *api);

void *worker_host(size_t bytes);

/* Device memory with a copy of `values`, or with NaN if that is NULL. */
void *worker_device(const void *values, size_t bytes);

/*
 * A workspace of the trial's `bytes`. Behind it lies a guard as long as the unsplit workspace, so
 * that an overrun is a finding and not a fault on the card.
 */
void *worker_workspace(void);

/* Ends the trial unless each float of the result is near the wanted one, and the guard is intact.
 */
void worker_check_result(const void *result, const float *wanted, size_t count, float tolerance);

#endif
