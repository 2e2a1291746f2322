#include "cudnn/backend/build.h"

#include "base/numbers.h"
#include "cudnn/ranking.h"

#include <stdlib.h>

#define ATTR(name) CUDNN_ATTR_##name
#define DESCRIPTOR(name) CUDNN_BACKEND_##name##_DESCRIPTOR

#define MOST_NOTES 31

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

static void make_room(struct gs_build *build)
{
    size_t capacity = 2 * build->capacity + 16;
    void **made = realloc(build->made, capacity * sizeof *made);
    if (!made) {
        build->status = gs_cudnn_no_host_memory(build->library);
        return;
    }
    build->made = made;
    build->capacity = capacity;
}

void *gs_build_create(struct gs_build *build, int type)
{
    void *descriptor = NULL;
    if (!build->status && build->count == build->capacity)
        make_room(build);
    if (!build->status)
        build->status = gs_real_cudnnBackendCreateDescriptor(build->library, type, &descriptor);
    if (build->status)
        return NULL;
    build->made[build->count++] = descriptor;
    return descriptor;
}

void gs_build_set(struct gs_build *build, void *descriptor, int name, int type, long count,
                  const void *values)
{
    if (!build->status)
        build->status =
            gs_real_cudnnBackendSetAttribute(build->library, descriptor, name, type, count, values);
}

void *gs_build_finalize(struct gs_build *build, void *descriptor)
{
    if (!build->status)
        build->status = gs_real_cudnnBackendFinalize(build->library, descriptor);
    return build->status ? NULL : descriptor;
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
    long long bytes = -1;
    long count = 0;
    int status = gs_real_cudnnBackendGetAttribute(library, descriptor, name, CUDNN_TYPE_INT64, 1,
                                                  &count, &bytes);
    return status == CUDNN_STATUS_SUCCESS && bytes >= 0 ? (uint64_t)bytes : GS_UNLIMITED;
}

static unsigned read_notes(struct gs_build *build, void *engine)
{
    int notes[MOST_NOTES];
    unsigned set = 0;
    long count = get(build, engine, ATTR(ENGINE_NUMERICAL_NOTE), CUDNN_TYPE_NUMERICAL_NOTE,
                     MOST_NOTES, notes);
    for (long i = 0; i < count; i++)
        set |= 1U << gs_min((unsigned)notes[i], MOST_NOTES);
    return set;
}

void gs_build_read_engine(struct gs_build *build, void *descriptor, struct gs_engine *engine)
{
    get_one(build, descriptor, ATTR(ENGINE_GLOBAL_INDEX), CUDNN_TYPE_INT64, &engine->index);
    engine->notes = read_notes(build, descriptor);
}

int gs_engine_math_type(const struct gs_engine *engine)
{
    return engine->notes & GS_NOTE(DOWN_CONVERT_INPUTS) ? CUDNN_TENSOR_OP_MATH_ALLOW_CONVERSION
                                                        : CUDNN_DEFAULT_MATH;
}

static bool declines(int status)
{
    return gs_cudnn_is_unsupported_problem(status) || gs_cudnn_is_bad_parameter(status);
}

/*
 * Asked only for their number, cuDNN 9 answers 0. A full array may have been cut short. Where
 * the library will not give them out the engine keeps its defaults, and its notes show any loss.
 */
void gs_build_read_knobs(struct gs_build *build, void *config, struct gs_engine *engine)
{
    struct gs_build scratch = {build->library, .status = build->status};
    void *choices[GS_MOST_KNOBS];
    for (int i = 0; i < GS_MOST_KNOBS; i++)
        choices[i] = gs_build_create(&scratch, DESCRIPTOR(KNOB_CHOICE));
    engine->knob_count = get(&scratch, config, ATTR(ENGINECFG_KNOB_CHOICES),
                             CUDNN_TYPE_BACKEND_DESCRIPTOR, GS_MOST_KNOBS, choices);
    if (!build->status && declines(scratch.status))
        scratch.status = CUDNN_STATUS_SUCCESS;
    require(&scratch, engine->knob_count < GS_MOST_KNOBS);
    for (long i = 0; i < engine->knob_count; i++) {
        int type = 0;
        get_one(&scratch, choices[i], ATTR(KNOB_CHOICE_KNOB_TYPE), CUDNN_TYPE_KNOB_TYPE, &type);
        get_one(&scratch, choices[i], ATTR(KNOB_CHOICE_KNOB_VALUE), CUDNN_TYPE_INT64,
                &engine->knobs[i].value);
        engine->knobs[i].type = type;
    }
    build->status = scratch.status;
    gs_build_release(&scratch);
}

