/* How a plan is run as smaller ones. Pure arithmetic, with no CUDA call. */
#ifndef GS_CUFFT_SCHEDULE_H
#define GS_CUFFT_SCHEDULE_H

#include "cufft/shape.h"
#include "slicing/search.h"

#define GS_FFT_MAX_LOOPS 2

/* A dimension that a sub-plan's batch cannot cover, so the pass is run once for each index. */
struct gs_fft_loop {
    long long count;
    uint64_t bytes[2]; /* between indices, on each side */
};

/* A batched transform that is run in slices. */
struct gs_fft_pass {
    struct gs_fft_shape shape;
    enum gs_fft_side buffer[2]; /* which of the caller's buffers it reads, and which it writes */
    struct gs_fft_loop loops[GS_FFT_MAX_LOOPS];
    struct gs_slicing slicing;
};

struct gs_fft_schedule {
    struct gs_fft_pass passes[GS_FFT_MAX_RANK];
    int pass_count;
    int row_pass; /* the pass whose type is the caller's */
    bool safe_in_place;
};

/* Why no schedule is right for this layout, or NULL. The functions below assume NULL. */
const char *gs_fft_layout_obstacle(const struct gs_fft_shape *shape);

/* One pass over the batch, in a single slice. */
void gs_fft_schedule_batch(const struct gs_fft_shape *shape, struct gs_fft_schedule *schedule);

/* Which two axes of a volume share a 2-D pass, in the order of preference. */
enum gs_fft_pairing {
    GS_FFT_INNER_PAIR, /* slabs of planes, and the first axis */
    GS_FFT_OUTER_PAIR, /* rows, and the first two axes; gaps between the rows then cost no loop */
    GS_FFT_NO_PAIR,    /* one pass for each axis, which needs the least work area */
    GS_FFT_PAIRINGS
};

/* Passes over the axes, each in a single slice. Returns NULL, or why that cannot be done. */
const char *gs_fft_schedule_axes(const struct gs_fft_shape *shape, enum gs_fft_pairing pairing,
                                 struct gs_fft_schedule *schedule);

/* Slices must start at a multiple of this many items, or the real side would be misaligned. */
uint64_t gs_fft_slice_step(const struct gs_fft_shape *shape);

uint64_t gs_fft_schedule_workspace(const struct gs_fft_schedule *schedule);
uint64_t gs_fft_exec_count(const struct gs_fft_schedule *schedule);

struct gs_fft_exec {
    int pass;
    bool is_remainder;
    uint64_t offset[2]; /* in bytes, into the buffers that the pass names */
};

/* Calls `run` for each exec in order, until one returns other than 0, and returns that. */
int gs_fft_each_exec(const struct gs_fft_schedule *schedule, bool in_place,
                     int (*run)(void *context, const struct gs_fft_exec *exec), void *context);

#endif
