/*
 * Backend descriptors of gpushim's own. A gs_build owns all that are made through it, and keeps
 * them until it is released, since a parent may need its children. It also keeps the first error.
 * After that every step does nothing and returns NULL, so a caller checks only once, at the end.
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

/* Host memory, for the caller to free. A failure is kept like any other. */
void *gs_build_malloc(struct gs_build *build, size_t bytes);

void *gs_build_create(struct gs_build *build, int type);

/* Creates a descriptor, sets those of the attributes that have any values, and finalizes it. */
void *gs_build_make(struct gs_build *build, int type, const struct gs_attribute *set, size_t count);

/* A new descriptor, filled from an attribute of `parent`. */
void *gs_build_fetch(struct gs_build *build, void *parent, int name, int type);

/* A size attribute of a configuration or a plan, or GS_UNLIMITED. */
uint64_t gs_backend_workspace(struct gs_library *library, void *descriptor, int name);

/* Neither of these has padding, so they can be hashed. */
struct gs_engine {
    long long index;
    long long notes;
    long long math_type; /* the legacy API's name for what it does to floats */
};

struct gs_knobs {
    long long count;
    struct {
        long long type, value;
    } at[GS_MOST_KNOBS];
};

/* Reads the index and the notes of a configuration's engine, and returns that engine. */
void *gs_build_read_engine(struct gs_build *build, void *config, struct gs_engine *engine);
void gs_build_read_knobs(struct gs_build *build, void *config, struct gs_knobs *knobs);

/* What a plan is made for. The handle and the device properties may each be NULL. */
struct gs_target {
    void *handle, *device;
    struct gs_retention retention;
};

/* It has no device properties yet. */
struct gs_target gs_target_of(const struct gs_noted_work *work);

void *gs_build_fallback_heuristics(struct gs_build *build, const struct gs_operation *operation,
                                   const struct gs_target *target);

/* It fails if the engine is less deterministic or precise on this operation than its notes say. */
void *gs_build_config(struct gs_build *build, const struct gs_operation *operation,
                      const struct gs_engine *engine, const struct gs_knobs *knobs,
                      const struct gs_target *target);
void *gs_build_plan(struct gs_build *build, void *config, const struct gs_target *target);

/*
 * The workspace that a configuration's plan needs, or GS_UNLIMITED. Before cuDNN 9.2 only a plan
 * can say. Making one may take a compilation, and is done only if there is a `target`.
 */
uint64_t gs_config_measure(struct gs_library *library, void *config,
                           const struct gs_target *target);

#endif
