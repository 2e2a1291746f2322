#include "cudnn/backend/slices.h"

#include "base/text.h"

#include <stdlib.h>

/* The plan's handle is the one that is sure to be alive. */
struct gs_target gs_target_of(const struct gs_noted_work *work)
{
    void *handle = work->plan_handle ? work->plan_handle : work->graph_handle;
    return (struct gs_target){handle, handle, .retention = work->retention};
}

void gs_recipe_begin(struct gs_recipe *recipe, struct gs_library *library,
                     const struct gs_noted_work *work)
{
    *recipe =
        (struct gs_recipe){{.library = library}, work->operation, .target = gs_target_of(work)};
}

bool gs_recipe_read(struct gs_recipe *recipe, void *config, bool engine_has_device)
{
    struct gs_build *fetched = &recipe->fetched;
    void *engine = gs_build_fetch(fetched, config, CUDNN_ATTR_ENGINECFG_ENGINE,
                                  CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    if (engine_has_device && !recipe->target.device)
        recipe->target.device = gs_build_fetch(fetched, engine, CUDNN_ATTR_ENGINE_DEVICEPROP,
                                               CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR);
    gs_build_read_engine(fetched, engine, &recipe->engine);
    gs_build_read_knobs(fetched, config, &recipe->engine);
    recipe->operation.geometry.math_type = gs_engine_math_type(&recipe->engine);
    return !fetched->status;
}

static uint64_t lesser_alignment(const struct gs_binding *binding)
{
    return gs_min((uint64_t)binding->alignment, GS_CONV_ALIGNMENT);
}

/* It declares the caller's alignment if slices `spacing` samples apart have it. */
static void cut(struct gs_tensor *tensor, struct gs_binding *binding, uint64_t samples,
                uint64_t spacing)
{
    while (spacing % gs_tensor_slice_step(tensor, (uint64_t)binding->alignment) != 0 &&
           binding->alignment > GS_CONV_ALIGNMENT)
        binding->alignment /= 2;
    tensor->dims[0] = (long long)samples;
}

struct piece {
    uint64_t samples, spacing;
    bool adds; /* to a filter's gradient, which is a sum over the batch */
};

static struct gs_scale one_for(const struct gs_operation *operation)
{
    long long type = operation->beta.type ? operation->beta.type : operation->alpha.type;
    if (!type)
        type = operation->geometry.compute_type == CUDNN_DATA_DOUBLE ? CUDNN_TYPE_DOUBLE
                                                                     : CUDNN_TYPE_FLOAT;
    return (struct gs_scale){type, 1};
}

static void *build_config(struct gs_build *build, const struct gs_recipe *recipe,
                          struct piece piece)
{
    struct gs_operation slice = recipe->operation;
    cut(&slice.geometry.x, &slice.x, piece.samples, piece.spacing);
    cut(&slice.geometry.y, &slice.y, piece.samples, piece.spacing);
    if (piece.adds)
        slice.beta = one_for(&slice);
    return gs_build_config(build, &slice, &recipe->engine, &recipe->target);
}

static bool later_slices_differ(const struct gs_operation *operation)
{
    return operation->geometry.pass == GS_CONV_BACKWARD_FILTER && operation->beta.value != 1;
}

static uint64_t measure(const struct gs_recipe *recipe, struct piece piece)
{
    struct gs_build build = {.library = recipe->fetched.library};
    void *config = build_config(&build, recipe, piece);
    uint64_t bytes =
        config ? gs_build_measure(build.library, config, &recipe->target) : GS_UNLIMITED;
    gs_build_release(&build);
    return bytes;
}

static uint64_t workspace_of(void *context, uint64_t samples)
{
    const struct gs_recipe *recipe = context;
    uint64_t bytes = measure(recipe, (struct piece){samples, samples, false});
    if (bytes != GS_UNLIMITED && later_slices_differ(&recipe->operation))
        bytes = gs_max(bytes, measure(recipe, (struct piece){samples, samples, true}));
    return bytes;
}

/* UIDs and alpha do not change a size, and a caller may count its UIDs up for ever. */
struct gs_workspace gs_recipe_workspace(const struct gs_recipe *recipe)
{
    const struct gs_operation *operation = &recipe->operation;
    struct gs_workspace workspace = gs_conv_workspace_of(
        GS_FOR_BACKEND_CONVOLUTION, recipe->fetched.library->major, &operation->geometry);
    long long traits[] = {operation->x.alignment, operation->w.alignment, operation->y.alignment,
                          operation->beta.value != 0, operation->beta.value == 1};
    workspace.method =
        gs_hash(gs_hash(GS_HASH_SEED, traits, sizeof traits), &recipe->engine,
                offsetof(struct gs_engine, knobs) +
                    (size_t)recipe->engine.knob_count * sizeof *recipe->engine.knobs);
    return workspace;
}

static uint64_t step_for(const struct gs_conv_geometry *geometry, uint64_t x_alignment,
                         uint64_t y_alignment)
{
    return gs_max(gs_tensor_slice_step(&geometry->x, x_alignment),
                  gs_tensor_slice_step(&geometry->y, y_alignment));
}

struct gs_slicing gs_recipe_choose(const struct gs_recipe *recipe, uint64_t whole,
                                   struct gs_allowance allowance)
{
    const struct gs_operation *operation = &recipe->operation;
    const struct gs_conv_geometry *geometry = &operation->geometry;
    struct gs_conv_sizing sizing = {
        .geometry = geometry,
        .workspace = gs_recipe_workspace(recipe),
        .step =
            step_for(geometry, (uint64_t)operation->x.alignment, (uint64_t)operation->y.alignment),
        .lesser_step =
            step_for(geometry, lesser_alignment(&operation->x), lesser_alignment(&operation->y)),
        .query = workspace_of,
        .context = (void *)recipe,
    };
    return gs_conv_choose(&sizing, whole, allowance);
}

/* The size that is told covers the very plans that will run. */
static void *add_plan(struct gs_sliced_plan *plan, const struct gs_recipe *recipe, uint64_t samples,
                      bool adds)
{
    struct gs_build *build = &plan->build;
    void *config = build_config(build, recipe, (struct piece){samples, plan->slicing.items, adds});
    void *made = gs_build_plan(build, config, &recipe->target);
    uint64_t bytes =
        made ? gs_backend_workspace(build->library, made, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE)
             : GS_UNLIMITED;
    plan->slicing.workspace = gs_max(plan->slicing.workspace, bytes);
    return made;
}

static void add_plans(struct gs_sliced_plan *plan, const struct gs_recipe *recipe)
{
    uint64_t samples = plan->slicing.items, batch = gs_conv_batch(&plan->operation.geometry);
    bool adds = later_slices_differ(&plan->operation);
    plan->first = plan->middle = add_plan(plan, recipe, samples, false);
    if (adds && batch / samples > 1)
        plan->middle = add_plan(plan, recipe, samples, true);
    plan->last = batch % samples ? add_plan(plan, recipe, batch % samples, adds) : plan->middle;
}

struct gs_sliced_plan *gs_sliced_plan_build(struct gs_recipe *recipe, uint64_t whole,
                                            struct gs_allowance allowance)
{
    struct gs_slicing slicing = gs_recipe_choose(recipe, whole, allowance);
    struct gs_sliced_plan *plan = slicing.items ? malloc(sizeof *plan) : NULL;
    if (!plan)
        return NULL;
    *plan = (struct gs_sliced_plan){recipe->operation, (int)recipe->engine.index, whole, slicing,
                                    .build.library = recipe->fetched.library};
    add_plans(plan, recipe);
    if (plan->slicing.workspace >= whole) {
        gs_sliced_plan_release(plan);
        return NULL;
    }
    /* Its plans may refer to the device properties. */
    plan->fetched = recipe->fetched;
    recipe->fetched = (struct gs_build){.library = plan->build.library};
    return plan;
}

void gs_sliced_plan_release(struct gs_sliced_plan *plan)
{
    if (!plan)
        return;
    gs_build_release(&plan->build);
    gs_build_release(&plan->fetched);
    free(plan);
}

static int run_slice(const struct gs_sliced_plan *plan, void *handle, void *slice,
                     const struct gs_conv_operands *data, void *workspace)
{
    const struct gs_operation *operation = &plan->operation;
    long long uids[] = {operation->x.uid, operation->w.uid, operation->y.uid};
    void *pointers[] = {data->x, data->w, data->y};
    struct gs_build build = {.library = plan->build.library};
    void *pack = gs_build_create(&build, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    gs_build_set(&build, pack, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR,
                 GS_COUNT(pointers), pointers);
    gs_build_set(&build, pack, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, GS_COUNT(uids),
                 uids);
    gs_build_set(&build, pack, CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1,
                 &workspace);
    int status = gs_build_finalize(&build, pack)
                     ? gs_real_cudnnBackendExecute(build.library, handle, slice, pack)
                     : build.status;
    gs_build_release(&build);
    return status;
}

int gs_sliced_plan_run(const struct gs_sliced_plan *plan, void *handle,
                       const struct gs_conv_operands *data, void *workspace)
{
    const struct gs_conv_geometry *geometry = &plan->operation.geometry;
    uint64_t samples = plan->slicing.items, batch = gs_conv_batch(geometry);
    int status = CUDNN_STATUS_SUCCESS;
    for (uint64_t first = 0; first < batch && status == CUDNN_STATUS_SUCCESS; first += samples) {
        void *later = first + samples < batch ? plan->middle : plan->last;
        struct gs_conv_operands part = {gs_tensor_sample(&geometry->x, data->x, first), data->w,
                                        gs_tensor_sample(&geometry->y, data->y, first)};
        status = run_slice(plan, handle, first ? later : plan->first, &part, workspace);
    }
    return status;
}
