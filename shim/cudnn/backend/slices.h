/*
 * A plain convolution, built again as slices of the batch on the program's own engine. All but
 * gs_sliced_plan_run query cuDNN, so call them with its error text saved.
 */
#ifndef GS_CUDNN_BACKEND_SLICES_H
#define GS_CUDNN_BACKEND_SLICES_H

#include "cudnn/backend/build.h"
#include "cudnn/sizing.h"

/* All that it takes to build a configuration again, for another batch. */
struct gs_recipe {
    struct gs_build fetched; /* what was read back from the library */
    struct gs_operation operation;
    struct gs_engine engine;
    struct gs_knobs knobs;
    struct gs_target target;
};

/* A recipe is too large for the stack. This one has no engine yet. NULL if there is no memory. */
struct gs_recipe *gs_recipe_create(struct gs_library *library, const struct gs_operation *operation,
                                   struct gs_target target);
void gs_recipe_destroy(struct gs_recipe *recipe);

/* Reads the engine of `config`, and its knobs. */
bool gs_recipe_read(struct gs_recipe *recipe, void *config, bool engine_has_device);

/* Identifies its workspace to slicing/. */
struct gs_workspace gs_recipe_workspace(const struct gs_recipe *recipe);

/* As gs_conv_choose. */
struct gs_slicing gs_recipe_choose(const struct gs_recipe *recipe, uint64_t whole,
                                   struct gs_allowance allowance);

/* Its plans never change once it is built, so threads may share it. */
struct gs_sliced_plan {
    struct gs_recipe recipe;
    uint64_t whole;            /* the size of the program's own plan */
    struct gs_slicing slicing; /* with the size that is reported */
    atomic_bool is_announced;
    void *first, *middle, *last; /* plans; some may be the same */
    struct gs_build build;
};

/* NULL if it stays whole. Otherwise the slices take over what the recipe has fetched. */
struct gs_sliced_plan *gs_sliced_plan_build(struct gs_recipe *recipe, uint64_t whole,
                                            struct gs_allowance allowance);
void gs_sliced_plan_release(struct gs_sliced_plan *plan);

/* Runs every slice on its part of the program's variant pack. An error is the program's to read. */
int gs_sliced_plan_run(const struct gs_sliced_plan *plan, void *handle,
                       const struct gs_conv_operands *data, void *workspace);

#endif
