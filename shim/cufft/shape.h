/* What an FFT plan computes and where its items lie. Pure arithmetic, with no CUDA call. */
#ifndef GS_CUFFT_SHAPE_H
#define GS_CUFFT_SHAPE_H

#include <stdbool.h>
#include <stdint.h>

#define GS_FFT_MAX_RANK 3

enum gs_fft_kind {
    GS_FFT_C2C,
    GS_FFT_R2C,
    GS_FFT_C2R
};
enum gs_fft_precision {
    GS_FFT_SINGLE,
    GS_FFT_DOUBLE,
    GS_FFT_HALF,
    GS_FFT_BFLOAT16
};
enum gs_fft_side {
    GS_FFT_IN,
    GS_FFT_OUT
};

/* In elements of that side's own type. */
struct gs_fft_layout {
    long long embed[GS_FFT_MAX_RANK];
    long long stride;
    long long dist;
};

struct gs_fft_shape {
    enum gs_fft_kind kind;
    enum gs_fft_precision precision;
    int rank;
    long long n[GS_FFT_MAX_RANK];
    long long batch;
    bool advanced; /* else the embeds are NULL, and cuFFT ignores the strides and distances */
    struct gs_fft_layout layout[2];
};

/* False for sizes that are not positive, or so large that offsets could overflow. */
bool gs_fft_is_sane(const struct gs_fft_shape *shape);

bool gs_fft_is_real(const struct gs_fft_shape *shape, enum gs_fft_side side);
uint64_t gs_fft_element_bytes(const struct gs_fft_shape *shape, enum gs_fft_side side);

/* Both pointers of an exec, the real one too, must be aligned to this. */
uint64_t gs_fft_complex_bytes(const struct gs_fft_shape *shape);

/* The elements along an axis: n/2 + 1 along the last on the complex side of R2C or C2R. */
long long gs_fft_extent(const struct gs_fft_shape *shape, enum gs_fft_side side, int axis);

/* A side's real layout. Without embeds, the real side's rows are padded only in place. */
struct gs_fft_layout gs_fft_actual_layout(const struct gs_fft_shape *shape, enum gs_fft_side side,
                                          bool in_place);

/* The distance in elements between neighbours along an axis. */
long long gs_fft_axis_stride(const struct gs_fft_shape *shape, const struct gs_fft_layout *layout,
                             int axis);

uint64_t gs_fft_item_distance_bytes(const struct gs_fft_shape *shape, enum gs_fft_side side,
                                    bool in_place);

/* From the first byte to the last that the whole batch touches, out of place. */
uint64_t gs_fft_span_bytes(const struct gs_fft_shape *shape, enum gs_fft_side side);

/* Whether no two elements of a side share an address. This and the next two say no in doubt. */
bool gs_fft_is_disjoint(const struct gs_fft_shape *shape, enum gs_fft_side side);

/* Whether, in place, each item's output covers no other item's input. */
bool gs_fft_items_stay_in_place(const struct gs_fft_shape *shape);

/* The same for each row. */
bool gs_fft_rows_stay_in_place(const struct gs_fft_shape *shape);

/* A bound on the work area that needs no size query. */
uint64_t gs_fft_worst_workspace(const struct gs_fft_shape *shape);

/* Whether a length has a prime factor above 127. */
bool gs_fft_needs_bluestein(const struct gs_fft_shape *shape);

/* Of the transform alone: not of its batch, nor of its layout, which may depend on the batch. */
uint64_t gs_fft_hash(const struct gs_fft_shape *shape, uint64_t salt);

#endif
