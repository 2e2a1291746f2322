/* The program's plans and configurations: the sizes that they report, and their log records. */
#ifndef GS_CUDNN_BACKEND_PLANS_H
#define GS_CUDNN_BACKEND_PLANS_H

#include "cudnn/backend/slices.h"

/* False for a caller that must be given cuDNN's own sizes and lists, whatever the setting. */
bool gs_backend_may_change_sizes(void);

/* Identifies the workspace of a descriptor's convolution to slicing/, with no engine. */
struct gs_workspace gs_backend_workspace_of(const struct gs_call *call,
                                            const struct gs_descriptor *descriptor);

/* Call it when cuDNN has finalized a plan. It may slice the plan, or fail the call. */
int gs_plan_finalized(struct gs_call *call, void *address);

/* The size to report for a plan or a configuration that needs `whole`. A plan may become sliced. */
uint64_t gs_plan_workspace(struct gs_call *call, void *address, uint64_t whole);
uint64_t gs_config_workspace(struct gs_call *call, void *address, uint64_t whole);

int gs_plan_decide_unasked(struct gs_call *call, void *address);

/* Call it before a plan runs. One whose size was never asked may be sliced, or fail the call. */
static inline int gs_plan_prepare_to_run(struct gs_call *call, void *address)
{
    return gs_told_any_slices(GS_FOR_BACKEND_CONVOLUTION) ? gs_plan_decide_unasked(call, address)
                                                          : CUDNN_STATUS_SUCCESS;
}

/* NULL if the plan is whole. They last until the program destroys or initializes the plan. */
struct gs_sliced_plan *gs_plan_slices(const void *address);

/* Logs the rescue, the first time. */
void gs_plan_announce(struct gs_call *call, struct gs_sliced_plan *slices);

/* Logs a failed call on a descriptor, with the shapes behind it. `attribute` may be 0. */
int gs_backend_failed(struct gs_call *call, int status, void *address, int attribute);

/* Fails a call that would use the whole plan, whose workspace the program does not have. */
int gs_plan_refuse(struct gs_call *call, const struct gs_sliced_plan *slices, const char *why);

#endif
