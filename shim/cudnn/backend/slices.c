#include "cudnn/backend/slices.h"

struct gs_recipe *gs_recipe_create(struct gs_library *library, const struct gs_operation *operation,
                                   struct gs_target target)
{
    struct gs_recipe *recipe = calloc(1, sizeof *recipe);
    if (!recipe)
        return NULL;
    recipe->fetched.library = library;
    recipe->operation = *operation;
    recipe->target = target;
    return recipe;
}

void gs_recipe_destroy(struct gs_recipe *recipe)
{
    if (recipe)
        gs_build_release(&recipe->fetched);
    free(recipe);
}

bool gs_recipe_read(struct gs_recipe *recipe, void *config, bool engine_has_device)
{
    struct gs_build *fetched = &recipe->fetched;
    void *engine = gs_build_read_engine(fetched, config, &recipe->engine);
    if (engine_has_device && !recipe->target.device)
        recipe->target.device =
            gs_build_fetch(fetched, engine, GS_ATTR(ENGINE_DEVICEPROP), GS_DESCRIPTOR(DEVICEPROP));
    gs_build_read_knobs(fetched, config, &recipe->knobs);
    recipe->operation.geometry.math_type = recipe->engine.math_type;
    return !fetched->status;
}

/* Cuts a tensor to `samples`. It keeps the alignment that slices `spacing` samples apart have. */
static void cut(struct gs_tensor *tensor, struct gs_binding *binding, uint64_t samples,
                uint64_t spacing)
{
    while (spacing % gs_tensor_slice_step(tensor, (uint64_t)binding->alignment) != 0 &&
           binding->alignment > GS_CONV_ALIGNMENT)
        binding->alignment /= 2;
    tensor->dims[0] = (long long)samples;
}

/* A filter's gradient is a sum over the batch, so the slices after the first need a beta of 1. */
static bool later_slices_differ(const struct gs_operation *operation)
{
    return operation->geometry.pass == GS_CONV_BACKWARD_FILTER && gs_beta_of(operation) != 1;
}

/* The configuration for one slice. One that `adds` has a beta of 1. */
static void *build_config(struct gs_build *build, const struct gs_recipe *recipe, uint64_t samples,
                          uint64_t spacing, bool adds)
{
    struct gs_operation *slice = gs_build_malloc(build, sizeof *slice);
    if (!slice)
        return NULL;
    *slice = recipe->operation;
    cut(&slice->geometry.x, &slice->x, samples, spacing);
    cut(&slice->geometry.y, &slice->y, samples, spacing);
    if (adds) {
        int type = slice->beta.type ? slice->beta.type : slice->alpha.type;
        bool is_double =
            type ? type == CUDNN_TYPE_DOUBLE : slice->geometry.compute_type == CUDNN_DATA_DOUBLE;
        slice->beta = is_double ? (struct gs_scale){CUDNN_TYPE_DOUBLE, .given.as_double = 1}
                                : (struct gs_scale){CUDNN_TYPE_FLOAT, .given.as_float = 1};
    }
    void *config = gs_build_config(build, slice, &recipe->engine, &recipe->knobs, &recipe->target);
    free(slice);
    return config;
}

static uint64_t measure(const struct gs_recipe *recipe, uint64_t samples, bool adds)
{
    struct gs_build build = {.library = recipe->fetched.library};
    void *config = build_config(&build, recipe, samples, samples, adds);
    uint64_t bytes =
        config ? gs_config_measure(build.library, config, &recipe->target) : GS_UNLIMITED;
    gs_build_release(&build);
    return bytes;
}

static uint64_t slice_workspace(void *context, uint64_t samples)
{
    const struct gs_recipe *recipe = context;
    uint64_t bytes = measure(recipe, samples, false);
    if (bytes != GS_UNLIMITED && later_slices_differ(&recipe->operation))
        bytes = gs_max(bytes, measure(recipe, samples, true));
    return bytes;
}

/* UIDs and alpha are left out. They change no size, and a program may use ever new UIDs. */
struct gs_workspace gs_recipe_workspace(const struct gs_recipe *recipe)
{
    const struct gs_operation *operation = &recipe->operation;
    struct gs_workspace workspace = gs_conv_workspace_of(
        GS_FOR_BACKEND_CONVOLUTION, recipe->fetched.library->major, &operation->geometry);
    long long traits[] = {operation->x.alignment, operation->w.alignment, operation->y.alignment,
                          gs_beta_of(operation) != 0, gs_beta_of(operation) == 1};
    uint64_t hash = gs_hash(GS_HASH_SEED, traits, sizeof traits);
    hash = gs_hash(hash, &recipe->engine, sizeof recipe->engine);
    workspace.method =
        gs_hash(hash, recipe->knobs.at, (size_t)recipe->knobs.count * sizeof *recipe->knobs.at);
    return workspace;
}

