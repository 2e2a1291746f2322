/* The calls that make contexts: admission.c lets them in, and context_memory.c charges them. */
#ifndef GS_DRIVER_ADMISSION_H
#define GS_DRIVER_ADMISSION_H

#include "record/record.h"

/* The arguments of cuDevicePrimaryCtxRetain, or of any cuCtxCreate. */
struct gs_context_request {
    struct gs_call *call;
    void **context;
    int device;
    unsigned flags;
    void *parameters;
    int parameter_count;
    struct gs_allocation allocation; /* the context's own memory, under count_context */
};

int gs_forward_context_request(const struct gs_context_request *request);

/* The same under count_context. A context that the limit refuses is ended again. */
int gs_make_counted_context(struct gs_context_request *request);

/* Counts the contexts from cuCtxCreate, which the driver does not list. */
void gs_count_created_contexts(int change);

#endif