static void set_integers(struct gs_build *build, void *descriptor, int name, long long count,
                         const long long *values)
{
    gs_build_set(build, descriptor, name, CUDNN_TYPE_INT64, count, values);
}

static void set_enumerator(struct gs_build *build, void *descriptor, int name, int type,
                           long long value)
{
    gs_build_set(build, descriptor, name, type, 1, &(int){(int)value});
}

static void set_child(struct gs_build *build, void *descriptor, int name, void *child)
{
    if (child)
        gs_build_set(build, descriptor, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &child);
}

static void set_handle(struct gs_build *build, void *descriptor, int name, void *handle)
{
    if (handle)
        gs_build_set(build, descriptor, name, CUDNN_TYPE_HANDLE, 1, &handle);
}

static void set_scale(struct gs_build *build, void *descriptor, int name, struct gs_scale scale)
{
    if (scale.type == CUDNN_TYPE_FLOAT)
        gs_build_set(build, descriptor, name, CUDNN_TYPE_FLOAT, 1, &(float){(float)scale.value});
    else if (scale.type == CUDNN_TYPE_DOUBLE)
        gs_build_set(build, descriptor, name, CUDNN_TYPE_DOUBLE, 1, &scale.value);
}

static void *build_tensor(struct gs_build *build, const struct gs_tensor *tensor,
                          const struct gs_binding *binding)
{
    void *made = gs_build_create(build, DESCRIPTOR(TENSOR));
    set_enumerator(build, made, ATTR(TENSOR_DATA_TYPE), CUDNN_TYPE_DATA_TYPE, tensor->type);
    set_integers(build, made, ATTR(TENSOR_DIMENSIONS), tensor->rank, tensor->dims);
    set_integers(build, made, ATTR(TENSOR_STRIDES), tensor->rank, tensor->strides);
    set_integers(build, made, ATTR(TENSOR_UNIQUE_ID), 1, &binding->uid);
    set_integers(build, made, ATTR(TENSOR_BYTE_ALIGNMENT), 1, &binding->alignment);
    return gs_build_finalize(build, made);
}

static void *build_convolution(struct gs_build *build, const struct gs_conv_geometry *geometry)
{
    long long rank = geometry->spatial;
    void *made = gs_build_create(build, DESCRIPTOR(CONVOLUTION));
    set_enumerator(build, made, ATTR(CONVOLUTION_COMP_TYPE), CUDNN_TYPE_DATA_TYPE,
                   geometry->compute_type);
    set_enumerator(build, made, ATTR(CONVOLUTION_CONV_MODE), CUDNN_TYPE_CONVOLUTION_MODE,
                   geometry->mode);
    set_integers(build, made, ATTR(CONVOLUTION_SPATIAL_DIMS), 1, &rank);
    set_integers(build, made, ATTR(CONVOLUTION_PRE_PADDINGS), rank, geometry->padding);
    set_integers(build, made, ATTR(CONVOLUTION_POST_PADDINGS), rank, geometry->post_padding);
    set_integers(build, made, ATTR(CONVOLUTION_DILATIONS), rank, geometry->dilation);
    set_integers(build, made, ATTR(CONVOLUTION_FILTER_STRIDES), rank, geometry->stride);
    return gs_build_finalize(build, made);
}

static void *build_operation(struct gs_build *build, const struct gs_operation *operation)
{
    const struct gs_conv_geometry *geometry = &operation->geometry;
    struct gs_operation_kind kind = gs_operation_kinds[geometry->pass];
    int first = kind.first_attribute;
    void *x = build_tensor(build, &geometry->x, &operation->x);
    void *w = build_tensor(build, &geometry->w, &operation->w);
    void *y = build_tensor(build, &geometry->y, &operation->y);
    void *convolution = build_convolution(build, geometry);
    void *made = gs_build_create(build, kind.descriptor);
    set_child(build, made, first + GS_SLOT_X, x);
    set_child(build, made, first + GS_SLOT_W, w);
    set_child(build, made, first + GS_SLOT_Y, y);
    set_child(build, made, first + GS_SLOT_CONVOLUTION, convolution);
    set_scale(build, made, first + GS_SLOT_ALPHA, operation->alpha);
    set_scale(build, made, first + GS_SLOT_BETA, operation->beta);
    return gs_build_finalize(build, made);
}

void *gs_build_graph(struct gs_build *build, const struct gs_operation *operation,
                     const struct gs_target *target)
{
    void *child = build_operation(build, operation);
    void *made = gs_build_create(build, DESCRIPTOR(OPERATIONGRAPH));
    set_child(build, made, ATTR(OPERATIONGRAPH_OPS), child);
    set_handle(build, made, ATTR(OPERATIONGRAPH_HANDLE), target->graph_handle);
    return gs_build_finalize(build, made);
}