struct gs_slicing gs_recipe_choose(const struct gs_recipe *recipe, uint64_t whole,
                                   struct gs_allowance allowance)
{
    const struct gs_conv_geometry *geometry = &recipe->operation.geometry;
    uint64_t x = (uint64_t)recipe->operation.x.alignment,
             y = (uint64_t)recipe->operation.y.alignment;
    struct gs_conv_sizing sizing = {
        .geometry = geometry,
        .workspace = gs_recipe_workspace(recipe),
        .lesser_step = gs_conv_slice_step(geometry, gs_min(x, GS_CONV_ALIGNMENT),
                                          gs_min(y, GS_CONV_ALIGNMENT)),
        .search = {gs_conv_batch(geometry), gs_conv_slice_step(geometry, x, y),
                   .query = slice_workspace, .context = (void *)recipe},
    };
    return gs_conv_choose(&sizing, whole, allowance);
}

/* The size to report grows to cover each plan that will run. One that fails makes it unlimited. */
static void *add_plan(struct gs_sliced_plan *plan, uint64_t samples, bool adds)
{
    struct gs_build *build = &plan->build;
    void *config = build_config(build, &plan->recipe, samples, plan->slicing.items, adds);
    void *made = gs_build_plan(build, config, &plan->recipe.target);
    uint64_t bytes =
        made ? gs_backend_workspace(build->library, made, GS_ATTR(EXECUTION_PLAN_WORKSPACE_SIZE))
             : GS_UNLIMITED;
    plan->slicing.workspace = gs_max(plan->slicing.workspace, bytes);
    return made;
}

struct gs_sliced_plan *gs_sliced_plan_build(struct gs_recipe *recipe, uint64_t whole,
                                            struct gs_allowance allowance)
{
    struct gs_slicing slicing = gs_recipe_choose(recipe, whole, allowance);
    struct gs_sliced_plan *plan = slicing.items ? calloc(1, sizeof *plan) : NULL;
    if (!plan)
        return NULL;
    plan->recipe = *recipe;
    plan->whole = whole;
    plan->slicing = slicing;
    plan->build.library = recipe->fetched.library;
    /* The new plans may refer to the fetched device properties, so those must live as long. */
    recipe->fetched = (struct gs_build){.library = plan->build.library};

    uint64_t samples = slicing.items, batch = gs_conv_batch(&recipe->operation.geometry);
    bool adds = later_slices_differ(&recipe->operation);
    plan->first = plan->middle = add_plan(plan, samples, false);
    if (adds && batch / samples > 1)
        plan->middle = add_plan(plan, samples, true);
    plan->last = batch % samples ? add_plan(plan, batch % samples, adds) : plan->middle;
    if (plan->slicing.workspace < whole)
        return plan;
    gs_sliced_plan_release(plan);
    return NULL;
}

void gs_sliced_plan_release(struct gs_sliced_plan *plan)
{
    if (!plan)
        return;
    gs_build_release(&plan->build);
    gs_build_release(&plan->recipe.fetched);
    free(plan);
}

int gs_sliced_plan_run(const struct gs_sliced_plan *plan, void *handle,
                       const struct gs_conv_operands *data, void *workspace)
{
    const struct gs_operation *operation = &plan->recipe.operation;
    uint64_t samples = plan->slicing.items, batch = gs_conv_batch(&operation->geometry);
    long long uids[] = {operation->x.uid, operation->w.uid, operation->y.uid};
    int status = CUDNN_STATUS_SUCCESS;
    for (uint64_t first = 0; first < batch && status == CUDNN_STATUS_SUCCESS; first += samples) {
        void *pointers[] = {gs_tensor_sample(&operation->geometry.x, data->x, first), data->w,
                            gs_tensor_sample(&operation->geometry.y, data->y, first)};
        struct gs_attribute set[] = {
            {GS_ATTR(VARIANT_PACK_DATA_POINTERS), CUDNN_TYPE_VOID_PTR, 3, pointers},
            {GS_ATTR(VARIANT_PACK_UNIQUE_IDS), CUDNN_TYPE_INT64, 3, uids},
            {GS_ATTR(VARIANT_PACK_WORKSPACE), CUDNN_TYPE_VOID_PTR, 1, &workspace}};
        struct gs_build build = {.library = plan->build.library};
        void *pack = gs_build_make(&build, GS_DESCRIPTOR(VARIANT_PACK), set, GS_COUNT(set));
        void *later = first + samples < batch ? plan->middle : plan->last;
        void *slice = first ? later : plan->first;
        status =
            pack ? gs_real_cudnnBackendExecute(build.library, handle, slice, pack) : build.status;
        gs_build_release(&build);
    }
    return status;
}
