/* Into which slices a convolution goes, and what size it is then told, for both APIs. */
#ifndef GS_CUDNN_SIZING_H
#define GS_CUDNN_SIZING_H

#include "cudnn/geometry.h"
#include "slicing/allowance.h"
#include "slicing/search.h"

#define GS_UNSLICED ((struct gs_slicing){0, GS_UNLIMITED})

static inline bool gs_conv_may_rescue(void)
{
    return gs_workspace_setting(GS_FOR_LEGACY_CONVOLUTION) != GS_UNLIMITED;
}

static inline bool gs_conv_is_auto(void)
{
    return gs_workspace_setting(GS_FOR_LEGACY_CONVOLUTION) == GS_AUTO;
}

/* What a convolution's workspace is for. It has no method yet. */
struct gs_workspace gs_conv_workspace_of(enum gs_workspace_use use, int major,
                                         const struct gs_conv_geometry *geometry);

/* One algorithm or engine on one convolution. */
struct gs_conv_sizing {
    const struct gs_conv_geometry *geometry;
    struct gs_workspace workspace;
    uint64_t step;        /* slices of a multiple of this keep the tensors' alignment */
    uint64_t lesser_step; /* the same for the least alignment that will do, if that is another */
    gs_workspace_query *query;
    void *context;
};

/* Slices of up to `most` samples that fit `bytes`; where none do, those that need the least. */
struct gs_slicing gs_conv_search(const struct gs_conv_sizing *sizing, uint64_t most,
                                 uint64_t bytes);

/*
 * The slices for a convolution that needs `whole` bytes unsliced, with the size to tell for them.
 * If it stays whole there are no items, and the size is `whole`.
 */
struct gs_slicing gs_conv_choose(const struct gs_conv_sizing *sizing, uint64_t whole,
                                 struct gs_allowance allowance);

/* Call it when the program is told that size. */
void gs_conv_note_told(const struct gs_workspace *workspace, struct gs_slicing told);

/* Whether a method that is told `bytes` should give way to another. */
static inline bool gs_conv_is_oversized(uint64_t bytes, struct gs_allowance allowance)
{
    return bytes > gs_max(allowance.most, allowance.aim);
}

/* Whether an oversized method could not have run, and is not merely above a set size. */
bool gs_conv_cannot_run(uint64_t bytes);

/* Why a convolution whose workspace is too large was not sliced. */
const char *gs_conv_why_unsliced(const struct gs_conv_geometry *geometry);

#endif
