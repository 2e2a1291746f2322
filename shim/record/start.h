/* What a process is made of. These call CUDA, so hold no lock. */
#ifndef GS_RECORD_START_H
#define GS_RECORD_START_H

#include "base/call.h"
#include "vendor/compatibility.h"

/* Adds the fields of a `start` record. */
void gs_start_add(struct gs_text *json);

/* Adds `devices` and `libraries`. */
void gs_inventory_add(struct gs_text *json);

/* It grows when the driver is initialised, and when a library is found. */
unsigned gs_inventory_size(void);

#endif
