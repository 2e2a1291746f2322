/*
 * A framework takes the first entry of cuDNN's list whose numerical notes it accepts. So where the
 * first entries need too much workspace, even in slices, gpushim lists those that fit ahead of
 * them. A list with no oversized entry keeps its order. Otherwise each entry is put in a tier, and
 * entries keep cuDNN's order within their tier.
 */
#include "cudnn/ranking.h"

#include "base/text.h"
#include "vendor/cudnn.h"

#define TRANSFORMS                                                                                 \
    (GS_NOTE(FFT) | GS_NOTE(WINOGRAD) | GS_NOTE(WINOGRAD_TILE_4x4) | GS_NOTE(WINOGRAD_TILE_6x6) |  \
     GS_NOTE(WINOGRAD_TILE_13x13))

#define FULL_PRECISION (1U << GS_CUDNN_NOTE_FULL_PRECISION_MATH)

static const unsigned algorithm_notes[][CUDNN_CONVOLUTION_FWD_ALGO_COUNT] = {
    [GS_CONV_FORWARD] =
        {
            [CUDNN_CONVOLUTION_FWD_ALGO_FFT] = GS_NOTE(FFT),
            [CUDNN_CONVOLUTION_FWD_ALGO_FFT_TILING] = GS_NOTE(FFT),
            [CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD] = GS_NOTE(WINOGRAD),
            [CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD_NONFUSED] = GS_NOTE(WINOGRAD),
        },
    [GS_CONV_BACKWARD_DATA] =
        {
            [CUDNN_CONVOLUTION_BWD_DATA_ALGO_0] = GS_NOTE(NONDETERMINISTIC),
            [CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT] = GS_NOTE(FFT),
            [CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT_TILING] = GS_NOTE(FFT),
            [CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD] = GS_NOTE(WINOGRAD),
            [CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD_NONFUSED] = GS_NOTE(WINOGRAD),
        },
    [GS_CONV_BACKWARD_FILTER] =
        {
            [CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0] = GS_NOTE(NONDETERMINISTIC),
            [CUDNN_CONVOLUTION_BWD_FILTER_ALGO_3] = GS_NOTE(NONDETERMINISTIC),
            [CUDNN_CONVOLUTION_BWD_FILTER_ALGO_FFT] = GS_NOTE(FFT),
            [CUDNN_CONVOLUTION_BWD_FILTER_ALGO_FFT_TILING] = GS_NOTE(FFT),
            [CUDNN_CONVOLUTION_BWD_FILTER_ALGO_WINOGRAD] = GS_NOTE(WINOGRAD),
            [CUDNN_CONVOLUTION_BWD_FILTER_ALGO_WINOGRAD_NONFUSED] = GS_NOTE(WINOGRAD),
        },
};

static bool is_16_bit(const struct gs_conv_geometry *geometry)
{
    return gs_tensor_element_bytes(&geometry->x) == 2;
}

unsigned gs_conv_algorithm_notes(const struct gs_conv_geometry *geometry, int algorithm,
                                 int math_type)
{
    bool is_known = (size_t)algorithm < GS_COUNT(algorithm_notes[0]);
    unsigned notes = is_known ? algorithm_notes[geometry->pass][algorithm] : 0;
    /* Atomic additions go straight to the output, and so have its precision. */
    if (notes & GS_NOTE(NONDETERMINISTIC) && is_16_bit(geometry))
        notes |= GS_NOTE(REDUCED_PRECISION_REDUCTION);
    /* The default math type allows TF32. */
    if (math_type != CUDNN_FMA_MATH)
        notes |= GS_NOTE(TENSOR_CORE);
    if (math_type == CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION && !is_16_bit(geometry))
        notes |= GS_NOTE(DOWN_CONVERT_INPUTS);
    return notes;
}

