/* A plain convolution rebuilt as slices of the batch, on the caller's own engine. It probes. */
#ifndef GS_CUDNN_BACKEND_SLICES_H
#define GS_CUDNN_BACKEND_SLICES_H

#include "cudnn/backend/build.h"
#include "cudnn/sizing.h"

#include <stdatomic.h>

/* All that it takes to build a configuration again, for another batch. */
struct gs_recipe {
    struct gs_build fetched; /* what was read back from the library; release it in the end */
    struct gs_operation operation;
    struct gs_engine engine;
    struct gs_target target;
};

struct gs_target gs_target_of(const struct gs_noted_work *work);

/* Starts a recipe. Then give its target a device, if the caller did, and read a configuration. */
void gs_recipe_begin(struct gs_recipe *recipe, struct gs_library *library,
                     const struct gs_noted_work *work);
bool gs_recipe_read(struct gs_recipe *recipe, void *config, bool engine_has_device);

/* What its workspace is for. */
struct gs_workspace gs_recipe_workspace(const struct gs_recipe *recipe);

/* As gs_conv_choose. */
struct gs_slicing gs_recipe_choose(const struct gs_recipe *recipe, uint64_t whole,
                                   struct gs_allowance allowance);

/* Its plans never change once it is built, so threads may share it. */
struct gs_sliced_plan {
    struct gs_operation operation;
    int engine;
    uint64_t whole;            /* the size of the program's own plan */
    struct gs_slicing slicing; /* with the size that is told */
    atomic_bool is_announced;
    void *first, *middle, *last; /* plans; some may be the same */
    struct gs_build build, fetched;
};

/* Builds the slices whose size is to be told. NULL if it stays whole. */
struct gs_sliced_plan *gs_sliced_plan_build(struct gs_recipe *recipe, uint64_t whole,
                                            struct gs_allowance allowance);
void gs_sliced_plan_release(struct gs_sliced_plan *plan);

/* This one does not probe: an error of a slice is the caller's. */
int gs_sliced_plan_run(const struct gs_sliced_plan *plan, void *handle,
                       const struct gs_conv_operands *data, void *workspace);

#endif
