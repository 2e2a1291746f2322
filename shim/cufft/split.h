/* The real plans that stand in for one of the program's, and their shared work area. */
#ifndef GS_CUFFT_SPLIT_H
#define GS_CUFFT_SPLIT_H

#include "cufft/plans.h"
#include "cufft/schedule.h"
#include "memory/blocks.h"

struct gs_fft_split {
    struct gs_library *library;
    void *context;
    struct gs_fft_schedule schedule;
    cufftHandle handles[2 * GS_FFT_MAX_RANK];
    int handle_count;
    int first_handle[GS_FFT_MAX_RANK]; /* of each pass; its remainder's, if any, is the next */
    uint64_t workspace;                /* what the sub-plans need */
    uint64_t told;                     /* what the program is told, which may be more */
    void *area;                        /* that the sub-plans have now */
    struct gs_block own_area;
    bool has_run;

    /* For an exec whose slices would overwrite each other. */
    bool has_whole;
    cufftHandle whole;
    size_t whole_workspace;
    struct gs_block captured_scratch; /* whose address a graph holds, so it goes with the plan */
};

/* Sizes the plan's shape, or a pass of it, on a spare handle with the plan's properties. */
int gs_fft_query(const struct gs_fft_plan *plan, const struct gs_fft_shape *shape, size_t *size);

/*
 * Makes every sub-plan on a fresh handle. The split's copy of the schedule has their exact sizes.
 * Nothing is left after a failure.
 */
int gs_fft_split_make(const struct gs_fft_plan *plan, const struct gs_fft_schedule *schedule,
                      struct gs_fft_split **made);

/* Gives it the work area that the plan's options call for, and the whole plan if it may need it. */
int gs_fft_split_complete(struct gs_call *call, const struct gs_fft_plan *plan,
                          struct gs_fft_split *split);

/* Memory of gpushim's own. Returns cuFFT's status, and records a failure as one inside `call`. */
int gs_fft_allocate(struct gs_call *call, void *context, uint64_t bytes, struct gs_block *block);

int gs_fft_split_set_area(struct gs_fft_split *split, void *area);
int gs_fft_split_set_policy(struct gs_fft_split *split, int policy, size_t *size);
int gs_fft_split_set_stream(struct gs_fft_split *split, void *stream);

void gs_fft_split_destroy(struct gs_fft_split *split);

/* Destroys a handle, and whatever stands in for it. */
int gs_fft_plan_destroy(struct gs_library *library, cufftHandle handle);

static inline bool gs_fft_is_by_axis(const struct gs_fft_plan *plan,
                                     const struct gs_fft_schedule *schedule)
{
    return schedule->passes[0].shape.rank != plan->shape.rank;
}

/* Whether one plan does it all: the program's own, made again on a fresh handle. */
static inline bool gs_fft_is_whole(const struct gs_fft_plan *plan,
                                   const struct gs_fft_schedule *schedule)
{
    return !gs_fft_is_by_axis(plan, schedule) && gs_fft_exec_count(schedule) == 1;
}

#endif
