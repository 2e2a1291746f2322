#include "cudnn/backend/descriptor.h"

#include "base/lock.h"
#include "base/numbers.h"
#include "vendor/cudnn.h"

/* The attributes of one descriptor are numbered close together, so no two share a bit. */
#define BIT(attribute) (1U << (unsigned)(attribute) % 32)

const struct gs_operation_kind gs_operation_kinds[] = {
    [GS_CONV_FORWARD] = {GS_DESCRIPTOR(OPERATION_CONVOLUTION_FORWARD),
                         GS_ATTR(OPERATION_CONVOLUTION_FORWARD_ALPHA)},
    [GS_CONV_BACKWARD_DATA] = {GS_DESCRIPTOR(OPERATION_CONVOLUTION_BACKWARD_DATA),
                               GS_ATTR(OPERATION_CONVOLUTION_BWD_DATA_ALPHA)},
    [GS_CONV_BACKWARD_FILTER] = {GS_DESCRIPTOR(OPERATION_CONVOLUTION_BACKWARD_FILTER),
                                 GS_ATTR(OPERATION_CONVOLUTION_BWD_FILTER_ALPHA)},
};

/* -1 if the type is no convolution operation. */
static int pass_of(int type)
{
    for (int pass = 0; pass < (int)GS_COUNT(gs_operation_kinds); pass++)
        if (gs_operation_kinds[pass].descriptor == type)
            return pass;
    return -1;
}

/* The table. */

static struct gs_descriptor *table;

struct gs_descriptor *gs_descriptor_find(const void *address)
{
    struct gs_descriptor *descriptor = NULL;
    HASH_FIND(hh, table, &address, sizeof address, descriptor);
    return descriptor;
}

struct gs_descriptor *gs_descriptor_next(const struct gs_descriptor *previous)
{
    return previous ? previous->hh.next : table;
}

/* Makes it as it was when it was created. The new serial ends every reference to it. */
static void clear(struct gs_descriptor *descriptor)
{
    static uint64_t last_serial;
    descriptor->self.serial = ++last_serial;
    descriptor->given = 0;
    descriptor->is_finalized = descriptor->is_unfamiliar = false;
    if (descriptor->type == GS_DESCRIPTOR(VARIANT_PACK))
        descriptor->pack.uid_count = descriptor->pack.pointer_count = 0;
    else if (descriptor->type == GS_DESCRIPTOR(TENSOR))
        descriptor->tensor = (struct gs_noted_tensor){0};
    else
        descriptor->work = (struct gs_noted_work){.least_reported = GS_UNLIMITED};
}

bool gs_descriptor_add(void *address, int type)
{
    if (!(type >= GS_DESCRIPTOR(CONVOLUTION) && type <= GS_DESCRIPTOR(EXECUTION_PLAN)) &&
        !(type >= GS_DESCRIPTOR(OPERATIONGRAPH) && type <= GS_DESCRIPTOR(TENSOR)) &&
        pass_of(type) < 0)
        return true;
    gs_lock(GS_LOCK_DESCRIPTORS);
    /* A record is already there only if we did not see its descriptor being destroyed. */
    struct gs_descriptor *descriptor = gs_descriptor_find(address);
    if (!descriptor && (descriptor = malloc(sizeof *descriptor))) {
        descriptor->self.address = address;
        HASH_ADD(hh, table, self.address, sizeof address, descriptor);
        if (!GS_HASH_WAS_ADDED(descriptor)) {
            free(descriptor);
            descriptor = NULL;
        }
    }
    if (descriptor) {
        descriptor->type = type;
        descriptor->slices = NULL;
        clear(descriptor);
    }
    gs_unlock(GS_LOCK_DESCRIPTORS);
    return descriptor != NULL;
}

struct gs_sliced_plan *gs_descriptor_reset(void *address, bool is_destroyed)
{
    gs_lock(GS_LOCK_DESCRIPTORS);
    struct gs_descriptor *descriptor = gs_descriptor_find(address);
    struct gs_sliced_plan *slices = descriptor ? descriptor->slices : NULL;
    if (descriptor && is_destroyed) {
        HASH_DEL(table, descriptor);
        free(descriptor);
    } else if (descriptor) {
        descriptor->slices = NULL;
        clear(descriptor);
    }
    gs_unlock(GS_LOCK_DESCRIPTORS);
    return slices;
}

