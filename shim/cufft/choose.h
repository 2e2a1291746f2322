/* Choosing a schedule from the sizes that the library reports. */
#ifndef GS_CUFFT_CHOOSE_H
#define GS_CUFFT_CHOOSE_H

#include "cufft/plans.h"
#include "cufft/schedule.h"

struct gs_fft_goal {
    uint64_t whole; /* the work area of the unsplit plan, or GS_UNLIMITED if unknown */
    uint64_t threshold;
    uint64_t axis_floor; /* splitting by axis is worth its cost only above this work area */
};

/* The goal that the settings and the free memory give. */
struct gs_fft_goal gs_fft_goal(uint64_t whole);

/* A schedule that needs less than the whole plan. Returns NULL, or why there is none. */
const char *gs_fft_choose(const struct gs_fft_plan *plan, const struct gs_fft_goal *goal,
                          struct gs_fft_schedule *schedule);

/* Remembers that a caller knows this schedule's size. */
void gs_fft_tell(const struct gs_fft_plan *plan, const struct gs_fft_schedule *schedule);

/* The schedule whose size a caller was last told for this shape, if any. */
bool gs_fft_told(const struct gs_fft_plan *plan, struct gs_fft_schedule *schedule);

#endif
