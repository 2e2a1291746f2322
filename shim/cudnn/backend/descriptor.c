#include "cudnn/backend/descriptor.h"

#include "base/text.h"
#include "vendor/cudnn.h"

#include <string.h>

#define ATTR(name) CUDNN_ATTR_##name
#define DESCRIPTOR(name) CUDNN_BACKEND_##name##_DESCRIPTOR

/* The attributes of one descriptor are numbered close together, so no two share a bit. */
#define BIT(attribute) (1U << (unsigned)(attribute) % 32)

const struct gs_operation_kind gs_operation_kinds[] = {
    [GS_CONV_FORWARD] = {DESCRIPTOR(OPERATION_CONVOLUTION_FORWARD),
                         ATTR(OPERATION_CONVOLUTION_FORWARD_ALPHA)},
    [GS_CONV_BACKWARD_DATA] = {DESCRIPTOR(OPERATION_CONVOLUTION_BACKWARD_DATA),
                               ATTR(OPERATION_CONVOLUTION_BWD_DATA_ALPHA)},
    [GS_CONV_BACKWARD_FILTER] = {DESCRIPTOR(OPERATION_CONVOLUTION_BACKWARD_FILTER),
                                 ATTR(OPERATION_CONVOLUTION_BWD_FILTER_ALPHA)},
};

/* -1 if the type is no convolution operation. */
static int pass_of(int type)
{
    for (int pass = 0; pass < (int)GS_COUNT(gs_operation_kinds); pass++)
        if (gs_operation_kinds[pass].descriptor == type)
            return pass;
    return -1;
}

bool gs_descriptor_type_is_noted(int type)
{
    return (type >= DESCRIPTOR(CONVOLUTION) && type <= DESCRIPTOR(EXECUTION_PLAN)) ||
           (type >= DESCRIPTOR(OPERATIONGRAPH) && type <= DESCRIPTOR(TENSOR)) || pass_of(type) >= 0;
}

bool gs_descriptor_has_work(const struct gs_descriptor *descriptor)
{
    return descriptor->type != DESCRIPTOR(TENSOR) && descriptor->type != DESCRIPTOR(VARIANT_PACK);
}

void gs_descriptor_clear(struct gs_descriptor *descriptor)
{
    descriptor->given = 0;
    descriptor->is_finalized = descriptor->is_unfamiliar = false;
    if (descriptor->type == DESCRIPTOR(VARIANT_PACK))
        descriptor->pack.uid_count = descriptor->pack.pointer_count = 0;
    else if (descriptor->type == DESCRIPTOR(TENSOR))
        descriptor->tensor = (struct gs_noted_tensor){0};
    else
        descriptor->work = (struct gs_noted_work){.least_promised = UINT64_MAX};
}

/* From here on, false means that the value is one that we do not understand. */

static bool take(const struct gs_attribute *attribute, int type, void *to, size_t size, long most)
{
    if (attribute->type != type || attribute->count < 1 || attribute->count > most)
        return false;
    memcpy(to, attribute->values, size * (size_t)attribute->count);
    return true;
}

static bool take_integers(const struct gs_attribute *attribute, long long *to, long most)
{
    memset(to, 0, sizeof *to * (size_t)most);
    return take(attribute, CUDNN_TYPE_INT64, to, sizeof *to, most);
}

static bool take_axes(const struct gs_attribute *attribute, long long *to, long long *count)
{
    bool is_taken = take_integers(attribute, to, CUDNN_DIM_MAX);
    *count = is_taken ? attribute->count : 0;
    return is_taken;
}

static bool take_enumerator(const struct gs_attribute *attribute, int type, long long *to)
{
    int value = 0;
    bool is_taken = take(attribute, type, &value, sizeof value, 1);
    *to = value;
    return is_taken;
}

static bool is_false(const struct gs_attribute *attribute)
{
    char flag = 1;
    return take(attribute, CUDNN_TYPE_BOOLEAN, &flag, sizeof flag, 1) && !flag;
}

static bool is_zero(const struct gs_attribute *attribute, int type)
{
    long long value;
    return take_enumerator(attribute, type, &value) && value == 0;
}

