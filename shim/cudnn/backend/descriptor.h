/*
 * What the program has put in each of its live backend descriptors. To slice a plan, gpushim must
 * build the whole graph again, and cuDNN does not give a graph back. So every attribute is recorded
 * as it is set, in a table by address. No CUDA call is made here.
 *
 * A parent copies what it needs of a child when the child is set in it, since the child may be
 * destroyed first. So a plan's record holds its whole convolution.
 *
 * Whatever is not understood makes a descriptor `is_unfamiliar`, and with it all that is built on
 * it. Those are never sliced.
 */
#ifndef GS_CUDNN_BACKEND_DESCRIPTOR_H
#define GS_CUDNN_BACKEND_DESCRIPTOR_H

#include "base/hash.h"
#include "cudnn/log.h"

#define GS_ATTR(name) CUDNN_ATTR_##name
#define GS_DESCRIPTOR(name) CUDNN_BACKEND_##name##_DESCRIPTOR

#define GS_PACK_CAPACITY 48

/* How a tensor is tied to its address in a variant pack. */
struct gs_binding {
    long long uid;
    long long alignment;
};

/* An alpha or a beta. */
struct gs_scale {
    int type; /* CUDNN_TYPE_FLOAT or CUDNN_TYPE_DOUBLE; 0 if it was never set */
    union {
        float as_float;
        double as_double;
    } given;
};

/* A convolution operation. */
struct gs_operation {
    struct gs_conv_geometry geometry;
    struct gs_binding x, w, y;
    struct gs_scale alpha, beta;
};

static inline double gs_beta_of(const struct gs_operation *operation)
{
    const struct gs_scale *beta = &operation->beta;
    return beta->type == CUDNN_TYPE_FLOAT ? beta->given.as_float : beta->given.as_double;
}

/* An operation's attributes are numbered in this order, from its alpha. */
enum gs_slot {
    GS_SLOT_ALPHA,
    GS_SLOT_BETA,
    GS_SLOT_CONVOLUTION,
    GS_SLOT_W,
    GS_SLOT_X,
    GS_SLOT_Y
};

/* By pass: the operation's type of descriptor, and the name of its alpha. */
extern const struct gs_operation_kind {
    int descriptor, first_attribute;
} gs_operation_kinds[3];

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

/* The record of every other kind of descriptor, from a convolution to a plan. */
struct gs_noted_work {
    struct gs_operation operation;
    void *graph_handle, *plan_handle;
    bool has_device;      /* its heuristics or engine were given device properties */
    bool plan_has_device; /* the plan itself was */
    bool is_fallback;     /* the mode of heuristics */
    bool is_decided;      /* a plan's size, and whether it is sliced, are final */
    struct gs_retention retention;
    struct gs_reference config; /* a plan's configuration */
    /* The least sliced size that the configuration has reported, or GS_UNLIMITED. */
    uint64_t least_reported;
    /* A plan's size, or the largest of a configuration's plans. GS_UNLIMITED while undecided. */
    uint64_t largest_plan;
    struct gs_substitution substitution; /* if a list has moved the configuration up */
};

struct gs_descriptor {
    struct gs_reference self;
    int type;
    unsigned given; /* a bit for each attribute that was set */
    bool is_finalized;
    bool is_unfamiliar; /* it is, or is built on, something that we could not build again */
    struct gs_sliced_plan *slices; /* what runs in place of a plan, or NULL */
    UT_hash_handle hh;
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

/* For these two, and while using their result, hold GS_LOCK_DESCRIPTORS. They may return NULL. */
struct gs_descriptor *gs_descriptor_find(const void *address);
struct gs_descriptor *gs_descriptor_next(const struct gs_descriptor *previous); /* from NULL */

/* The next ones take the lock by themselves. Each follows a call that cuDNN has accepted. */

/* False if the host has no memory for the record. Types that cannot matter get none. */
bool gs_descriptor_add(void *address, int type);

/* It was destroyed, or initialized again. Returns a plan's slices, for the caller to release. */
struct gs_sliced_plan *gs_descriptor_reset(void *address, bool is_destroyed);

void gs_descriptor_set(void *address, const struct gs_attribute *attribute);

/* True if it is a plan that has a convolution in it. */
bool gs_descriptor_finalize(void *address);

/* A Get of `attribute` on `source` has filled these descriptors. */
void gs_descriptor_fill(void *source, int attribute, void *const *addresses, long count);

/* Copies the record, so that cuDNN can be called with no lock held. False if there is none. */
bool gs_descriptor_read(const void *address, struct gs_descriptor *copy);

static inline bool gs_descriptor_has_work(const struct gs_descriptor *descriptor)
{
    return descriptor->type != GS_DESCRIPTOR(TENSOR) &&
           descriptor->type != GS_DESCRIPTOR(VARIANT_PACK);
}

/* The convolution in it, or NULL. */
const struct gs_conv_geometry *gs_descriptor_geometry(const struct gs_descriptor *descriptor);

/* Whether it comes to exactly one convolution, all of which is known. */
bool gs_descriptor_is_plain(const struct gs_descriptor *descriptor);

#endif
