/* The backend API, driven as NVIDIA's frontend drives it: a child goes once its parent is made. */
#ifndef CONV_BACKEND_H
#define CONV_BACKEND_H

#include "data.h"

#define ATTR(name) CUDNN_ATTR_##name
#define DESCRIPTOR(name) CUDNN_BACKEND_##name##_DESCRIPTOR
#define NOTE(name) (1U << CUDNN_NUMERICAL_NOTE_##name)

/* Forward engines of the simulator: one with a workspace for each sample, and one with none. */
#define STAGED_ENGINE 38
#define DIRECT_ENGINE 28

#define MOST_CONFIGS 64
#define MOST_KNOBS 43

struct backend {
    const struct problem *problem;
    cudnnHandle_t handle; /* or NULL, with device properties */
    void *device;
    void *kernel_cache;
    bool is_dynamic;
    bool sets_operations_singly;
    long fault; /* the call to fail, counted from the request for the heuristics' results */
};

struct configs {
    int64_t count;
    void *at[MOST_CONFIGS];
};

struct engine {
    int64_t index;
    unsigned notes;
};

void *backend_create(cudnnBackendDescriptorType_t type);
void backend_set(void *descriptor, cudnnBackendAttributeName_t name,
                 cudnnBackendAttributeType_t type, int64_t count, const void *values);
void *backend_finalize(void *descriptor);
void backend_destroy(void *descriptor);
int64_t backend_integer(void *descriptor, cudnnBackendAttributeName_t name);

/* Has the simulator fail the Nth backend call from now, or none for 0. */
void backend_arm(long call);

void *backend_graph(const struct backend *backend);

/* Up to `wanted` configurations. The graph and the heuristics are gone when it returns. */
struct configs backend_list(const struct backend *backend, cudnnBackendHeurMode_t mode,
                            int64_t wanted);
struct configs backend_knobs(void *config);
void backend_destroy_all(const struct configs *configs);

/* By its engine's index, as XLA rebuilds one. `knobs` may be NULL. */
void *backend_config(const struct backend *backend, int64_t index, const struct configs *knobs);
struct engine backend_engine(void *config);

/* Not yet finalized. */
void *backend_prepare_plan(const struct backend *backend, void *config);
void *backend_plan(const struct backend *backend, void *config);
size_t backend_workspace(void *plan);

/* Its UIDs are in no natural order, and one is of no tensor. */
void backend_fill_pack(void *pack, const struct data *data);
int backend_execute(const struct backend *backend, void *plan, const struct data *data);

#endif
