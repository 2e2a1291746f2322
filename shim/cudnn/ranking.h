/* Which algorithm or engine may stand in for another, and the order of a list. No CUDA call. */
#ifndef GS_CUDNN_RANKING_H
#define GS_CUDNN_RANKING_H

#include "cudnn/geometry.h"

/* A set of numerical notes is a mask of these. */
#define GS_NOTE(name) (1U << CUDNN_NUMERICAL_NOTE_##name)

/* An engine whose notes cannot be read has all of them. Nothing is as exact as it, either. */
#define GS_UNKNOWN_NOTES UINT32_MAX

/* The notes that a legacy algorithm would have as an engine. */
unsigned gs_conv_algorithm_notes(const struct gs_conv_geometry *geometry, int algorithm,
                                 int math_type);

/* How a substitute's results compare with those of the method that it would replace. */
enum gs_exactness {
    GS_AS_EXACT,       /* as deterministic and as precise */
    GS_ADDS_TRANSFORM, /* the same, but by FFT or Winograd, on data of 32 bits or more */
    GS_LESS_EXACT,
};

enum gs_exactness gs_conv_exactness(const struct gs_conv_geometry *geometry, unsigned original,
                                    unsigned substitute);

enum gs_candidate_fit {
    GS_FITS,
    GS_SIZE_UNKNOWN,
    GS_OVERSIZED,
    GS_UNUSABLE,
};

/* An entry of a list of algorithms or engines. */
struct gs_candidate {
    enum gs_candidate_fit fit;
    enum gs_exactness exactness; /* compared with the first choice */
    unsigned notes;
    int method;         /* the algorithm, or the engine's index */
    uint64_t workspace; /* the size that the program is given, which may be that of slices */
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
