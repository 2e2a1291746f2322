/* The groups of fields that several kinds of record share. */
#ifndef GS_RECORD_FIELDS_H
#define GS_RECORD_FIELDS_H

#include "base/figures.h"
#include "record/record.h"

/* `api`, `call` and `args`. */
void gs_fields_call(struct gs_text *json, const struct gs_call *call,
                    const struct gs_details *details);

void gs_fields_status(struct gs_text *json, const struct gs_library *library, int status);
void gs_fields_refuser(struct gs_text *json, enum gs_refuser refuser);

/* `device`, `memory`, `caller` and `nested`. */
void gs_fields_circumstances(struct gs_text *json, const struct gs_call *call,
                             const struct gs_details *details);

/*
 * The figures of the allocation's device, or with NULL of this thread's. The card's own can be had
 * only for the device of this thread's context; for another, `total` is 0.
 */
bool gs_fields_find_memory(struct gs_memory *memory, const struct gs_allocation *allocation);

/* Adds only `device` and `memory`. */
void gs_fields_memory(struct gs_text *json, const struct gs_allocation *allocation);

#endif
