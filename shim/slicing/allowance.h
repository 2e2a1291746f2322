/* How large a workspace may be before its FFT is split or its convolution sliced. */
#ifndef GS_SLICING_ALLOWANCE_H
#define GS_SLICING_ALLOWANCE_H

#include "base/figures.h"
#include "settings/settings.h"
#include "slicing/told.h"

struct gs_allowance {
    uint64_t most;     /* a workspace up to this stays whole */
    uint64_t aim;      /* the slices of a larger one should fit in this */
    bool is_threshold; /* it was set or told, and is not what can be had */
};

#define GS_LEAVE_WHOLE ((struct gs_allowance){.most = GS_UNLIMITED})

static inline struct gs_allowance gs_threshold_of(uint64_t bytes)
{
    return (struct gs_allowance){bytes, bytes, true};
}

/* fft_workspace or conv_workspace: a size, GS_AUTO or GS_UNLIMITED. */
static inline uint64_t gs_workspace_setting(enum gs_workspace_use use)
{
    const struct gs_settings *settings = gs_settings();
    if (settings->mode != GS_MODE_ON)
        return GS_UNLIMITED;
    return use == GS_FOR_FFT ? settings->fft_workspace : settings->conv_workspace;
}

/* A workspace with only its use and this thread's device filled in. */
struct gs_workspace gs_workspace_here(enum gs_workspace_use use);

/* False if a workspace of `bytes` stays whole whatever its shape, which then need not be read. */
bool gs_workspace_may_be_cut(enum gs_workspace_use use, uint64_t bytes);

/* For a workspace that needs `whole` bytes unsliced. It may ask the driver and Python. */
struct gs_allowance gs_allowance_for(const struct gs_workspace *workspace, uint64_t whole);

/* A size that was told for slices of this batch or a larger one, and still binds; or GS_UNLIMITED.
 */
uint64_t gs_size_relied_on(const struct gs_workspace *workspace);

/*
 * Whether the caller may keep a size, or give one plan's area to another. The four frameworks do
 * not, but under a set size all callers are treated alike.
 */
bool gs_caller_may_keep_sizes(enum gs_workspace_use use);

/*
 * The size to tell for slices that need `needed`. A caller that may keep it is told all of the aim,
 * which is what the largest batch that stays whole may need.
 */
uint64_t gs_size_of_slices(enum gs_workspace_use use, struct gs_allowance allowance,
                           uint64_t needed);

/* Call it when a program that allocates the workspace itself is told its whole size. */
void gs_note_whole_size(const struct gs_workspace *workspace, uint64_t bytes);

#endif
