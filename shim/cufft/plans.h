/* What the shim knows of each of the program's cuFFT handles. */
#ifndef GS_CUFFT_PLANS_H
#define GS_CUFFT_PLANS_H

#include "cufft/request.h"

#define GS_FFT_MAX_PROPERTIES 8

/* What has been set on a handle, and must be set on every plan that stands in for it. */
struct gs_fft_options {
    bool caller_allocates;
    bool has_stream;
    bool has_area;
    void *stream;
    void *area;
    int property_count;
    struct {
        int name;
        long long value;
    } properties[GS_FFT_MAX_PROPERTIES];
    const char *obstacle; /* why no other plan can stand in for this one, or NULL */
    bool several_gpus;    /* so a size is an array */
};

/*
 * The handle of a split plan never gets the smaller work area, so an exec that bypasses us fails
 * and cannot overrun it. cuFFT allows one thread on a plan at a time, so a plan has no lock.
 */
struct gs_fft_plan {
    struct gs_library *library;
    struct gs_fft_options options;
    bool planned;
    bool has_failed; /* a failed try can leave a handle failing for good */
    bool has_shape;
    bool awaits_area; /* the program allocates it, and was told of a size above 0 */
    enum gs_fft_form form;
    struct gs_fft_shape shape;
    uint64_t least_told_before; /* what gs_told_least gave when it was planned */
    struct gs_fft_split *split;
    const struct gs_fft_split *part_of; /* set if the handle is a sub-plan, and not the program's */
};

/*
 * cuFFT reuses numbers, so one that the program has destroyed may now be a sub-plan's. Destroying
 * it twice is harmless without the shim, and must stay so.
 */
static inline bool gs_fft_is_sub_plan(const struct gs_fft_plan *plan)
{
    return plan && plan->part_of;
}

/* Starts the record of a new handle. NULL if there is no memory for it. */
struct gs_fft_plan *gs_fft_plan_add(struct gs_library *library, cufftHandle handle);

struct gs_fft_plan *gs_fft_plan_find(struct gs_library *library, cufftHandle handle);

/* The same for a sub-plan of `split`. */
bool gs_fft_plan_add_part(struct gs_library *library, const struct gs_fft_split *split,
                          cufftHandle handle);

/* Until then no exec needs a look at the table. */
bool gs_fft_has_ever_split(void);

/* Ends the record of a handle, and gives its split, if it has one. */
struct gs_fft_split *gs_fft_plan_remove(struct gs_library *library, cufftHandle handle);

#endif