void *gs_build_fallback_heuristics(struct gs_build *build, void *graph,
                                   const struct gs_target *target)
{
    void *made = gs_build_create(build, DESCRIPTOR(ENGINEHEUR));
    set_child(build, made, ATTR(ENGINEHEUR_OPERATION_GRAPH), graph);
    set_enumerator(build, made, ATTR(ENGINEHEUR_MODE), CUDNN_TYPE_HEUR_MODE,
                   CUDNN_HEUR_MODE_FALLBACK);
    set_child(build, made, ATTR(ENGINEHEUR_DEVICEPROP), target->device);
    return gs_build_finalize(build, made);
}

static void *build_knob(struct gs_build *build, long long type, long long value)
{
    void *made = gs_build_create(build, DESCRIPTOR(KNOB_CHOICE));
    set_enumerator(build, made, ATTR(KNOB_CHOICE_KNOB_TYPE), CUDNN_TYPE_KNOB_TYPE, type);
    set_integers(build, made, ATTR(KNOB_CHOICE_KNOB_VALUE), 1, &value);
    return gs_build_finalize(build, made);
}

static void *build_engine(struct gs_build *build, void *graph, long long index,
                          const struct gs_target *target)
{
    void *made = gs_build_create(build, DESCRIPTOR(ENGINE));
    set_child(build, made, ATTR(ENGINE_OPERATION_GRAPH), graph);
    set_integers(build, made, ATTR(ENGINE_GLOBAL_INDEX), 1, &index);
    set_child(build, made, ATTR(ENGINE_DEVICEPROP), target->device);
    return gs_build_finalize(build, made);
}

void *gs_build_config(struct gs_build *build, const struct gs_operation *operation,
                      const struct gs_engine *engine, const struct gs_target *target)
{
    void *child =
        build_engine(build, gs_build_graph(build, operation, target), engine->index, target);
    void *choices[GS_MOST_KNOBS];
    for (long long i = 0; i < engine->knob_count; i++)
        choices[i] = build_knob(build, engine->knobs[i].type, engine->knobs[i].value);

    void *made = gs_build_create(build, DESCRIPTOR(ENGINECFG));
    set_child(build, made, ATTR(ENGINECFG_ENGINE), child);
    if (engine->knob_count)
        gs_build_set(build, made, ATTR(ENGINECFG_KNOB_CHOICES), CUDNN_TYPE_BACKEND_DESCRIPTOR,
                     engine->knob_count, choices);
    gs_build_finalize(build, made);

    /* A knob can change the notes, so they are those of the engine that is read back. */
    void *tuned = gs_build_fetch(build, made, ATTR(ENGINECFG_ENGINE), DESCRIPTOR(ENGINE));
    require(build, gs_conv_fidelity(&operation->geometry, (unsigned)engine->notes,
                                    read_notes(build, tuned)) == GS_FAITHFUL);
    return build->status ? NULL : made;
}

void *gs_build_plan(struct gs_build *build, void *config, const struct gs_target *target)
{
    void *made = gs_build_create(build, DESCRIPTOR(EXECUTION_PLAN));
    set_handle(build, made, ATTR(EXECUTION_PLAN_HANDLE), target->plan_handle);
    set_child(build, made, ATTR(EXECUTION_PLAN_ENGINE_CONFIG), config);
    set_child(build, made, ATTR(EXECUTION_PLAN_DEVICEPROP), target->device);
    if (target->retention.is_set)
        set_enumerator(build, made, GS_CUDNN_ATTR_PLAN_GRAPH_RETENTION,
                       GS_CUDNN_TYPE_GRAPH_RETENTION, target->retention.mode);
    return gs_build_finalize(build, made);
}

uint64_t gs_config_measure(struct gs_library *library, void *config)
{
    return library->major >= 9
               ? gs_backend_workspace(library, config, ATTR(ENGINECFG_WORKSPACE_SIZE))
               : GS_UNLIMITED;
}

uint64_t gs_build_measure(struct gs_library *library, void *config, const struct gs_target *target)
{
    uint64_t bytes = gs_config_measure(library, config);
    if (bytes != GS_UNLIMITED)
        return bytes;
    struct gs_build build = {.library = library};
    void *plan = gs_build_plan(&build, config, target);
    if (plan)
        bytes = gs_backend_workspace(library, plan, ATTR(EXECUTION_PLAN_WORKSPACE_SIZE));
    gs_build_release(&build);
    return bytes;
}
