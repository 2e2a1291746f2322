/* What a reordered list of legacy algorithms leaves to be announced when one of them runs. */
#ifndef GS_CUDNN_LEGACY_LISTS_H
#define GS_CUDNN_LEGACY_LISTS_H

#include "cudnn/legacy/problem.h"

/* False until a list has left something to announce. It takes no lock. */
bool gs_lists_have_substitutions(void);

/* Call it when an algorithm has run. It is announced once, if a list had moved it up. */
void gs_lists_announce(struct gs_call *call, const struct gs_conv_geometry *geometry,
                       int algorithm);

#endif
