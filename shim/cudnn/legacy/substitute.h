/* Another algorithm, for a caller that never sees the labels and so cannot judge it. It probes. */
#ifndef GS_CUDNN_LEGACY_SUBSTITUTE_H
#define GS_CUDNN_LEGACY_SUBSTITUTE_H

#include "cudnn/legacy/sizing.h"

typedef bool gs_problem_test(const struct gs_conv_problem *substitute, void *context);

/*
 * Gives the problem the first algorithm, by the library's heuristics, that passes the test and is
 * as deterministic and precise as its own. False, with the problem unchanged, if there is none.
 */
bool gs_problem_substitute(struct gs_conv_problem *problem, gs_problem_test *suits, void *context);

#endif
