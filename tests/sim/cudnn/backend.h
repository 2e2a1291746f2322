/*
 * The backend API. A descriptor points to a bag of attributes. Bags are counted and, once
 * finalized, never change, so a parent keeps working after its children's descriptors are gone.
 */
#ifndef GPUSIM_CUDNN_BACKEND_H
#define GPUSIM_CUDNN_BACKEND_H

#include "job.h"

#define ATTR(name) CUDNN_ATTR_##name
#define DESCRIPTOR(name) CUDNN_BACKEND_##name##_DESCRIPTOR

/* Engine indices run up to this. Most of them support nothing. */
#define DNN_ENGINE_COUNT 64

/* In any attribute but a text. */
#define DNN_MOST_ELEMENTS 64

enum dnn_access {
    DNN_REQUIRED = 1,
    DNN_UNREADABLE = 2,
    DNN_COMPUTED = 4,
    /* FLOAT or DOUBLE, and read back only as it was set. */
    DNN_ANY_REAL = 8,
};

struct dnn_attribute {
    cudnnBackendDescriptorType_t owner;
    cudnnBackendAttributeName_t name;
    cudnnBackendAttributeType_t type;
    int64_t most;
    unsigned access;
    cudnnBackendDescriptorType_t child;
};

struct dnn_value {
    cudnnBackendAttributeName_t name;
    cudnnBackendAttributeType_t type;
    int64_t count;
    struct dnn_value *next;
    _Alignas(8) char elements[]; /* For descriptors, pointers to their bags. */
};

/* How an operand is found in a variant pack. */
struct dnn_binding {
    int64_t uid;
    int64_t alignment;
};

/* What a finalized operation graph comes to. */
struct dnn_graph {
    struct dnn_problem problem;
    struct dnn_blend blend;
    struct dnn_binding bindings[DNN_MAX_OPERANDS];
    bool has_engines;
};

struct dnn_bag {
    _Atomic int references;
    cudnnBackendDescriptorType_t type;
    bool finalized;
    struct dnn_value *values;
    struct dnn_graph *graph;
};

struct dnn_descriptor {
    struct dnn_bag *bag;
};

/* The arguments of a cudnnBackendGetAttribute. */
struct dnn_query {
    cudnnBackendAttributeName_t name;
    cudnnBackendAttributeType_t type;
    int64_t capacity;
    int64_t *count;
    void *elements;
    struct client_trace *trace;
};

/* backend_schema.c */
bool dnn_schema_has_type(cudnnBackendDescriptorType_t type);
const struct dnn_attribute *dnn_schema_find(cudnnBackendDescriptorType_t owner,
                                            cudnnBackendAttributeName_t name);
bool dnn_schema_is_satisfied(const struct dnn_bag *bag);
bool dnn_schema_takes_child(const struct dnn_attribute *attribute,
                            cudnnBackendDescriptorType_t type);
size_t dnn_element_bytes(cudnnBackendAttributeType_t type);

/* backend_bag.c */
struct dnn_bag *dnn_bag_new(cudnnBackendDescriptorType_t type);
void dnn_bag_release(struct dnn_bag *bag);
void dnn_bag_set(struct dnn_bag *bag, cudnnBackendAttributeName_t name,
                 cudnnBackendAttributeType_t type, int64_t count, const void *elements);
const struct dnn_value *dnn_bag_find(const struct dnn_bag *bag, cudnnBackendAttributeName_t name);
int64_t dnn_bag_count(const struct dnn_bag *bag, cudnnBackendAttributeName_t name);
int64_t dnn_bag_integer(const struct dnn_bag *bag, cudnnBackendAttributeName_t name,
                        int64_t fallback);
double dnn_bag_real(const struct dnn_bag *bag, cudnnBackendAttributeName_t name, double fallback);
struct dnn_bag *dnn_bag_child(const struct dnn_bag *bag, cudnnBackendAttributeName_t name);
bool dnn_bag_children_are_finalized(const struct dnn_bag *bag);
int64_t dnn_value_integer(const struct dnn_value *value, int64_t index);
void *dnn_value_pointer(const struct dnn_value *value, int64_t index);

/* The bag of a descriptor of that type, or NULL. */
struct dnn_bag *dnn_bag_of(cudnnBackendDescriptor_t descriptor, cudnnBackendDescriptorType_t type);

/* Makes the descriptor share `bag`, in place of its own. */
void dnn_descriptor_fill(struct dnn_descriptor *descriptor, struct dnn_bag *bag);

/* Gives a query what fits of these elements. With no array, it gets their number. */
cudnnStatus_t dnn_query_answer(const struct dnn_query *query, int64_t count, const void *elements);

/* backend_graph.c: finalizing everything up to an operation graph. */
cudnnStatus_t dnn_finalize_tensor(const struct dnn_bag *bag);
cudnnStatus_t dnn_finalize_convolution(const struct dnn_bag *bag);
cudnnStatus_t dnn_finalize_operation(const struct dnn_bag *bag);
cudnnStatus_t dnn_finalize_graph(struct dnn_bag *bag);

/* A new bag: one of a convolution operation's tensors, as that operation tells it. */
struct dnn_bag *dnn_operation_tensor(const struct dnn_bag *operation,
                                     cudnnBackendAttributeName_t name);

/* backend_engine.c: heuristics, engines, configurations and plans. */
cudnnStatus_t dnn_finalize_engine(const struct dnn_bag *bag, struct client_trace *trace);
cudnnStatus_t dnn_finalize_pack(const struct dnn_bag *bag);
cudnnStatus_t dnn_answer_computed(const struct dnn_bag *bag, const struct dnn_query *query);

#endif
