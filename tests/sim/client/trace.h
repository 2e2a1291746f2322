/* One call's line in the trace: its name, then key=value pairs, and its status last. */
#ifndef GPUSIM_CLIENT_TRACE_H
#define GPUSIM_CLIENT_TRACE_H

#include "driver.h"

#include <stdint.h>

struct client_trace {
    const char *call;
    bool enabled;
    size_t length;
    char pairs[640];
};

struct client_trace client_trace_begin(const char *call);

void client_trace_add(struct client_trace *trace, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Adds key=4x3x16. */
void client_trace_list(struct client_trace *trace, const char *key, const int64_t *values,
                       int count);

/* Adds where an address lies within its allocation, or `none`. */
void client_trace_offset(struct client_trace *trace, const char *key, const void *address);

/* Adds `default`, `legacy`, `per-thread` or `created`. */
void client_trace_stream(struct client_trace *trace, CUstream stream);

void client_trace_end(const struct client_trace *trace, int status);

#endif
