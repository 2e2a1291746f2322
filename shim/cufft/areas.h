#ifndef GS_CUFFT_AREAS_H
#define GS_CUFFT_AREAS_H

#include "cufft/plans.h"

/* Call it before a plan is given the program's work area. It may split the plan, or refuse. */
int gs_fft_check_area(struct gs_call *call, struct gs_fft_plan *plan, cufftHandle handle,
                      void *area);

#endif
