/* The decisions that both APIs share: which slices to run, and what size to report for them. */
#ifndef GS_CUDNN_SIZING_H
#define GS_CUDNN_SIZING_H

#include "cudnn/ranking.h"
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

/* Identifies a convolution's workspace to slicing/. The caller fills in the method. */
struct gs_workspace gs_conv_workspace_of(enum gs_workspace_use use, int major,
                                         const struct gs_conv_geometry *geometry);

/* One algorithm or engine on one convolution. */
struct gs_conv_sizing {
    const struct gs_conv_geometry *geometry;
    struct gs_workspace workspace;
    struct gs_slice_search search; /* with no `most` or `threshold`; its step keeps the alignment */
    uint64_t lesser_step;          /* the step for the least alignment that will do, or 0 */
};

/* Slices of up to `most` samples that fit `bytes`; where none do, those that need the least. */
struct gs_slicing gs_conv_search(const struct gs_conv_sizing *sizing, uint64_t most,
                                 uint64_t bytes);

/*
 * The slices for a convolution that needs `whole` bytes unsliced, with the size to report for them.
 * If it stays whole there are no items, and the size is `whole`.
 */
struct gs_slicing gs_conv_choose(const struct gs_conv_sizing *sizing, uint64_t whole,
                                 struct gs_allowance allowance);

/* Call it when the program is given that size, whole or sliced. It goes to slicing/told. */
void gs_conv_remember_size(const struct gs_workspace *workspace, struct gs_slicing reported);

/* Whether a method whose reported size is `bytes` should give way to another. */
static inline bool gs_conv_is_oversized(uint64_t bytes, struct gs_allowance allowance)
{
    return bytes > gs_max(allowance.most, allowance.aim);
}

/* gs_conv_rank, after filling in the two flags that follow from the setting and the free memory. */
void gs_conv_order_list(struct gs_ranking *ranking, int *order);

/* Why a convolution whose workspace is too large was not sliced. */
const char *gs_conv_why_unsliced(const struct gs_conv_geometry *geometry);

#endif
