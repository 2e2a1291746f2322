/* Choosing a schedule from the sizes that the library reports. */
#ifndef GS_CUFFT_CHOOSE_H
#define GS_CUFFT_CHOOSE_H

#include "cufft/plans.h"
#include "cufft/schedule.h"
#include "slicing/told.h"

/* What the plan's work area is for. */
struct gs_workspace gs_fft_workspace(const struct gs_fft_plan *plan);

/*
 * A schedule that fits `threshold`, or else the one that needs the least. It must need less than
 * `whole`, which is GS_UNLIMITED if unknown. Returns NULL and a schedule for the caller to free, or
 * why there is none.
 */
const char *gs_fft_choose(const struct gs_fft_plan *plan, uint64_t whole, uint64_t threshold,
                          struct gs_fft_schedule **chosen);

#endif