bool gs_descriptor_read(const void *address, struct gs_descriptor *copy)
{
    gs_lock(GS_LOCK_DESCRIPTORS);
    const struct gs_descriptor *descriptor = gs_descriptor_find(address);
    if (descriptor)
        *copy = *descriptor;
    gs_unlock(GS_LOCK_DESCRIPTORS);
    return descriptor != NULL;
}

/* Attributes. The take_ and set_in_ functions return false for a value that is not understood. */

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
    bool is_taken = take_integers(attribute, to, GS_CONV_MAX_RANK);
    *count = is_taken ? attribute->count : 0;
    return is_taken;
}

/* An integer, a boolean, which is one byte, or an enumerator, which is an int. */
static bool take_scalar(const struct gs_attribute *attribute, int type, long long *to)
{
    if (type == CUDNN_TYPE_INT64)
        return take_integers(attribute, to, 1);
    char flag = 0;
    int value = 0;
    bool is_taken = type == CUDNN_TYPE_BOOLEAN ? take(attribute, type, &flag, sizeof flag, 1)
                                               : take(attribute, type, &value, sizeof value, 1);
    *to = flag ? 1 : value;
    return is_taken;
}

/* Features that the slices would not have. A program may set one only to the value that is off. */
static bool turns_feature_off(const struct gs_attribute *attribute)
{
    static const struct {
        int name, type;
        long long off;
    } features[] = {
        {GS_ATTR(TENSOR_VECTOR_COUNT), CUDNN_TYPE_INT64, 1},
        {GS_ATTR(TENSOR_VECTORIZED_DIMENSION), CUDNN_TYPE_INT64, -1},
        {GS_ATTR(TENSOR_IS_VIRTUAL), CUDNN_TYPE_BOOLEAN, false},
        {GS_ATTR(TENSOR_IS_BY_VALUE), CUDNN_TYPE_BOOLEAN, false},
        {GS_ATTR(TENSOR_REORDERING_MODE), CUDNN_TYPE_TENSOR_REORDERING_MODE, 0},
        {GS_ATTR(OPERATIONGRAPH_IS_DYNAMIC_SHAPE_ENABLED), CUDNN_TYPE_BOOLEAN, false},
        {GS_ATTR(OPERATIONGRAPH_IS_SAME_TOPOLOGY), CUDNN_TYPE_BOOLEAN, false},
        {GS_ATTR(ENGINEHEUR_SM_COUNT_TARGET), CUDNN_TYPE_INT32, 0},
        {GS_ATTR(ENGINE_SM_COUNT_TARGET), CUDNN_TYPE_INT32, 0},
    };
    long long value;
    for (size_t i = 0; i < GS_COUNT(features); i++)
        if (features[i].name == attribute->name)
            return take_scalar(attribute, features[i].type, &value) && value == features[i].off;
    return false;
}

static bool take_scale(const struct gs_attribute *attribute, struct gs_scale *scale)
{
    scale->type = attribute->type;
    return take(attribute, CUDNN_TYPE_FLOAT, &scale->given, sizeof(float), 1) ||
           take(attribute, CUDNN_TYPE_DOUBLE, &scale->given, sizeof(double), 1);
}

static bool set_in_tensor(struct gs_noted_tensor *noted, const struct gs_attribute *attribute)
{
    switch (attribute->name) {
    case GS_ATTR(TENSOR_DATA_TYPE):
        return take_scalar(attribute, CUDNN_TYPE_DATA_TYPE, &noted->tensor.type);
    case GS_ATTR(TENSOR_DIMENSIONS):
        return take_axes(attribute, noted->tensor.dims, &noted->tensor.rank);
    case GS_ATTR(TENSOR_STRIDES):
        return take_axes(attribute, noted->tensor.strides, &noted->stride_count);
    case GS_ATTR(TENSOR_UNIQUE_ID):
        return take_integers(attribute, &noted->binding.uid, 1);
    case GS_ATTR(TENSOR_BYTE_ALIGNMENT):
        return take_integers(attribute, &noted->binding.alignment, 1);
    default:
        return turns_feature_off(attribute);
    }
}

