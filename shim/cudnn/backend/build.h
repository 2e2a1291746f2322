/*
 * Backend descriptors of our own. After one step fails the later ones do nothing, so a caller
 * checks once. They are all kept until the release, since a parent may need its children.
 */
#ifndef GS_CUDNN_BACKEND_BUILD_H
#define GS_CUDNN_BACKEND_BUILD_H

#include "cudnn/backend/descriptor.h"
#include "vendor/cudnn.h"

#define GS_MOST_KNOBS 64

struct gs_build {
    struct gs_library *library;
    int status;
    size_t count, capacity;
    void **made;
};

/* Destroys what it has made, and leaves it ready for use. */
void gs_build_release(struct gs_build *build);

/* NULL after a failure. */
void *gs_build_create(struct gs_build *build, int type);
void gs_build_set(struct gs_build *build, void *descriptor, int name, int type, long count,
                  const void *values);
void *gs_build_finalize(struct gs_build *build, void *descriptor);

/* A new descriptor, filled from an attribute of `parent`. */
void *gs_build_fetch(struct gs_build *build, void *parent, int name, int type);

/* A size attribute of a configuration or a plan, or GS_UNLIMITED. */
uint64_t gs_backend_workspace(struct gs_library *library, void *descriptor, int name);

/* An engine with its knobs. Unused entries are 0, so that it can be hashed. */
struct gs_engine {
    long long index;
    long long notes;
    long long knob_count;
    struct {
        long long type, value;
    } knobs[GS_MOST_KNOBS];
};

/* The index and the notes. */
void gs_build_read_engine(struct gs_build *build, void *descriptor, struct gs_engine *engine);
void gs_build_read_knobs(struct gs_build *build, void *config, struct gs_engine *engine);

/* The legacy API's math type for what the engine does to floats. */
int gs_engine_math_type(const struct gs_engine *engine);

/* What a plan is made for. Any of it may be NULL. */
struct gs_target {
    void *graph_handle, *plan_handle;
    void *device;
    struct gs_retention retention;
};

void *gs_build_graph(struct gs_build *build, const struct gs_operation *operation,
                     const struct gs_target *target);
void *gs_build_fallback_heuristics(struct gs_build *build, void *graph,
                                   const struct gs_target *target);

/* It fails if the engine is less deterministic or precise on this operation than its notes say. */
void *gs_build_config(struct gs_build *build, const struct gs_operation *operation,
                      const struct gs_engine *engine, const struct gs_target *target);
void *gs_build_plan(struct gs_build *build, void *config, const struct gs_target *target);

/* What a configuration says that its plan would need. GS_UNLIMITED before cuDNN 9.2. */
uint64_t gs_config_measure(struct gs_library *library, void *config);

/* The same, from a plan that is built for the purpose if need be. */
uint64_t gs_build_measure(struct gs_library *library, void *config, const struct gs_target *target);

#endif
