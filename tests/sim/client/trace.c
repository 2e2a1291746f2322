#include "trace.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct client_trace client_trace_begin(const char *call)
{
    const char *file = getenv("GPUSIM_TRACE");
    return (struct client_trace){.call = call, .enabled = file && *file && client_driver()};
}

void client_trace_add(struct client_trace *trace, const char *format, ...)
{
    if (!trace->enabled || trace->length + 1 >= sizeof trace->pairs)
        return;
    trace->pairs[trace->length++] = ' ';

    va_list arguments;
    va_start(arguments, format);
    int added = vsnprintf(trace->pairs + trace->length, sizeof trace->pairs - trace->length, format,
                          arguments);
    va_end(arguments);
    trace->length += (size_t)added;
}

void client_trace_list(struct client_trace *trace, const char *key, const int64_t *values,
                       int count)
{
    char list[192] = "";
    size_t length = 0;
    for (int i = 0; trace->enabled && i < count && length < sizeof list; i++)
        length += (size_t)snprintf(list + length, sizeof list - length, "%s%" PRId64, i ? "x" : "",
                                   values[i]);
    client_trace_add(trace, "%s=%s", key, list);
}

void client_trace_offset(struct client_trace *trace, const char *key, const void *address)
{
    if (!trace->enabled)
        return;

    /* Resolving first keeps a bad address from showing up as a failed driver call. */
    const struct client_driver *driver = client_driver();
    CUdeviceptr base;
    size_t bytes;
    if (address && driver->gpusim_resolve(address, 1) &&
        driver->cuMemGetAddressRange_v2(&base, &bytes, (CUdeviceptr)address) == CUDA_SUCCESS)
        client_trace_add(trace, "%s=%zu", key, (size_t)((CUdeviceptr)address - base));
    else
        client_trace_add(trace, "%s=none", key);
}

void client_trace_stream(struct client_trace *trace, CUstream stream)
{
    static const char *const names[] = {"default", "legacy", "per-thread"};
    uintptr_t value = (uintptr_t)stream;
    client_trace_add(trace, "stream=%s", value < 3 ? names[value] : "created");
}

void client_trace_end(const struct client_trace *trace, int status)
{
    if (trace->enabled)
        client_driver()->gpusim_trace("%s%s status=%d", trace->call, trace->pairs, status);
}