static bool set_in_convolution(struct gs_conv_geometry *geometry,
                               const struct gs_attribute *attribute)
{
    switch (attribute->name) {
    case GS_ATTR(CONVOLUTION_COMP_TYPE):
        return take_scalar(attribute, CUDNN_TYPE_DATA_TYPE, &geometry->compute_type);
    case GS_ATTR(CONVOLUTION_CONV_MODE):
        return take_scalar(attribute, CUDNN_TYPE_CONVOLUTION_MODE, &geometry->mode);
    case GS_ATTR(CONVOLUTION_DILATIONS):
        return take_integers(attribute, geometry->dilation, GS_CONV_MAX_SPATIAL);
    case GS_ATTR(CONVOLUTION_FILTER_STRIDES):
        return take_integers(attribute, geometry->stride, GS_CONV_MAX_SPATIAL);
    case GS_ATTR(CONVOLUTION_POST_PADDINGS):
        return take_integers(attribute, geometry->post_padding, GS_CONV_MAX_SPATIAL);
    case GS_ATTR(CONVOLUTION_PRE_PADDINGS):
        return take_integers(attribute, geometry->padding, GS_CONV_MAX_SPATIAL);
    case GS_ATTR(CONVOLUTION_SPATIAL_DIMS):
        if (take_integers(attribute, &geometry->spatial, 1) && geometry->spatial >= 1 &&
            geometry->spatial <= GS_CONV_MAX_SPATIAL)
            return true;
        geometry->spatial = 0;
        return false;
    default:
        return false;
    }
}

static const struct gs_descriptor *child_at(const struct gs_attribute *attribute, long index)
{
    if (attribute->type != CUDNN_TYPE_BACKEND_DESCRIPTOR || index >= attribute->count)
        return NULL;
    return gs_descriptor_find(((void *const *)attribute->values)[index]);
}

/* Whether a parent can rely on its copy of this. One that is not finalized could still change. */
static bool is_reliable(const struct gs_descriptor *descriptor)
{
    return descriptor->is_finalized && !descriptor->is_unfamiliar;
}

static bool take_tensor(const struct gs_descriptor *child, struct gs_tensor *tensor,
                        struct gs_binding *binding)
{
    if (!child || child->type != GS_DESCRIPTOR(TENSOR))
        return false;
    *tensor = child->tensor.tensor;
    *binding = child->tensor.binding;
    return is_reliable(child);
}

static bool take_convolution(const struct gs_descriptor *child, struct gs_conv_geometry *geometry)
{
    if (!child || child->type != GS_DESCRIPTOR(CONVOLUTION))
        return false;
    struct gs_conv_geometry merged = child->work.operation.geometry;
    merged.x = geometry->x;
    merged.w = geometry->w;
    merged.y = geometry->y;
    *geometry = merged;
    return is_reliable(child);
}

