/* Bags of attributes. */
#include "backend.h"

#include "objects.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

struct dnn_bag *dnn_bag_new(cudnnBackendDescriptorType_t type)
{
    struct dnn_bag *bag = client_scratch(sizeof *bag);
    bag->references = 1;
    bag->type = type;
    return bag;
}

static int64_t child_count(const struct dnn_value *value)
{
    return value->type == CUDNN_TYPE_BACKEND_DESCRIPTOR ? value->count : 0;
}

static void free_value(struct dnn_value *value)
{
    for (int64_t i = 0; i < child_count(value); i++)
        dnn_bag_release(dnn_value_pointer(value, i));
    free(value);
}

void dnn_bag_release(struct dnn_bag *bag)
{
    if (--bag->references > 0)
        return;
    struct dnn_value *value, *next;
    LL_FOREACH_SAFE(bag->values, value, next)
        free_value(value);
    free(bag->graph);
    free(bag);
}

static struct dnn_value *find(const struct dnn_bag *bag, cudnnBackendAttributeName_t name)
{
    struct dnn_value *value;
    LL_SEARCH_SCALAR(bag->values, value, name, name);
    return value;
}

void dnn_bag_set(struct dnn_bag *bag, cudnnBackendAttributeName_t name,
                 cudnnBackendAttributeType_t type, int64_t count, const void *elements)
{
    size_t bytes = (size_t)count * dnn_element_bytes(type);
    struct dnn_value *value = client_scratch(sizeof *value + bytes), *old = find(bag, name);
    *value = (struct dnn_value){.name = name, .type = type, .count = count};
    if (bytes)
        memcpy(value->elements, elements, bytes);
    for (int64_t i = 0; i < child_count(value); i++)
        ((struct dnn_bag *)dnn_value_pointer(value, i))->references++;

    if (old) {
        LL_DELETE(bag->values, old);
        free_value(old);
    }
    LL_PREPEND(bag->values, value);
}

const struct dnn_value *dnn_bag_find(const struct dnn_bag *bag, cudnnBackendAttributeName_t name)
{
    const struct dnn_value *value = find(bag, name);
    return value && value->count > 0 ? value : NULL;
}

int64_t dnn_bag_count(const struct dnn_bag *bag, cudnnBackendAttributeName_t name)
{
    const struct dnn_value *value = find(bag, name);
    return value ? value->count : 0;
}

static void read_element(const struct dnn_value *value, int64_t index, void *to, size_t bytes)
{
    memcpy(to, value->elements + (size_t)index * bytes, bytes);
}

int64_t dnn_value_integer(const struct dnn_value *value, int64_t index)
{
    int32_t narrow;
    int64_t wide;
    switch (dnn_element_bytes(value->type)) {
    case sizeof narrow:
        read_element(value, index, &narrow, sizeof narrow);
        return narrow;
    case sizeof wide:
        read_element(value, index, &wide, sizeof wide);
        return wide;
    default:
        return value->elements[index] != 0;
    }
}

void *dnn_value_pointer(const struct dnn_value *value, int64_t index)
{
    void *pointer;
    read_element(value, index, &pointer, sizeof pointer);
    return pointer;
}

int64_t dnn_bag_integer(const struct dnn_bag *bag, cudnnBackendAttributeName_t name,
                        int64_t fallback)
{
    const struct dnn_value *value = dnn_bag_find(bag, name);
    return value ? dnn_value_integer(value, 0) : fallback;
}

double dnn_bag_real(const struct dnn_bag *bag, cudnnBackendAttributeName_t name, double fallback)
{
    const struct dnn_value *value = dnn_bag_find(bag, name);
    if (value && value->type == CUDNN_TYPE_FLOAT) {
        float narrow;
        read_element(value, 0, &narrow, sizeof narrow);
        return narrow;
    }
    if (value)
        read_element(value, 0, &fallback, sizeof fallback);
    return fallback;
}

struct dnn_bag *dnn_bag_child(const struct dnn_bag *bag, cudnnBackendAttributeName_t name)
{
    const struct dnn_value *value = dnn_bag_find(bag, name);
    return value ? dnn_value_pointer(value, 0) : NULL;
}

bool dnn_bag_children_are_finalized(const struct dnn_bag *bag)
{
    const struct dnn_value *value;
    LL_FOREACH(bag->values, value)
        for (int64_t i = 0; i < child_count(value); i++)
            if (!((const struct dnn_bag *)dnn_value_pointer(value, i))->finalized)
                return false;
    return true;
}

struct dnn_bag *dnn_bag_of(cudnnBackendDescriptor_t descriptor, cudnnBackendDescriptorType_t type)
{
    if (!dnn_object_exists(descriptor, DNN_BACKEND))
        return NULL;
    struct dnn_bag *bag = ((struct dnn_descriptor *)descriptor)->bag;
    return bag->type == type ? bag : NULL;
}

void dnn_descriptor_fill(struct dnn_descriptor *descriptor, struct dnn_bag *bag)
{
    bag->references++;
    dnn_bag_release(descriptor->bag);
    descriptor->bag = bag;
}

static cudnnStatus_t fill_descriptors(cudnnBackendDescriptor_t *descriptors, int64_t count,
                                      const char *bags)
{
    for (int64_t i = 0; i < count; i++) {
        struct dnn_bag *bag;
        memcpy(&bag, bags + (size_t)i * sizeof(void *), sizeof(void *));
        if (!dnn_bag_of(descriptors[i], bag->type))
            return CUDNN_STATUS_BAD_PARAM;
        dnn_descriptor_fill(descriptors[i], bag);
    }
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t dnn_query_answer(const struct dnn_query *query, int64_t count, const void *elements)
{
    if (query->elements && count > query->capacity)
        count = query->capacity;
    if (query->elements && query->type == CUDNN_TYPE_BACKEND_DESCRIPTOR)
        DNN_TRY(fill_descriptors(query->elements, count, elements));
    else if (query->elements && count > 0)
        memcpy(query->elements, elements, (size_t)count * dnn_element_bytes(query->type));

    client_trace_add(query->trace, "count=%d", (int)count);
    if (query->count)
        *query->count = count;
    return CUDNN_STATUS_SUCCESS;
}
