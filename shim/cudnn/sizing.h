/* When a convolution's workspace is too large, and into which slices it goes, for both APIs. */
#ifndef GS_CUDNN_SIZING_H
#define GS_CUDNN_SIZING_H

#include "budget/memory.h"
#include "budget/slices.h"
#include "cudnn/geometry.h"
#include "settings/settings.h"

#define GS_UNSLICED ((struct gs_slicing){0, GS_UNLIMITED})

static inline bool gs_conv_may_rescue(void)
{
    const struct gs_settings *settings = gs_settings();
    return settings->mode == GS_MODE_ON && settings->conv_workspace != GS_UNLIMITED;
}

/* Whether a workspace is large enough that the threshold must be looked at. It makes no call. */
static inline bool gs_conv_may_pass_threshold(uint64_t workspace)
{
    return gs_may_intervene() && workspace > gs_lowest_threshold(gs_settings()->conv_workspace);
}

bool gs_conv_passes_threshold(uint64_t workspace);

/* What the device has left. A zeroed one asks the driver when it is first needed, and only then. */
struct gs_conv_room {
    bool is_known;
    uint64_t bytes;
};

/* Whether it is worth giving up an algorithm for, which may cost much more than slicing. */
bool gs_conv_is_oversized(uint64_t workspace, struct gs_conv_room *room);

bool gs_conv_exceeds_room(uint64_t workspace, struct gs_conv_room *room);

/* One algorithm or engine on one convolution. */
struct gs_conv_sizing {
    const struct gs_conv_geometry *geometry;
    uint64_t step;        /* slices of a multiple of this keep the tensors' alignment */
    uint64_t lesser_step; /* the same for the least alignment that will do, if that is another */
    gs_workspace_query *query;
    void *context;
};

/* Slices of up to `most` samples that fit `bytes`; where none do, those that need the least. */
struct gs_slicing gs_conv_search(const struct gs_conv_sizing *sizing, uint64_t most,
                                 uint64_t bytes);

enum gs_conv_purpose {
    GS_TO_COMPARE,
    GS_TO_TELL
};

/*
 * The slices for a convolution that needs `whole` bytes unsliced; no items if it stays whole. They
 * need no more than was ever told for the hash `shape`.
 */
struct gs_slicing gs_conv_choose(const struct gs_conv_sizing *sizing, uint64_t shape,
                                 uint64_t whole, enum gs_conv_purpose purpose);

/* The same, however short memory is now. They run in any size that was told. */
struct gs_slicing gs_conv_settled(const struct gs_conv_sizing *sizing, uint64_t shape,
                                  uint64_t whole);

/* Names a shape among the told ones. `method` is all that decides its workspace. */
uint64_t gs_conv_shape(int major, const void *method, size_t bytes);

/* Why a convolution whose workspace is too large was not sliced. */
const char *gs_conv_why_unsliced(const struct gs_conv_geometry *geometry);

#endif