static bool take_scale(const struct gs_attribute *attribute, struct gs_scale *scale)
{
    float narrow;
    scale->type = attribute->type;
    if (!take(attribute, CUDNN_TYPE_FLOAT, &narrow, sizeof narrow, 1))
        return take(attribute, CUDNN_TYPE_DOUBLE, &scale->value, sizeof scale->value, 1);
    scale->value = narrow;
    return true;
}

static bool set_in_tensor(struct gs_noted_tensor *noted, const struct gs_attribute *attribute)
{
    long long value;
    switch (attribute->name) {
    case ATTR(TENSOR_DATA_TYPE):
        return take_enumerator(attribute, CUDNN_TYPE_DATA_TYPE, &noted->tensor.type);
    case ATTR(TENSOR_DIMENSIONS):
        return take_axes(attribute, noted->tensor.dims, &noted->tensor.rank);
    case ATTR(TENSOR_STRIDES):
        return take_axes(attribute, noted->tensor.strides, &noted->stride_count);
    case ATTR(TENSOR_UNIQUE_ID):
        return take_integers(attribute, &noted->binding.uid, 1);
    case ATTR(TENSOR_BYTE_ALIGNMENT):
        return take_integers(attribute, &noted->binding.alignment, 1);
    case ATTR(TENSOR_VECTOR_COUNT):
        return take_integers(attribute, &value, 1) && value == 1;
    case ATTR(TENSOR_VECTORIZED_DIMENSION):
        return take_integers(attribute, &value, 1) && value == -1;
    case ATTR(TENSOR_IS_VIRTUAL):
    case ATTR(TENSOR_IS_BY_VALUE):
        return is_false(attribute);
    case ATTR(TENSOR_REORDERING_MODE):
        return is_zero(attribute, CUDNN_TYPE_TENSOR_REORDERING_MODE);
    default:
        return false;
    }
}

static bool set_in_convolution(struct gs_conv_geometry *geometry,
                               const struct gs_attribute *attribute)
{
    switch (attribute->name) {
    case ATTR(CONVOLUTION_COMP_TYPE):
        return take_enumerator(attribute, CUDNN_TYPE_DATA_TYPE, &geometry->compute_type);
    case ATTR(CONVOLUTION_CONV_MODE):
        return take_enumerator(attribute, CUDNN_TYPE_CONVOLUTION_MODE, &geometry->mode);
    case ATTR(CONVOLUTION_DILATIONS):
        return take_integers(attribute, geometry->dilation, GS_CONV_MAX_SPATIAL);
    case ATTR(CONVOLUTION_FILTER_STRIDES):
        return take_integers(attribute, geometry->stride, GS_CONV_MAX_SPATIAL);
    case ATTR(CONVOLUTION_POST_PADDINGS):
        return take_integers(attribute, geometry->post_padding, GS_CONV_MAX_SPATIAL);
    case ATTR(CONVOLUTION_PRE_PADDINGS):
        return take_integers(attribute, geometry->padding, GS_CONV_MAX_SPATIAL);
    case ATTR(CONVOLUTION_SPATIAL_DIMS):
        if (take_integers(attribute, &geometry->spatial, 1) && geometry->spatial >= 1 &&
            geometry->spatial <= GS_CONV_MAX_SPATIAL)
            return true;
        geometry->spatial = 0;
        return false;
    default:
        return false;
    }
}

static const struct gs_descriptor *child_at(const struct gs_attribute *attribute, long index,
                                            gs_descriptor_lookup *lookup)
{
    if (attribute->type != CUDNN_TYPE_BACKEND_DESCRIPTOR || index >= attribute->count)
        return NULL;
    return lookup(((void *const *)attribute->values)[index]);
}

/* One that is not finalized could still change. */
static bool is_sound(const struct gs_descriptor *descriptor)
{
    return descriptor->is_finalized && !descriptor->is_unfamiliar;
}

