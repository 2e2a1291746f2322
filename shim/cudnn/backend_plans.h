/* The program's plans and configurations: the sizes that they tell, and their records in the log.
 */
#ifndef GS_CUDNN_BACKEND_PLANS_H
#define GS_CUDNN_BACKEND_PLANS_H

#include "cudnn/backend_slices.h"
#include "cudnn/report.h"
#include "settings/values.h"

/* Slices a plan that the library has just finalized, if it is above the threshold. */
int gs_plan_finalized(struct gs_call *call, void *plan);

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
