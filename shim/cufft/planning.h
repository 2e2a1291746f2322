#ifndef GS_CUFFT_PLANNING_H
#define GS_CUFFT_PLANNING_H

#include "cufft/plans.h"

/* The hook of every planning and sizing call. Its arguments are those of gs_fft_forward. */
int gs_fft_serve(struct gs_call *call, enum gs_fft_verb verb, const struct gs_fft_request *request,
                 cufftHandle *handle, size_t *size);

/* Call it before a plan is given the program's work area. It may split the plan, or refuse. */
int gs_fft_check_area(struct gs_call *call, struct gs_fft_plan *plan, cufftHandle handle,
                      void *area);

#endif
