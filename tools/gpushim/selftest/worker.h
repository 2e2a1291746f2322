/* What the checks share inside a worker. It calls CUDA by dlopen and dlsym, as a program would. */
#ifndef GPUSHIM_SELFTEST_WORKER_H
#define GPUSHIM_SELFTEST_WORKER_H

#include "selftest.h"

#include "cudnn_api.h"
#include "cufft_api.h"
#include "driver_api.h"

/* TRY gives the call's status. MUST ends the trial unless that is success. */
#define TRY(name, ...) ((gs_type_##name *)worker_function(#name))(__VA_ARGS__)
#define MUST(name, ...) worker_require(#name, TRY(name, __VA_ARGS__))

void *worker_function(const char *name);
void worker_require(const char *call, int status);
_Noreturn void worker_end(enum ending ending, const char *format, ...) GS_PRINTF(2);

/* libraries: loads the first that it finds and tells its path, or gives NULL. */
void *selftest_load(const struct gs_api *api, char **folders, struct gs_text *path);

/* Loads cuFFT or cuDNN, or ends the trial. */
void worker_load(const struct gs_api *api);

void *worker_host(size_t bytes);

/* Device memory with a copy of `values`, or with NaN if that is NULL. */
void *worker_device(const void *values, size_t bytes);

/* Waits for the device, and gives a copy of its memory. */
void *worker_fetch(const void *device, size_t bytes);

/*
 * A workspace of the trial's `bytes`. Behind it lies a guard as long as the unsplit workspace, so
 * that an overrun is a finding and not a fault on the card.
 */
void *worker_workspace(void);
void worker_check_guard(void *workspace);

/* Ends the trial unless each float of the device's result is near the wanted one. */
void worker_check_result(const void *result, const float *wanted, size_t count, float tolerance);

#endif
