/* The groups of fields that several kinds of record share. */
#ifndef GS_RECORD_FIELDS_H
#define GS_RECORD_FIELDS_H

#include "budget/figures.h"
#include "record/record.h"

const char *gs_call_name(const struct gs_call *call);

/* `api`, `call` and `args`. */
void gs_fields_call(struct gs_text *json, const struct gs_call *call,
                    const struct gs_details *details);

void gs_fields_status(struct gs_text *json, const struct gs_library *library, int status);
void gs_fields_refuser(struct gs_text *json, enum gs_refuser refuser);

/* `device`, `memory`, `caller` and `nested`. Gives the memory, whose total is 0 if unknown. */
struct gs_memory gs_fields_circumstances(struct gs_text *json, const struct gs_call *call,
                                         const struct gs_details *details);

#endif
