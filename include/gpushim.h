/*
 * gpushim's optional API. A program needs none of it to run under libgpushim.so.
 *
 * The functions are weak, so a position-independent program links without the library and finds
 * them null when it is not preloaded:
 *
 *     struct gpushim_usage usage;
 *     if (gpushim_get_usage && gpushim_get_usage(0, &usage, sizeof usage) == GPUSHIM_OK)
 *         printf("%" PRIu64 " bytes\n", usage.used);
 */
#ifndef GPUSHIM_H
#define GPUSHIM_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifndef GPUSHIM_FUNCTION
#define GPUSHIM_FUNCTION __attribute__((weak))
#endif

#define GPUSHIM_VERSION "0.1.0"
#define GPUSHIM_NO_LIMIT UINT64_MAX

enum {
    GPUSHIM_OK = 0,
    GPUSHIM_BAD_ARGUMENT = 1,
    GPUSHIM_INACTIVE = 2 /* the program has not started CUDA, or the shim is off */
};

/* In bytes, on one device. Later versions may add fields at the end. */
struct gpushim_usage {
    uint64_t used;       /* by this process */
    uint64_t group_used; /* by its whole group; the same as `used` if it has none */
    uint64_t limit;      /* or GPUSHIM_NO_LIMIT */
    uint64_t spilled;    /* to host memory; it is outside the limit */
};

/* The version of the library that is loaded. */
GPUSHIM_FUNCTION const char *gpushim_version(void);

/* `device` is a CUDA ordinal, and `size` is sizeof *usage. It never starts CUDA. */
GPUSHIM_FUNCTION int gpushim_get_usage(int device, struct gpushim_usage *usage, size_t size);

#ifdef __cplusplus
}
#endif

#endif
