/*
 * Batch norm has no deviceless mode, so here it does nothing and asks for no workspace. The
 * functions read no argument, and so are declared with only as many as lead up to a result.
 */
#include <stddef.h>

#define DOES_NOTHING(name)                                                                         \
    int name(void);                                                                                \
    int name(void)                                                                                 \
    {                                                                                              \
        return 0;                                                                                  \
    }

/* Each takes a handle, a mode and an operation, then the given descriptors, and then the size. */
#define NEEDS_NO_BYTES(name, ...)                                                                  \
    int name(void *handle, int mode, int operation, __VA_ARGS__, size_t *bytes);                   \
    int name(void *handle, int mode, int operation, __VA_ARGS__, size_t *bytes)                    \
    {                                                                                              \
        *bytes = 0;                                                                                \
        return 0;                                                                                  \
    }

DOES_NOTHING(cudnnBatchNormalizationForwardInference)
DOES_NOTHING(cudnnBatchNormalizationForwardTrainingEx)
DOES_NOTHING(cudnnBatchNormalizationBackwardEx)

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */
NEEDS_NO_BYTES(cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize, void *x, void *z, void *y,
               void *statistics, void *activation)
NEEDS_NO_BYTES(cudnnGetBatchNormalizationBackwardExWorkspaceSize, void *x, void *y, void *dy,
               void *dz, void *dx, void *statistics, void *activation)
NEEDS_NO_BYTES(cudnnGetBatchNormalizationTrainingExReserveSpaceSize, void *activation, void *x)
/* NOLINTEND(misc-unused-parameters) */
