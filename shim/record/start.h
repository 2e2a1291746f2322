#ifndef GS_RECORD_START_H
#define GS_RECORD_START_H

#include "process/text.h"

/* Adds the fields of a `start` record. It calls CUDA, so hold no lock. */
void gs_start_add(struct gs_text *json);

#endif
