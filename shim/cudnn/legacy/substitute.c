#include "cudnn/legacy/substitute.h"

#include "cudnn/legacy/lists.h"

/* The caller's descriptor is not ours to alter, so a substitute runs with the caller's math type.
 */
static enum gs_fidelity fidelity_of(const struct gs_conv_problem *problem, gs_conv_result entry)
{
    const struct gs_conv_geometry *geometry = &problem->geometry;
    entry.mathType = (int)geometry->math_type;
    return gs_conv_fidelity(geometry,
                            gs_conv_algorithm_notes(geometry, problem->algorithm, entry.mathType),
                            gs_conv_entry_notes(geometry, &entry));
}

bool gs_problem_substitute(struct gs_conv_problem *problem, gs_problem_test *suits, void *context)
{
    gs_conv_result entries[GS_CONV_MOST_RESULTS];
    int count = 0;
    if (gs_conv_rank_algorithms(&problem->conv,
                                &(struct gs_conv_list){GS_CONV_MOST_RESULTS, &count, entries}))
        return false;

    struct gs_conv_problem substitute = *problem;
    for (enum gs_fidelity fidelity = GS_FAITHFUL; fidelity < GS_UNFAITHFUL; fidelity++)
        for (const gs_conv_result *entry = entries; entry < entries + count; entry++)
            if (entry->algo != problem->algorithm && entry->status == CUDNN_STATUS_SUCCESS &&
                fidelity_of(problem, *entry) == fidelity &&
                gs_problem_set_algorithm(&substitute, entry->algo) && suits(&substitute, context)) {
                *problem = substitute;
                return true;
            }
    return false;
}