static bool set_in_operation(struct gs_operation *operation, int pass,
                             const struct gs_attribute *attribute)
{
    const struct gs_descriptor *child = child_at(attribute, 0);
    switch (attribute->name - gs_operation_kinds[pass].first_attribute) {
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

/*
 * A second Set adds to a graph's operations. A fused graph keeps the shape of its first
 * convolution, for the log.
 */
static bool take_operations(struct gs_noted_work *work, const struct gs_attribute *attribute)
{
    if (work->operation.geometry.x.rank)
        return false;
    for (long i = 0; i < attribute->count; i++) {
        const struct gs_descriptor *child = child_at(attribute, i);
        if (child && pass_of(child->type) >= 0) {
            work->operation = child->work.operation;
            return attribute->count == 1 && is_reliable(child);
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
    return is_reliable(from);
}

static bool set_in_work(struct gs_noted_work *work, const struct gs_attribute *attribute)
{
    const struct gs_descriptor *child = child_at(attribute, 0);
    long long mode;
    switch (attribute->name) {
    case GS_ATTR(OPERATIONGRAPH_OPS):
        return take_operations(work, attribute);
    case GS_ATTR(OPERATIONGRAPH_HANDLE):
        return take(attribute, CUDNN_TYPE_HANDLE, &work->graph_handle, sizeof(void *), 1);
    case GS_ATTR(EXECUTION_PLAN_HANDLE):
        return take(attribute, CUDNN_TYPE_HANDLE, &work->plan_handle, sizeof(void *), 1);
    case GS_ATTR(ENGINEHEUR_OPERATION_GRAPH):
    case GS_ATTR(ENGINE_OPERATION_GRAPH):
    case GS_ATTR(ENGINECFG_ENGINE):
        return inherit(work, child);
    case GS_ATTR(EXECUTION_PLAN_ENGINE_CONFIG):
        if (!inherit(work, child))
            return false;
        work->config = child->self;
        work->least_reported = child->work.least_reported;
        work->substitution = child->work.substitution;
        return true;
    case GS_ATTR(ENGINEHEUR_MODE):
        work->is_fallback =
            take_scalar(attribute, CUDNN_TYPE_HEUR_MODE, &mode) && mode == CUDNN_HEUR_MODE_FALLBACK;
        return true;
    case GS_CUDNN_ATTR_PLAN_GRAPH_RETENTION:
        work->retention.is_set = true;
        return take(attribute, GS_CUDNN_TYPE_GRAPH_RETENTION, &work->retention.mode, sizeof(int),
                    1);
    /* Device properties, the engine's index and its knobs are read back when they are needed. */
    case GS_ATTR(ENGINEHEUR_DEVICEPROP):
    case GS_ATTR(ENGINE_DEVICEPROP):
        work->has_device = true;
        return true;
    case GS_ATTR(EXECUTION_PLAN_DEVICEPROP):
        work->plan_has_device = true;
        return true;
    case GS_ATTR(ENGINE_GLOBAL_INDEX):
    case GS_ATTR(ENGINECFG_KNOB_CHOICES):
    case GS_ATTR(EXECUTION_PLAN_KERNEL_CACHE): /* it only saves compilations; slices do without */
        return true;
    default:
        return turns_feature_off(attribute);
    }
}

static bool set_in_pack(struct gs_noted_pack *pack, const struct gs_attribute *attribute)
{
    switch (attribute->name) {
    case GS_ATTR(VARIANT_PACK_UNIQUE_IDS):
        pack->uid_count = attribute->count;
        return take(attribute, CUDNN_TYPE_INT64, pack->uids, sizeof *pack->uids, GS_PACK_CAPACITY);
    case GS_ATTR(VARIANT_PACK_DATA_POINTERS):
        pack->pointer_count = attribute->count;
        return take(attribute, CUDNN_TYPE_VOID_PTR, pack->pointers, sizeof(void *),
                    GS_PACK_CAPACITY);
    default:
        return attribute->name == GS_ATTR(VARIANT_PACK_WORKSPACE) || attribute->count == 0;
    }
}

static bool set_in(struct gs_descriptor *descriptor, const struct gs_attribute *attribute)
{
    int type = descriptor->type, pass = pass_of(type);
    struct gs_conv_geometry *geometry = &descriptor->work.operation.geometry;
    if (attribute->count > 0 && !attribute->values)
        return false;
    if (type == GS_DESCRIPTOR(VARIANT_PACK))
        return set_in_pack(&descriptor->pack, attribute);
    if (type == GS_DESCRIPTOR(TENSOR))
        return set_in_tensor(&descriptor->tensor, attribute);
    if (type == GS_DESCRIPTOR(CONVOLUTION))
        return set_in_convolution(geometry, attribute);
    if (pass < 0)
        return set_in_work(&descriptor->work, attribute);
    bool is_understood = set_in_operation(&descriptor->work.operation, pass, attribute);
    geometry->pass = pass;
    /* A tensor may have a dimension for the groups, after the batch. */
    if (geometry->x.rank == geometry->spatial + 3)
        geometry->groups = geometry->x.dims[1];
    else
        geometry->groups = geometry->w.dims[1] > 0 ? geometry->x.dims[1] / geometry->w.dims[1] : 0;
    return is_understood;
}

void gs_descriptor_set(void *address, const struct gs_attribute *attribute)
{
    gs_lock(GS_LOCK_DESCRIPTORS);
    struct gs_descriptor *descriptor = gs_descriptor_find(address);
    if (descriptor) {
        descriptor->is_unfamiliar |= !set_in(descriptor, attribute);
        descriptor->given |= BIT(attribute->name);
    }
    gs_unlock(GS_LOCK_DESCRIPTORS);
}

/* Finalizing, and descriptors that cuDNN fills. */

static bool has(const struct gs_descriptor *descriptor, int first, int last)
{
    for (int attribute = first; attribute <= last; attribute++)
        if (!(descriptor->given & BIT(attribute)))
            return false;
    return true;
}

/* We cannot know cuDNN's defaults, so the program must have set all that the slices need. */
static bool is_complete(const struct gs_descriptor *descriptor)
{
    if (descriptor->type == GS_DESCRIPTOR(VARIANT_PACK))
        return descriptor->pack.uid_count == descriptor->pack.pointer_count;
    if (descriptor->type == GS_DESCRIPTOR(CONVOLUTION))
        return has(descriptor, GS_ATTR(CONVOLUTION_COMP_TYPE), GS_ATTR(CONVOLUTION_SPATIAL_DIMS));
    if (descriptor->type == GS_DESCRIPTOR(TENSOR)) {
        const struct gs_noted_tensor *noted = &descriptor->tensor;
        long long alignment = noted->binding.alignment;
        return has(descriptor, GS_ATTR(TENSOR_BYTE_ALIGNMENT), GS_ATTR(TENSOR_STRIDES)) &&
               descriptor->given & BIT(GS_ATTR(TENSOR_UNIQUE_ID)) &&
               noted->stride_count == noted->tensor.rank && alignment > 0 &&
               (alignment & (alignment - 1)) == 0;
    }
    const struct gs_operation *operation = &descriptor->work.operation;
    const struct gs_conv_geometry *geometry = &operation->geometry;
    long long rank = geometry->x.rank, others = rank - geometry->spatial;
    return geometry->spatial && (others == 2 || others == 3) && geometry->w.rank == rank &&
           geometry->y.rank == rank && operation->x.uid != operation->w.uid &&
           operation->x.uid != operation->y.uid && operation->w.uid != operation->y.uid;
}

bool gs_descriptor_finalize(void *address)
{
    bool is_plan = false;
    gs_lock(GS_LOCK_DESCRIPTORS);
    struct gs_descriptor *descriptor = gs_descriptor_find(address);
    if (descriptor && !descriptor->is_finalized) {
        descriptor->is_finalized = true;
        descriptor->is_unfamiliar |= !is_complete(descriptor);
        is_plan =
            descriptor->type == GS_DESCRIPTOR(EXECUTION_PLAN) && gs_descriptor_geometry(descriptor);
    }
    gs_unlock(GS_LOCK_DESCRIPTORS);
    return is_plan;
}

/* `source` may be NULL. */
static void fill_one(struct gs_descriptor *descriptor, const struct gs_descriptor *source,
                     int attribute)
{
    bool shares_graph = attribute == GS_ATTR(ENGINEHEUR_RESULTS) ||
                        attribute == GS_ATTR(ENGINEHEUR_OPERATION_GRAPH) ||
                        attribute == GS_ATTR(ENGINECFG_ENGINE) ||
                        attribute == GS_ATTR(ENGINE_OPERATION_GRAPH) ||
                        attribute == GS_ATTR(EXECUTION_PLAN_ENGINE_CONFIG);
    clear(descriptor);
    descriptor->is_finalized = true;
    descriptor->is_unfamiliar =
        !shares_graph || !gs_descriptor_has_work(descriptor) || !inherit(&descriptor->work, source);
    if (descriptor->is_unfamiliar)
        return;
    if (descriptor->type == GS_DESCRIPTOR(OPERATIONGRAPH))
        descriptor->work.has_device = false;
    /* The program may size the plan's workspace by asking this configuration. */
    if (attribute == GS_ATTR(EXECUTION_PLAN_ENGINE_CONFIG))
        descriptor->work.largest_plan = source->work.largest_plan;
}

void gs_descriptor_fill(void *source, int attribute, void *const *addresses, long count)
{
    /* This Get fills nothing: its configuration is the question, and the count is the answer. */
    if (attribute == GS_ATTR(KERNEL_CACHE_IS_ENGINECFG_KERNEL_CACHED))
        return;
    gs_lock(GS_LOCK_DESCRIPTORS);
    const struct gs_descriptor *from = gs_descriptor_find(source);
    for (long i = 0; i < count; i++) {
        struct gs_descriptor *descriptor = gs_descriptor_find(addresses[i]);
        if (descriptor && descriptor != from)
            fill_one(descriptor, from, attribute);
    }
    gs_unlock(GS_LOCK_DESCRIPTORS);
}

const struct gs_conv_geometry *gs_descriptor_geometry(const struct gs_descriptor *descriptor)
{
    const struct gs_conv_geometry *geometry = &descriptor->work.operation.geometry;
    return gs_descriptor_has_work(descriptor) && geometry->x.rank ? geometry : NULL;
}

bool gs_descriptor_is_plain(const struct gs_descriptor *descriptor)
{
    return is_reliable(descriptor) && gs_descriptor_geometry(descriptor);
}
