#ifndef GS_DRIVER_FREES_H
#define GS_DRIVER_FREES_H

#include <stdbool.h>

/* Whether any stream but this one has freed memory in its own order. */
bool gs_other_streams_have_freed(const void *stream);

#endif
