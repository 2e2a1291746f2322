/* Algorithms that a reordered list has moved up, until the program runs one and must be told. */
#ifndef GS_CUDNN_LEGACY_PROMOTIONS_H
#define GS_CUDNN_LEGACY_PROMOTIONS_H

#include "cudnn/report.h"

#include <stdatomic.h>

/* Until it is set, no call need be looked up. */
extern __attribute__((visibility("hidden"))) atomic_bool gs_has_promotions;

/* The latest thousand are kept. */
void gs_promotion_remember(const struct gs_conv_geometry *geometry,
                           const struct gs_conv_promotion *promotion);

/* Announces the promotion of an algorithm that has just run, if there was one. */
void gs_promotion_announce(struct gs_call *call, const struct gs_conv_geometry *geometry,
                           int algorithm);

#endif