static bool take_tensor(const struct gs_descriptor *child, struct gs_tensor *tensor,
                        struct gs_binding *binding)
{
    if (!child || child->type != DESCRIPTOR(TENSOR))
        return false;
    *tensor = child->tensor.tensor;
    *binding = child->tensor.binding;
    return is_sound(child);
}

static bool take_convolution(const struct gs_descriptor *child, struct gs_conv_geometry *geometry)
{
    if (!child || child->type != DESCRIPTOR(CONVOLUTION))
        return false;
    struct gs_conv_geometry merged = child->work.operation.geometry;
    merged.x = geometry->x;
    merged.w = geometry->w;
    merged.y = geometry->y;
    *geometry = merged;
    return is_sound(child);
}

/* A tensor may have a dimension for the groups, after the batch. */
static long long groups_of(const struct gs_conv_geometry *geometry)
{
    if (geometry->x.rank == geometry->spatial + 3)
        return geometry->x.dims[1];
    return geometry->w.dims[1] > 0 ? geometry->x.dims[1] / geometry->w.dims[1] : 0;
}

static bool take_slot(struct gs_operation *operation, int slot,
                      const struct gs_attribute *attribute, const struct gs_descriptor *child)
{
    switch (slot) {
    case GS_SLOT_ALPHA:
        return take_scale(attribute, &operation->alpha);
    case GS_SLOT_BETA:
        return take_scale(attribute, &operation->beta);
    case GS_SLOT_CONVOLUTION:
        return take_convolution(child, &operation->geometry);
    case GS_SLOT_W:
        return take_tensor(child, &operation->geometry.w, &operation->w);
    case GS_SLOT_X:
        return take_tensor(child, &operation->geometry.x, &operation->x);
    case GS_SLOT_Y:
        return take_tensor(child, &operation->geometry.y, &operation->y);
    default:
        return false;
    }
}

static bool set_in_operation(struct gs_operation *operation, int pass,
                             const struct gs_attribute *attribute, gs_descriptor_lookup *lookup)
{
    int slot = attribute->name - gs_operation_kinds[pass].first_attribute;
    bool is_taken = take_slot(operation, slot, attribute, child_at(attribute, 0, lookup));
    operation->geometry.pass = pass;
    operation->geometry.groups = groups_of(&operation->geometry);
    return is_taken;
}

/*
 * A second Set adds to a graph's operations. A fused graph keeps the shape of its first
 * convolution, for the log.
 */
static bool take_operations(struct gs_noted_work *work, const struct gs_attribute *attribute,
                            gs_descriptor_lookup *lookup)
{
    if (work->operation.geometry.x.rank)
        return false;
    for (long i = 0; i < attribute->count; i++) {
        const struct gs_descriptor *child = child_at(attribute, i, lookup);
        if (child && pass_of(child->type) >= 0) {
            work->operation = child->work.operation;
            return attribute->count == 1 && is_sound(child);
        }
    }
    return false;
}

static bool inherit(struct gs_noted_work *work, const struct gs_descriptor *from)
{
    if (!from || !gs_descriptor_has_work(from))
        return false;
    work->operation = from->work.operation;
    work->graph_handle = from->work.graph_handle;
    work->has_device |= from->work.has_device;
    return is_sound(from);
}

static bool take_config(struct gs_noted_work *work, const struct gs_descriptor *config)
{
    if (!inherit(work, config))
        return false;
    work->config = config->self;
    work->least_promised = config->work.least_promised;
    work->promotion = config->work.promotion;
    return true;
}

