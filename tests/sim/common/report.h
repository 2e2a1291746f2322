#ifndef GPUSIM_REPORT_H
#define GPUSIM_REPORT_H

#include <stdarg.h>
#include <stddef.h>

void sim_trace(const char *format, ...) __attribute__((format(printf, 1, 2)));
void sim_vtrace(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));
_Noreturn void sim_abort(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void sim_vabort(const char *format, va_list arguments)
    __attribute__((format(printf, 1, 0)));

/* Zeroed memory for the simulator's own books. It aborts rather than fake a CUDA failure. */
void *sim_calloc(size_t count, size_t bytes) __attribute__((returns_nonnull));

#endif
