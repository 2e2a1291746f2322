/* The notices that come from a job's Python: where it ran out of memory, and what ended it. */
#ifndef GS_RECORD_PYTHON_H
#define GS_RECORD_PYTHON_H

#include <stdbool.h>

/* Starts to watch, if there is a Python. */
void gs_record_python(void);

/* Of an exception that has nothing to do with the GPU. */
extern bool gs_python_ended_of_other_error;

#endif
