/* The four floating-point formats. Kernels compute in double, and round once as they store. */
#ifndef GPUSIM_CLIENT_NUMBERS_H
#define GPUSIM_CLIENT_NUMBERS_H

#include <stddef.h>
#include <stdint.h>

enum client_format {
    CLIENT_FLOAT,
    CLIENT_DOUBLE,
    CLIENT_HALF,
    CLIENT_BFLOAT16,
};

size_t client_format_bytes(enum client_format format);
const char *client_format_name(enum client_format format);

/* Move `count` numbers between a dense array and memory where they lie `stride` numbers apart. */
void client_load(enum client_format format, double *to, const void *from, int64_t stride,
                 int64_t count);
void client_store(enum client_format format, void *to, int64_t stride, const double *from,
                  int64_t count);

/* Rounds each value to the nearest that the format can hold. */
void client_round(enum client_format format, double *values, int64_t count);

#endif
