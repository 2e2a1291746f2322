#include "client/trace.h"
#include "common/stubs.h"

#include <cufft.h>

int sim_unsupported(const char *name)
{
    struct client_trace trace = client_trace_begin(name);
    client_trace_end(&trace, CUFFT_NOT_SUPPORTED);
    return CUFFT_NOT_SUPPORTED;
}
