/* The three passes of the legacy API as one, over the caller's descriptors or slices of them. */
#ifndef GS_CUDNN_LEGACY_PROBLEM_H
#define GS_CUDNN_LEGACY_PROBLEM_H

#include "cudnn/geometry.h"
#include "vendor/cudnn.h"

/* Each algorithm can be listed once for each math type. */
#define GS_CONV_MOST_RESULTS (4 * CUDNN_CONVOLUTION_FWD_ALGO_COUNT)

typedef cudnnConvolutionFwdAlgoPerf_t gs_conv_result;

struct gs_conv {
    struct gs_library *library;
    enum gs_conv_pass pass;
    void *handle;
    void *convolution;
    struct gs_conv_operands descriptors;
};

struct gs_conv_buffers {
    struct gs_conv_operands data;
    void *workspace;
    size_t workspace_bytes;
};

struct gs_conv_list {
    int capacity;
    int *count;
    gs_conv_result *results;
};

/* Get*WorkspaceSize, Get*Algorithm_v7, Find*Algorithm and Find*AlgorithmEx. */
int gs_conv_workspace(const struct gs_conv *conv, int algorithm, size_t *size);
int gs_conv_rank_algorithms(const struct gs_conv *conv, const struct gs_conv_list *list);
int gs_conv_find_algorithms(const struct gs_conv *conv, const struct gs_conv_list *list);
int gs_conv_time_algorithms(const struct gs_conv *conv, const struct gs_conv_buffers *buffers,
                            const struct gs_conv_list *list);

/* Logs a failed call with its shapes, as far as its descriptors can be read. */
void gs_conv_failed(struct gs_call *call, int status, const struct gs_conv *conv, int algorithm,
                    uint64_t workspace);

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
