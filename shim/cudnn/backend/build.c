#include "cudnn/backend/build.h"

#include "base/numbers.h"

#define MOST_NOTES 31

/* Children are made before their parents, so this destroys the parents first. */
void gs_build_release(struct gs_build *build)
{
    while (build->count > 0)
        gs_real_cudnnBackendDestroyDescriptor(build->library, build->made[--build->count]);
    free(build->made);
    *build = (struct gs_build){.library = build->library};
}

static void require(struct gs_build *build, bool condition)
{
    if (!condition && !build->status)
        build->status = gs_cudnn_not_supported(build->library);
}

void *gs_build_malloc(struct gs_build *build, size_t bytes)
{
    void *memory = malloc(bytes);
    if (!memory && !build->status)
        build->status = gs_cudnn_no_host_memory(build->library);
    return memory;
}

void *gs_build_create(struct gs_build *build, int type)
{
    if (!build->status && build->count == build->capacity) {
        size_t capacity = 2 * build->capacity + 16;
        void **made = realloc(build->made, capacity * sizeof *made);
        if (made) {
            build->made = made;
            build->capacity = capacity;
        } else {
            build->status = gs_cudnn_no_host_memory(build->library);
        }
    }
    void *descriptor = NULL;
    if (!build->status)
        build->status = gs_real_cudnnBackendCreateDescriptor(build->library, type, &descriptor);
    if (build->status)
        return NULL;
    build->made[build->count++] = descriptor;
    return descriptor;
}

void *gs_build_make(struct gs_build *build, int type, const struct gs_attribute *set, size_t count)
{
    void *made = gs_build_create(build, type);
    for (const struct gs_attribute *each = set; each < set + count && !build->status; each++)
        if (each->count)
            build->status = gs_real_cudnnBackendSetAttribute(build->library, made, each->name,
                                                             each->type, each->count, each->values);
    if (!build->status)
        build->status = gs_real_cudnnBackendFinalize(build->library, made);
    return build->status ? NULL : made;
}

/* Returns how many there are. */
static long get(struct gs_build *build, void *descriptor, int name, int type, long capacity,
                void *values)
{
    long count = 0;
    if (!build->status)
        build->status = gs_real_cudnnBackendGetAttribute(build->library, descriptor, name, type,
                                                         capacity, &count, values);
    require(build, count >= 0 && (!values || count <= capacity));
    return build->status ? 0 : count;
}

static void get_one(struct gs_build *build, void *descriptor, int name, int type, void *value)
{
    require(build, get(build, descriptor, name, type, 1, value) == 1);
}

void *gs_build_fetch(struct gs_build *build, void *parent, int name, int type)
{
    void *child = gs_build_create(build, type);
    get_one(build, parent, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, &child);
    return build->status ? NULL : child;
}

uint64_t gs_backend_workspace(struct gs_library *library, void *descriptor, int name)
{
    struct gs_build build = {.library = library};
    long long bytes = -1;
    get(&build, descriptor, name, CUDNN_TYPE_INT64, 1, &bytes);
    return !build.status && bytes >= 0 ? (uint64_t)bytes : GS_UNLIMITED;
}

static unsigned read_notes(struct gs_build *build, void *engine)
{
    int notes[MOST_NOTES];
    unsigned set = 0;
    long count = get(build, engine, GS_ATTR(ENGINE_NUMERICAL_NOTE), CUDNN_TYPE_NUMERICAL_NOTE,
                     MOST_NOTES, notes);
    for (long i = 0; i < count; i++)
        set |= 1U << gs_min((unsigned)notes[i], MOST_NOTES);
    return set;
}

void *gs_build_read_engine(struct gs_build *build, void *config, struct gs_engine *engine)
{
    void *descriptor =
        gs_build_fetch(build, config, GS_ATTR(ENGINECFG_ENGINE), GS_DESCRIPTOR(ENGINE));
    get_one(build, descriptor, GS_ATTR(ENGINE_GLOBAL_INDEX), CUDNN_TYPE_INT64, &engine->index);
    engine->notes = read_notes(build, descriptor);
    bool converts = engine->notes & GS_NOTE(DOWN_CONVERT_INPUTS);
    engine->math_type = converts ? CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION : CUDNN_DEFAULT_MATH;
    return descriptor;
}

/* The plan's handle is preferred, because the graph's may have been destroyed since. */
struct gs_target gs_target_of(const struct gs_noted_work *work)
{
    void *handle = work->plan_handle ? work->plan_handle : work->graph_handle;
    return (struct gs_target){handle, .retention = work->retention};
}

/*
 * cuDNN 9 answers 0 when it is asked only for the number of knobs, so they are read into a large
 * array. If that comes back full there may be more, which is an error. If cuDNN declines to give
 * them out, the slices' engine keeps its default knobs, and gs_build_config still checks its notes.
 */