static bool set_in_work(struct gs_noted_work *work, const struct gs_attribute *attribute,
                        gs_descriptor_lookup *lookup)
{
    long long mode;
    switch (attribute->name) {
    case ATTR(OPERATIONGRAPH_OPS):
        return take_operations(work, attribute, lookup);
    case ATTR(OPERATIONGRAPH_HANDLE):
        return take(attribute, CUDNN_TYPE_HANDLE, &work->graph_handle, sizeof(void *), 1);
    case ATTR(EXECUTION_PLAN_HANDLE):
        return take(attribute, CUDNN_TYPE_HANDLE, &work->plan_handle, sizeof(void *), 1);
    case ATTR(OPERATIONGRAPH_IS_DYNAMIC_SHAPE_ENABLED):
    case ATTR(OPERATIONGRAPH_IS_SAME_TOPOLOGY):
        return is_false(attribute);
    case ATTR(ENGINEHEUR_OPERATION_GRAPH):
    case ATTR(ENGINE_OPERATION_GRAPH):
    case ATTR(ENGINECFG_ENGINE):
        return inherit(work, child_at(attribute, 0, lookup));
    case ATTR(EXECUTION_PLAN_ENGINE_CONFIG):
        return take_config(work, child_at(attribute, 0, lookup));
    case ATTR(ENGINEHEUR_MODE):
        work->is_fallback = take_enumerator(attribute, CUDNN_TYPE_HEUR_MODE, &mode) &&
                            mode == CUDNN_HEUR_MODE_FALLBACK;
        return true;
    case ATTR(ENGINEHEUR_SM_COUNT_TARGET):
    case ATTR(ENGINE_SM_COUNT_TARGET):
        return is_zero(attribute, CUDNN_TYPE_INT32);
    case GS_CUDNN_ATTR_PLAN_GRAPH_RETENTION:
        work->retention.is_set = true;
        return take(attribute, GS_CUDNN_TYPE_GRAPH_RETENTION, &work->retention.mode, sizeof(int),
                    1);
    /* It only saves compilations, so the slices do without it. */
    case ATTR(EXECUTION_PLAN_KERNEL_CACHE):
        return true;
    /* The rest can be read back when they are needed. */
    case ATTR(ENGINEHEUR_DEVICEPROP):
    case ATTR(ENGINE_DEVICEPROP):
        work->has_device = true;
        return true;
    case ATTR(EXECUTION_PLAN_DEVICEPROP):
        work->plan_has_device = true;
        return true;
    case ATTR(ENGINE_GLOBAL_INDEX):
    case ATTR(ENGINECFG_KNOB_CHOICES):
        return true;
    default:
        return false;
    }
}

static bool set_in_pack(struct gs_noted_pack *pack, const struct gs_attribute *attribute)
{
    switch (attribute->name) {
    case ATTR(VARIANT_PACK_UNIQUE_IDS):
        pack->uid_count = attribute->count;
        return take(attribute, CUDNN_TYPE_INT64, pack->uids, sizeof *pack->uids, GS_PACK_CAPACITY);
    case ATTR(VARIANT_PACK_DATA_POINTERS):
        pack->pointer_count = attribute->count;
        return take(attribute, CUDNN_TYPE_VOID_PTR, pack->pointers, sizeof(void *),
                    GS_PACK_CAPACITY);
    default:
        return attribute->name == ATTR(VARIANT_PACK_WORKSPACE) || attribute->count == 0;
    }
}

void gs_descriptor_set(struct gs_descriptor *descriptor, const struct gs_attribute *attribute,
                       gs_descriptor_lookup *lookup)
{
    int type = descriptor->type;
    bool is_understood;
    if (attribute->count > 0 && !attribute->values)
        is_understood = false;
    else if (type == DESCRIPTOR(VARIANT_PACK))
        is_understood = set_in_pack(&descriptor->pack, attribute);
    else if (type == DESCRIPTOR(TENSOR))
        is_understood = set_in_tensor(&descriptor->tensor, attribute);
    else if (type == DESCRIPTOR(CONVOLUTION))
        is_understood = set_in_convolution(&descriptor->work.operation.geometry, attribute);
    else if (pass_of(type) >= 0)
        is_understood =
            set_in_operation(&descriptor->work.operation, pass_of(type), attribute, lookup);
    else
        is_understood = set_in_work(&descriptor->work, attribute, lookup);
    descriptor->given |= BIT(attribute->name);
    descriptor->is_unfamiliar |= !is_understood;
}

static bool has(const struct gs_descriptor *descriptor, int first, int last)
{
    for (int attribute = first; attribute <= last; attribute++)
        if (!(descriptor->given & BIT(attribute)))
            return false;
    return true;
}

