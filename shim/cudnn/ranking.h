/* Which algorithm or engine may stand in for another, and the order of a list. No CUDA call. */
#ifndef GS_CUDNN_RANKING_H
#define GS_CUDNN_RANKING_H

#include "cudnn/geometry.h"

/* A set of numerical notes is a mask of these. */
#define GS_NOTE(name) (1U << CUDNN_NUMERICAL_NOTE_##name)

/* The notes that a legacy algorithm would have as an engine. */
unsigned gs_conv_algorithm_notes(const struct gs_conv_geometry *geometry, int algorithm,
                                 int math_type);

enum gs_fidelity {
    GS_FAITHFUL,    /* as deterministic and as precise */
    GS_TRANSFORMED, /* the same, but by FFT or Winograd, on data of 32 bits or more */
    GS_UNFAITHFUL,
};

enum gs_fidelity gs_conv_fidelity(const struct gs_conv_geometry *geometry, unsigned original,
                                  unsigned substitute);

enum gs_fit {
    GS_FITS,
    GS_SIZE_UNKNOWN,
    GS_OVERSIZED,
    GS_UNUSABLE,
};

struct gs_candidate {
    enum gs_fit fit;
    enum gs_fidelity fidelity; /* to the first choice */
    unsigned notes;
};

struct gs_ranking {
    const struct gs_candidate *candidates; /* in the library's order */
    int count;
    int wanted;                /* how many the caller will see */
    bool first_cannot_run;     /* its workspace is more than the device has left */
    int first;                 /* the first choice; a caller skips what comes before it */
    bool prefers_tensor_cores; /* to the library's order, among substitutes that are as exact */
};

/* Fills `order` with the candidates' indices, those that fit first. */
void gs_conv_rank(const struct gs_ranking *ranking, int *order);

/*
 * The oversized candidate that a caller would have taken, if it now takes the entry at `place` of
 * that order; or -1. A caller takes the first entry whose notes it accepts.
 */
int gs_conv_overtaken(const struct gs_ranking *ranking, const int *order, int place);

static inline bool gs_loses_tensor_cores(unsigned original, unsigned substitute)
{
    return original & ~substitute & GS_NOTE(TENSOR_CORE);
}

#endif