void gs_build_read_knobs(struct gs_build *build, void *config, struct gs_knobs *knobs)
{
    struct gs_build scratch = {build->library, .status = build->status};
    void *choices[GS_MOST_KNOBS];
    for (int i = 0; i < GS_MOST_KNOBS; i++)
        choices[i] = gs_build_create(&scratch, GS_DESCRIPTOR(KNOB_CHOICE));
    knobs->count = get(&scratch, config, GS_ATTR(ENGINECFG_KNOB_CHOICES),
                       CUDNN_TYPE_BACKEND_DESCRIPTOR, GS_MOST_KNOBS, choices);
    if (!build->status && (gs_cudnn_is_unsupported_problem(scratch.status) ||
                           gs_cudnn_is_bad_parameter(scratch.status)))
        scratch.status = CUDNN_STATUS_SUCCESS;
    require(&scratch, knobs->count < GS_MOST_KNOBS);
    for (long i = 0; i < knobs->count; i++) {
        int type = 0;
        get_one(&scratch, choices[i], GS_ATTR(KNOB_CHOICE_KNOB_TYPE), CUDNN_TYPE_KNOB_TYPE, &type);
        get_one(&scratch, choices[i], GS_ATTR(KNOB_CHOICE_KNOB_VALUE), CUDNN_TYPE_INT64,
                &knobs->at[i].value);
        knobs->at[i].type = type;
    }
    build->status = scratch.status;
    gs_build_release(&scratch);
}

/* The members of a gs_attribute. A child or a handle that is NULL has no values, and is not set. */
#define INTEGERS(name, count, values) GS_ATTR(name), CUDNN_TYPE_INT64, count, values
#define ENUM(name, type, value)                                                                    \
    GS_ATTR(name), CUDNN_TYPE_##type, 1, (int[])                                                   \
    {                                                                                              \
        (int)(value)                                                                               \
    }
#define CHILD(name, child) name, CUDNN_TYPE_BACKEND_DESCRIPTOR, (child) != NULL, &(child)
#define HANDLE(name, handle) GS_ATTR(name), CUDNN_TYPE_HANDLE, (handle) != NULL, &(handle)

static void *build_tensor(struct gs_build *build, const struct gs_tensor *tensor,
                          const struct gs_binding *binding)
{
    struct gs_attribute set[] = {{ENUM(TENSOR_DATA_TYPE, DATA_TYPE, tensor->type)},
                                 {INTEGERS(TENSOR_DIMENSIONS, tensor->rank, tensor->dims)},
                                 {INTEGERS(TENSOR_STRIDES, tensor->rank, tensor->strides)},
                                 {INTEGERS(TENSOR_UNIQUE_ID, 1, &binding->uid)},
                                 {INTEGERS(TENSOR_BYTE_ALIGNMENT, 1, &binding->alignment)}};
    return gs_build_make(build, GS_DESCRIPTOR(TENSOR), set, GS_COUNT(set));
}

static void *build_convolution(struct gs_build *build, const struct gs_conv_geometry *geometry)
{
    struct gs_attribute set[] = {
        {ENUM(CONVOLUTION_COMP_TYPE, DATA_TYPE, geometry->compute_type)},
        {ENUM(CONVOLUTION_CONV_MODE, CONVOLUTION_MODE, geometry->mode)},
        {INTEGERS(CONVOLUTION_SPATIAL_DIMS, 1, &geometry->spatial)},
        {INTEGERS(CONVOLUTION_PRE_PADDINGS, geometry->spatial, geometry->padding)},
        {INTEGERS(CONVOLUTION_POST_PADDINGS, geometry->spatial, geometry->post_padding)},
        {INTEGERS(CONVOLUTION_DILATIONS, geometry->spatial, geometry->dilation)},
        {INTEGERS(CONVOLUTION_FILTER_STRIDES, geometry->spatial, geometry->stride)}};
    return gs_build_make(build, GS_DESCRIPTOR(CONVOLUTION), set, GS_COUNT(set));
}

static void *build_graph(struct gs_build *build, const struct gs_operation *operation, void *handle)
{
    const struct gs_conv_geometry *geometry = &operation->geometry;
    const struct gs_scale *alpha = &operation->alpha, *beta = &operation->beta;
    struct gs_operation_kind kind = gs_operation_kinds[geometry->pass];
    void *x = build_tensor(build, &geometry->x, &operation->x);
    void *w = build_tensor(build, &geometry->w, &operation->w);
    void *y = build_tensor(build, &geometry->y, &operation->y);
    void *convolution = build_convolution(build, geometry);
    struct gs_attribute slots[] = {
        {CHILD(kind.first_attribute + GS_SLOT_X, x)},
        {CHILD(kind.first_attribute + GS_SLOT_W, w)},
        {CHILD(kind.first_attribute + GS_SLOT_Y, y)},
        {CHILD(kind.first_attribute + GS_SLOT_CONVOLUTION, convolution)},
        {kind.first_attribute + GS_SLOT_ALPHA, alpha->type, alpha->type != 0, &alpha->given},
        {kind.first_attribute + GS_SLOT_BETA, beta->type, beta->type != 0, &beta->given}};
    void *made = gs_build_make(build, kind.descriptor, slots, GS_COUNT(slots));
    struct gs_attribute set[] = {{CHILD(GS_ATTR(OPERATIONGRAPH_OPS), made)},
                                 {HANDLE(OPERATIONGRAPH_HANDLE, handle)}};
    return gs_build_make(build, GS_DESCRIPTOR(OPERATIONGRAPH), set, GS_COUNT(set));
}

