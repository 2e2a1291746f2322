/* The groups of fields that several kinds of record share. */
#ifndef GS_RECORD_FIELDS_H
#define GS_RECORD_FIELDS_H

#include "base/figures.h"
#include "frameworks/watcher.h"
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

/* For a failure that may be of memory: whose it was, who else had the card, and how it had grown.
 */
void gs_fields_shortage(struct gs_text *json, const struct gs_call *call, int status,
                        const struct gs_details *details);

/* The device of the latest such failure, or -1. */
int gs_fields_latest_device(void);

/* Adds `holders`, if others have a fair part of the device. It may load NVML. */
void gs_fields_holders(struct gs_text *json, int device);

/* Adds nothing for a place with no file. */
void gs_fields_place(struct gs_text *json, const char *key, const struct gs_place *place);

#endif
