/* The real plans that stand in for one of the program's, and their shared work area. */
#ifndef GS_CUFFT_SPLIT_H
#define GS_CUFFT_SPLIT_H

#include "budget/ledger.h"
#include "cufft/plans.h"
#include "cufft/schedule.h"

struct gs_fft_split {
    struct gs_library *library;
    void *context;
    struct gs_fft_schedule schedule;
    cufftHandle handles[2 * GS_FFT_MAX_RANK];
    int handle_count;
    int first_handle[GS_FFT_MAX_RANK]; /* of each pass; its remainder's, if any, is the next */
    uint64_t workspace;
    struct gs_block own_area;

    /* The whole plan, for an exec whose slices would overwrite each other. */
    bool has_whole;
    cufftHandle whole;
    size_t whole_workspace;
    struct gs_block whole_area;
};

/* The form in which the sub-plans of a schedule are made. */
enum gs_fft_form gs_fft_sub_form(const struct gs_fft_plan *plan, bool by_axis);

/* Sizes a shape on a spare handle, with the plan's properties. */
int gs_fft_query(const struct gs_fft_plan *plan, enum gs_fft_form form,
                 const struct gs_fft_shape *shape, size_t *size);

/*
 * Makes every sub-plan on a fresh handle, and corrects the schedule to their exact sizes. Nothing
 * is left after a failure.
 */
int gs_fft_split_make(const struct gs_fft_plan *plan, struct gs_fft_schedule *schedule,
                      struct gs_fft_split **made);

/* Gives it the work area that the plan's options call for. */
int gs_fft_split_provide_area(struct gs_call *call, const struct gs_fft_plan *plan,
                              struct gs_fft_split *split);

int gs_fft_split_set_area(struct gs_fft_split *split, void *area);
int gs_fft_split_set_stream(struct gs_fft_split *split, void *stream);

/* Plans the whole and allocates its work area, unless that is done. Not during a capture. */
int gs_fft_split_prepare_whole(struct gs_call *call, const struct gs_fft_plan *plan);

void gs_fft_split_destroy(struct gs_fft_split *split);

static inline bool gs_fft_is_by_axis(const struct gs_fft_plan *plan,
                                     const struct gs_fft_schedule *schedule)
{
    return schedule->passes[0].shape.rank != plan->shape.rank;
}

#endif