/* A note that this code has never heard of counts as a loss. */
enum gs_exactness gs_conv_exactness(const struct gs_conv_geometry *geometry, unsigned original,
                                    unsigned substitute)
{
    if (original == GS_UNKNOWN_NOTES)
        return GS_LESS_EXACT;
    /*
     * Tensor cores lose nothing where each float is made up of several TF32 operations. Giving that
     * up for plain TF32 is a loss, and gaining it is none.
     */
    if (original & FULL_PRECISION && !(substitute & FULL_PRECISION))
        original &= ~GS_NOTE(TENSOR_CORE);
    substitute &= ~FULL_PRECISION;
    /* It is the absence of strict NaN propagation that is a loss. */
    unsigned losses =
        (substitute ^ GS_NOTE(STRICT_NAN_PROP)) & ~(original ^ GS_NOTE(STRICT_NAN_PROP));
    /* Tensor cores round floats to TF32, but take 16-bit data as it is. */
    if (is_16_bit(geometry))
        losses &= ~GS_NOTE(TENSOR_CORE);
    if (!losses)
        return GS_AS_EXACT;
    return losses & ~TRANSFORMS || gs_tensor_element_bytes(&geometry->x) < 4 ? GS_LESS_EXACT
                                                                             : GS_ADDS_TRANSFORM;
}

enum tier {
    TIER_AS_EXACT,
    TIER_ADDS_TRANSFORM,
    TIER_NO_TENSOR_CORES,
    TIER_KEPT_FIRST,
    TIER_LESS_EXACT,
    TIER_OVERSIZED,
    TIER_UNUSABLE,
    TIER_COUNT
};

/*
 * A first choice gives way to a less exact one only if it could not have run, and stays in the
 * caller's list: a caller that reads the labels then has the same options as before.
 */
static bool first_gives_way(const struct gs_ranking *ranking)
{
    int fitting = ranking->first;
    for (int i = ranking->first; i < ranking->count; i++) {
        const struct gs_candidate *candidate = &ranking->candidates[i];
        if (candidate->fit == GS_FITS && candidate->exactness != GS_LESS_EXACT)
            return true;
        fitting += candidate->fit == GS_FITS;
    }
    return ranking->first_cannot_run && fitting < ranking->wanted;
}

static enum tier tier_of(const struct gs_ranking *ranking, int index)
{
    static const enum tier by_exactness[] = {TIER_AS_EXACT, TIER_ADDS_TRANSFORM, TIER_LESS_EXACT};
    const struct gs_candidate *candidate = &ranking->candidates[index];
    if (index < ranking->first)
        return TIER_AS_EXACT;
    if (ranking->candidates[ranking->first].fit != GS_OVERSIZED &&
        candidate->fit <= GS_SIZE_UNKNOWN)
        return TIER_AS_EXACT;
    if (index == ranking->first && !first_gives_way(ranking))
        return TIER_KEPT_FIRST;
    if (candidate->fit == GS_FITS && candidate->exactness != GS_LESS_EXACT &&
        ranking->prefers_tensor_cores &&
        gs_loses_tensor_cores(ranking->candidates[ranking->first].notes, candidate->notes))
        return TIER_NO_TENSOR_CORES;
    if (candidate->fit == GS_FITS)
        return by_exactness[candidate->exactness];
    return candidate->fit == GS_UNUSABLE ? TIER_UNUSABLE : TIER_OVERSIZED;
}

void gs_conv_rank(const struct gs_ranking *ranking, int *order)
{
    bool must_reorder = false;
    for (int i = 0; i < ranking->count; i++)
        must_reorder |= ranking->candidates[i].fit == GS_OVERSIZED;
    for (enum tier tier = 0; tier < TIER_COUNT; tier++)
        for (int i = 0; i < ranking->count; i++)
            if ((must_reorder ? tier_of(ranking, i) : TIER_AS_EXACT) == tier)
                *order++ = i;
}

/* A caller that has skipped an entry for its notes would skip any other with the same notes. */
static bool is_still_a_choice(const struct gs_ranking *ranking, const int *order, int place,
                              int index)
{
    unsigned notes = ranking->candidates[index].notes;
    for (int ahead = 0; ahead < place; ahead++) {
        const struct gs_candidate *passed = &ranking->candidates[order[ahead]];
        if (order[ahead] == index || (passed->fit == GS_FITS && passed->notes == notes &&
                                      notes != ranking->candidates[order[place]].notes))
            return false;
    }
    return true;
}

int gs_conv_overtaken(const struct gs_ranking *ranking, const int *order, int place)
{
    for (int index = 0; index < order[place]; index++)
        if (ranking->candidates[index].fit == GS_OVERSIZED &&
            is_still_a_choice(ranking, order, place, index))
            return index;
    return -1;
}
