/*
 * What is known of a backend descriptor. The library will not tell it back, so it is noted as it is
 * set. A parent copies what it needs of a child, which may be destroyed first. No CUDA call.
 */
#ifndef GS_CUDNN_BACKEND_DESCRIPTOR_H
#define GS_CUDNN_BACKEND_DESCRIPTOR_H

#include "cudnn/report.h"

#include <stddef.h>

#define GS_PACK_CAPACITY 48

struct gs_binding {
    long long uid;
    long long alignment;
};

struct gs_scale {
    long long type; /* CUDNN_TYPE_FLOAT or CUDNN_TYPE_DOUBLE; 0 if it was never set */
    double value;
};

/* A convolution operation. It has no padding bytes, so that it can be hashed. */
struct gs_operation {
    struct gs_conv_geometry geometry;
    struct gs_binding x, w, y;
    struct gs_scale alpha, beta;
};

/* An operation's attributes are numbered in this order, from its alpha. */
enum gs_slot {
    GS_SLOT_ALPHA,
    GS_SLOT_BETA,
    GS_SLOT_CONVOLUTION,
    GS_SLOT_W,
    GS_SLOT_X,
    GS_SLOT_Y,
    GS_SLOT_COUNT
};

struct gs_operation_kind {
    int descriptor;
    int first_attribute;
};

/* By pass. */
extern const struct gs_operation_kind gs_operation_kinds[3];

/* A descriptor that may since have been destroyed, and its address given to another. */
struct gs_reference {
    void *address;
    uint64_t serial;
};

struct gs_noted_tensor {
    struct gs_tensor tensor;
    struct gs_binding binding;
    long long stride_count;
};

struct gs_noted_pack {
    long uid_count, pointer_count;
    long long uids[GS_PACK_CAPACITY];
    void *pointers[GS_PACK_CAPACITY];
};

/* Whether a CUDA graph keeps a plan's compiled kernels alive. */
struct gs_retention {
    bool is_set;
    int mode;
};

/* Everything from a convolution to a plan. */
struct gs_noted_work {
    struct gs_operation operation;
    void *graph_handle, *plan_handle;
    bool has_device;      /* its heuristics or engine were given device properties */
    bool plan_has_device; /* the plan was */
    bool is_fallback;     /* the mode of heuristics */
    bool is_settled;      /* a plan's size, and whether it is sliced, are decided */
    struct gs_retention retention;
    struct gs_reference config;
    uint64_t least_promised; /* of the sliced sizes that its configuration told, or UINT64_MAX */
    /* The size of a plan, or the largest of a configuration's plans. UINT64_MAX until it is asked.
     */
    uint64_t largest_plan;
    struct gs_conv_promotion promotion; /* of its configuration, in a list */
};

struct gs_descriptor {
    struct gs_reference self;
    int type;
    unsigned given; /* a bit for each attribute that was set */
    bool is_finalized;
    bool is_unfamiliar; /* it is, or is built on, something that we could not build again */
    union {
        struct gs_noted_tensor tensor;
        struct gs_noted_pack pack;
        struct gs_noted_work work;
    };
};

/* The arguments of a cudnnBackendSetAttribute. */
struct gs_attribute {
    int name;
    int type;
    long count;
    const void *values;
};

/* Gives what is known of the descriptor at an address, or NULL. */
typedef const struct gs_descriptor *gs_descriptor_lookup(const void *address);

bool gs_descriptor_type_is_noted(int type);
bool gs_descriptor_has_work(const struct gs_descriptor *descriptor);

/* Makes it as it was when it was created. */
void gs_descriptor_clear(struct gs_descriptor *descriptor);

/* These three follow a call that the library has accepted. */
void gs_descriptor_set(struct gs_descriptor *descriptor, const struct gs_attribute *attribute,
                       gs_descriptor_lookup *lookup);
void gs_descriptor_finalize(struct gs_descriptor *descriptor);
/* A Get of `attribute` on `source`, which may be NULL, has filled the cleared descriptor. */
void gs_descriptor_fill(struct gs_descriptor *descriptor, const struct gs_descriptor *source,
                        int attribute);

/* The convolution in it, or NULL. */
const struct gs_conv_geometry *gs_descriptor_geometry(const struct gs_descriptor *descriptor);

/* Whether it comes to exactly one convolution, all of which is known. */
bool gs_descriptor_is_plain(const struct gs_descriptor *descriptor);

/* The operation's three pointers in a pack. False if one is missing, or named twice. */
bool gs_pack_find(const struct gs_noted_pack *pack, const struct gs_operation *operation,
                  struct gs_conv_operands *data);

#endif