void *gs_build_fallback_heuristics(struct gs_build *build, const struct gs_operation *operation,
                                   const struct gs_target *target)
{
    void *graph = build_graph(build, operation, target->handle);
    struct gs_attribute set[] = {{CHILD(GS_ATTR(ENGINEHEUR_OPERATION_GRAPH), graph)},
                                 {ENUM(ENGINEHEUR_MODE, HEUR_MODE, CUDNN_HEUR_MODE_FALLBACK)},
                                 {CHILD(GS_ATTR(ENGINEHEUR_DEVICEPROP), target->device)}};
    return gs_build_make(build, GS_DESCRIPTOR(ENGINEHEUR), set, GS_COUNT(set));
}

void *gs_build_config(struct gs_build *build, const struct gs_operation *operation,
                      const struct gs_engine *engine, const struct gs_knobs *knobs,
                      const struct gs_target *target)
{
    void *graph = build_graph(build, operation, target->handle);
    struct gs_attribute of_engine[] = {{CHILD(GS_ATTR(ENGINE_OPERATION_GRAPH), graph)},
                                       {INTEGERS(ENGINE_GLOBAL_INDEX, 1, &engine->index)},
                                       {CHILD(GS_ATTR(ENGINE_DEVICEPROP), target->device)}};
    void *untuned = gs_build_make(build, GS_DESCRIPTOR(ENGINE), of_engine, GS_COUNT(of_engine));

    void **choices = gs_build_malloc(build, GS_MOST_KNOBS * sizeof *choices);
    for (long long i = 0; choices && i < knobs->count; i++) {
        struct gs_attribute set[] = {{ENUM(KNOB_CHOICE_KNOB_TYPE, KNOB_TYPE, knobs->at[i].type)},
                                     {INTEGERS(KNOB_CHOICE_KNOB_VALUE, 1, &knobs->at[i].value)}};
        choices[i] = gs_build_make(build, GS_DESCRIPTOR(KNOB_CHOICE), set, GS_COUNT(set));
    }
    struct gs_attribute set[] = {
        {CHILD(GS_ATTR(ENGINECFG_ENGINE), untuned)},
        {GS_ATTR(ENGINECFG_KNOB_CHOICES), CUDNN_TYPE_BACKEND_DESCRIPTOR, knobs->count, choices}};
    void *made = gs_build_make(build, GS_DESCRIPTOR(ENGINECFG), set, GS_COUNT(set));
    free(choices);

    /* A knob can change the notes, so they are those of the engine that is read back. */
    void *tuned = gs_build_fetch(build, made, GS_ATTR(ENGINECFG_ENGINE), GS_DESCRIPTOR(ENGINE));
    require(build, gs_conv_exactness(&operation->geometry, (unsigned)engine->notes,
                                     read_notes(build, tuned)) == GS_AS_EXACT);
    return build->status ? NULL : made;
}

void *gs_build_plan(struct gs_build *build, void *config, const struct gs_target *target)
{
    struct gs_attribute set[] = {{HANDLE(EXECUTION_PLAN_HANDLE, target->handle)},
                                 {CHILD(GS_ATTR(EXECUTION_PLAN_ENGINE_CONFIG), config)},
                                 {CHILD(GS_ATTR(EXECUTION_PLAN_DEVICEPROP), target->device)},
                                 {GS_CUDNN_ATTR_PLAN_GRAPH_RETENTION, GS_CUDNN_TYPE_GRAPH_RETENTION,
                                  target->retention.is_set, &target->retention.mode}};
    return gs_build_make(build, GS_DESCRIPTOR(EXECUTION_PLAN), set, GS_COUNT(set));
}

uint64_t gs_config_measure(struct gs_library *library, void *config, const struct gs_target *target)
{
    uint64_t bytes = GS_UNLIMITED;
    if (library->major >= 9)
        bytes = gs_backend_workspace(library, config, GS_ATTR(ENGINECFG_WORKSPACE_SIZE));
    if (bytes != GS_UNLIMITED || !target)
        return bytes;
    struct gs_build build = {.library = library};
    void *plan = gs_build_plan(&build, config, target);
    if (plan)
        bytes = gs_backend_workspace(library, plan, GS_ATTR(EXECUTION_PLAN_WORKSPACE_SIZE));
    gs_build_release(&build);
    return bytes;
}
