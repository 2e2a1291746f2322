/* The legacy API's lists of algorithms, with sliced sizes and those that fit first. */
#ifndef GS_CUDNN_LEGACY_LISTS_H
#define GS_CUDNN_LEGACY_LISTS_H

#include "cudnn/legacy/problem.h"
#include "cudnn/ranking.h"

struct gs_conv_lister {
    enum {
        GS_BY_HEURISTICS,
        GS_BY_TRIAL,
        GS_BY_TRIAL_IN_BUFFERS
    } way;
    struct gs_conv_buffers buffers; /* for the other ways, only a size of SIZE_MAX */
};

/* Serves the caller's call, and returns the library's status. */
int gs_conv_list(struct gs_call *call, const struct gs_conv *conv,
                 const struct gs_conv_lister *lister, const struct gs_conv_list *list);

unsigned gs_conv_entry_notes(const struct gs_conv_geometry *geometry, const gs_conv_result *entry);

#endif
