/* Running something under the lock of this process's Python, with a bound on the wait for it. */
#ifndef GS_FRAMEWORKS_INTERPRETER_H
#define GS_FRAMEWORKS_INTERPRETER_H

#include <stdbool.h>
#include <stddef.h>

/*
 * Calls `task` with `data`, or with a copy of its `bytes` that is copied back, and returns its
 * result. False if there is no Python, a graph capture is open, or the lock cannot be had in time.
 */
bool gs_run_in_python(bool (*task)(void *data), void *data, size_t bytes);

#endif