static bool is_whole_tensor(const struct gs_descriptor *descriptor)
{
    const struct gs_noted_tensor *noted = &descriptor->tensor;
    long long alignment = noted->binding.alignment;
    return has(descriptor, ATTR(TENSOR_BYTE_ALIGNMENT), ATTR(TENSOR_STRIDES)) &&
           descriptor->given & BIT(ATTR(TENSOR_UNIQUE_ID)) &&
           noted->stride_count == noted->tensor.rank && alignment > 0 &&
           (alignment & (alignment - 1)) == 0;
}

static bool is_whole_operation(const struct gs_operation *operation)
{
    const struct gs_conv_geometry *geometry = &operation->geometry;
    long long rank = geometry->x.rank, others = rank - geometry->spatial;
    return geometry->spatial && (others == 2 || others == 3) && geometry->w.rank == rank &&
           geometry->y.rank == rank && operation->x.uid != operation->w.uid &&
           operation->x.uid != operation->y.uid && operation->w.uid != operation->y.uid;
}

/* We cannot know the library's default for what was left out. */
static bool is_whole(const struct gs_descriptor *descriptor)
{
    switch (descriptor->type) {
    case DESCRIPTOR(VARIANT_PACK):
        return descriptor->pack.uid_count == descriptor->pack.pointer_count;
    case DESCRIPTOR(TENSOR):
        return is_whole_tensor(descriptor);
    case DESCRIPTOR(CONVOLUTION):
        return has(descriptor, ATTR(CONVOLUTION_COMP_TYPE), ATTR(CONVOLUTION_SPATIAL_DIMS));
    default:
        return is_whole_operation(&descriptor->work.operation);
    }
}

void gs_descriptor_finalize(struct gs_descriptor *descriptor)
{
    descriptor->is_finalized = true;
    descriptor->is_unfamiliar |= !is_whole(descriptor);
}

void gs_descriptor_fill(struct gs_descriptor *descriptor, const struct gs_descriptor *source,
                        int attribute)
{
    bool shares_graph =
        attribute == ATTR(ENGINEHEUR_RESULTS) || attribute == ATTR(ENGINEHEUR_OPERATION_GRAPH) ||
        attribute == ATTR(ENGINECFG_ENGINE) || attribute == ATTR(ENGINE_OPERATION_GRAPH) ||
        attribute == ATTR(EXECUTION_PLAN_ENGINE_CONFIG);
    descriptor->is_finalized = true;
    descriptor->is_unfamiliar =
        !shares_graph || !gs_descriptor_has_work(descriptor) || !inherit(&descriptor->work, source);
    if (descriptor->is_unfamiliar)
        return;
    if (descriptor->type == DESCRIPTOR(OPERATIONGRAPH))
        descriptor->work.has_device = false;
    /* The size that a plan's configuration tells may be given to that plan. */
    if (attribute == ATTR(EXECUTION_PLAN_ENGINE_CONFIG))
        descriptor->work.largest_plan = source->work.largest_plan;
}

const struct gs_conv_geometry *gs_descriptor_geometry(const struct gs_descriptor *descriptor)
{
    const struct gs_conv_geometry *geometry = &descriptor->work.operation.geometry;
    return gs_descriptor_has_work(descriptor) && geometry->x.rank ? geometry : NULL;
}

bool gs_descriptor_is_plain(const struct gs_descriptor *descriptor)
{
    return is_sound(descriptor) && gs_descriptor_geometry(descriptor);
}

static bool find_pointer(const struct gs_noted_pack *pack, long long uid, void **pointer)
{
    int found = 0;
    for (long i = 0; i < pack->uid_count; i++)
        if (pack->uids[i] == uid) {
            *pointer = pack->pointers[i];
            found++;
        }
    return found == 1;
}

bool gs_pack_find(const struct gs_noted_pack *pack, const struct gs_operation *operation,
                  struct gs_conv_operands *data)
{
    return find_pointer(pack, operation->x.uid, &data->x) &&
           find_pointer(pack, operation->w.uid, &data->w) &&
           find_pointer(pack, operation->y.uid, &data->y);
}
