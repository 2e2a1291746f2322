/* The program's plans and configurations: the sizes that they tell, and their records in the log.
 */
#ifndef GS_CUDNN_BACKEND_PLANS_H
#define GS_CUDNN_BACKEND_PLANS_H

#include "base/numbers.h"
#include "cudnn/backend/slices.h"
#include "cudnn/report.h"

/* False for a caller that must be told the library's own sizes and lists, whatever the setting. */
bool gs_backend_may_change_sizes(void);

/* Call it when the library has finalized a plan. It may slice it, or fail it. */
int gs_plan_finalized(struct gs_call *call, void *plan);

/* The size to tell for a plan whose unsliced size is `whole`. It may slice it. */
uint64_t gs_plan_workspace(struct gs_call *call, void *plan, uint64_t whole);

/* Before a plan runs, if slices have been told. It may slice it, or fail it. */
int gs_plan_check_unasked(struct gs_call *call, void *plan);

/* Records the rescue, the first time. */
void gs_plan_announce(struct gs_call *call, const struct gs_sliced_plan *slices);

/* The size to tell for a configuration whose unsliced plan needs `whole`. */
uint64_t gs_config_workspace(struct gs_call *call, void *config, uint64_t whole);

/* Logs a failed call on a descriptor, with the shapes behind it. `attribute` may be 0. */
int gs_backend_failed(struct gs_call *call, int status, void *descriptor, int attribute);

/* Fails a call that would use the unsliced plan, whose workspace the caller does not have. */
int gs_plan_refuse(struct gs_call *call, const struct gs_sliced_plan *plan, int status,
                   const char *why);

static inline struct gs_conv_facts gs_backend_facts(const struct gs_conv_geometry *geometry,
                                                    int engine)
{
    return (struct gs_conv_facts){geometry, engine, GS_UNLIMITED, .is_backend = true};
}

#endif
