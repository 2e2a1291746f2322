/*
 * How the cuFFT and cuDNN stand-ins reach the driver: as the real libraries do, by dlopen and by
 * dlsym on exact names. Each library has its own copy of this state.
 */
#ifndef GPUSIM_CLIENT_DRIVER_H
#define GPUSIM_CLIENT_DRIVER_H

#include "gpusim.h"

#include <cuda.h>

#define CLIENT_DRIVER_CALLS(X)                                                                     \
    X(cuInit)                                                                                      \
    X(cuDeviceGetCount)                                                                            \
    X(cuDeviceGetAttribute)                                                                        \
    X(cuDevicePrimaryCtxRetain)                                                                    \
    X(cuCtxGetCurrent)                                                                             \
    X(cuCtxSetCurrent)                                                                             \
    X(cuCtxGetDevice)                                                                              \
    X(cuCtxGetId)                                                                                  \
    X(cuCtxSynchronize_v2)                                                                         \
    X(cuMemAlloc_v2)                                                                               \
    X(cuMemFree_v2)                                                                                \
    X(cuMemGetAddressRange_v2)                                                                     \
    X(cuMemcpy)                                                                                    \
    X(cuStreamIsCapturing)                                                                         \
    X(cuStreamSynchronize)                                                                         \
    X(gpusim_resolve)                                                                              \
    X(gpusim_enqueue)                                                                              \
    X(gpusim_load_code)                                                                            \
    X(gpusim_violation)                                                                            \
    X(gpusim_trace)                                                                                \
    X(gpusim_computes)

struct client_driver {
#define CLIENT_FIELD(name) __typeof__(name) *(name);
    CLIENT_DRIVER_CALLS(CLIENT_FIELD)
#undef CLIENT_FIELD
};

/* A primary context keeps its handle over a reset, but not its id. */
struct client_context {
    CUcontext handle;
    unsigned long long id;
};

/* NULL where there is no simulated driver. Makes no CUDA call. */
const struct client_driver *client_driver(void);

/* The current context, which becomes device 0's primary one if there is none. */
CUresult client_enter_context(struct client_context *context);

/* Makes a device's primary context current. */
CUresult client_enter_device(int device, struct client_context *context);

/* A violation unless `owner` is the current context. */
void client_require_context(const struct client_context *owner, const char *what);

/* False if the switch `name` is set, and below the card's 10 * major + minor capability. */
bool client_has_code_for_card(const char *name);

/* The library's first run takes as much for its code as the switch `name` says, unseen. */
bool client_has_loaded_code(const char *name);

bool client_is_capturing(CUstream stream);

_Noreturn void client_violation(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
