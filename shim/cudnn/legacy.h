/* The three passes of the legacy API as one, over the caller's descriptors or slices of them. */
#ifndef GS_CUDNN_LEGACY_H
#define GS_CUDNN_LEGACY_H

#include "cudnn/geometry.h"
#include "vendor/cudnn.h"

/* In the backward passes x, w and y stand also for their gradients. */
struct gs_conv_operands {
    void *x, *w, *y;
};

struct gs_conv {
    struct gs_library *library;
    enum gs_conv_pass pass;
    void *handle;
    void *convolution;
    struct gs_conv_operands descriptors;
};

int gs_conv_workspace(const struct gs_conv *conv, int algorithm, size_t *size);

/* Callers change and destroy descriptors between calls, so they are read anew each time. */
bool gs_conv_read(const struct gs_conv *conv, struct gs_conv_geometry *geometry);
bool gs_tensor_read(struct gs_library *library, void *descriptor, struct gs_tensor *tensor);

/* A descriptor of the first `samples` samples, or NULL. */
void *gs_tensor_slice(struct gs_library *library, const struct gs_tensor *tensor, uint64_t samples);
void gs_tensor_release(struct gs_library *library, void *descriptor);

/* The same convolution over the first `samples` samples. Release it even after a failure. */
bool gs_conv_slice(const struct gs_conv *conv, const struct gs_conv_geometry *geometry,
                   uint64_t samples, struct gs_conv *slice);
void gs_conv_release_slice(const struct gs_conv *slice);

/* A new convolution descriptor, since the caller's must not be altered. NULL on failure. */
void *gs_conv_describe(struct gs_library *library, const struct gs_conv_geometry *geometry);

#endif
