/*
 * One convolution of the legacy API: its descriptors, and the workspace that it needs whole or in
 * slices. The functions here query cuDNN, so call them between gs_cudnn_save_error_text and
 * gs_cudnn_restore_error_text.
 */
#ifndef GS_CUDNN_LEGACY_PROBLEM_H
#define GS_CUDNN_LEGACY_PROBLEM_H

#include "cudnn/log.h"
#include "cudnn/sizing.h"
#include "vendor/cudnn.h"

/* Each algorithm can be listed once for each math type. */
#define GS_CONV_MOST_RESULTS (4 * CUDNN_CONVOLUTION_FWD_ALGO_COUNT)

/* An entry of a list of algorithms. The three passes' types have the same layout. */
typedef cudnnConvolutionFwdAlgoPerf_t gs_conv_result;

/*
 * cuDNN has each of these functions once for each pass. The three have the same signature, and
 * differ only in the order of x, w and y. So the forward pass's hook serves all three.
 */
enum gs_conv_function {
    GS_CONV_RUN_FUSED, /* but this one is only for the forward pass */
    GS_CONV_RUN,
    GS_CONV_GET_WORKSPACE_SIZE,
    GS_CONV_GET_ALGORITHM,
    GS_CONV_GET_ALGORITHM_V7,
    GS_CONV_FIND,
    GS_CONV_FIND_EX,
};

/* Serves both backward passes by the hook for `before`Forward`after`, which is in this file. */
#define GS_SAME_HOOK_BACKWARD(before, after)                                                       \
    GS_SAME_HOOK(before##BackwardData##after, before##Forward##after);                             \
    GS_SAME_HOOK(before##BackwardFilter##after, before##Forward##after)

/* The program's call, with its own descriptors or with those of a slice. */
struct gs_conv {
    struct gs_call *call;
    enum gs_conv_function function;
    enum gs_conv_pass pass;
    void *handle, *convolution;
    void *descriptors[3]; /* in cuDNN's order: the pass's two inputs, and then its output */
    struct gs_conv_places {
        int x, w, y;
    } at;               /* which place each has in that order */
    void *z_descriptor; /* the fused call's, or NULL */
};

/* The arguments are in cuDNN's order. It makes no query. */
struct gs_conv gs_conv_of(struct gs_call *call, void *handle, void *first, void *second,
                          void *convolution, void *output);

/* The pass's Get*WorkspaceSize, and its Get*Algorithm_v7 or Find*Algorithm. */
int gs_conv_workspace(const struct gs_conv *conv, int algorithm, size_t *size);
int gs_conv_list(const struct gs_conv *conv, enum gs_conv_function function, int capacity,
                 int *count, gs_conv_result *results);

/* Logs a failed call with its shapes, as far as they can be read, and returns `status`. */
int gs_conv_failed(const struct gs_conv *conv, int status, int algorithm, uint64_t workspace);

bool gs_tensor_read(struct gs_library *library, void *descriptor, struct gs_tensor *tensor);

/* A convolution whose descriptors have been read, and one algorithm for it. */
struct gs_conv_problem {
    struct gs_conv conv;
    struct gs_conv_geometry geometry;
    struct gs_tensor z; /* its rank is 0 unless a fused call has read it */
    int algorithm;
    uint64_t whole; /* the unsliced workspace */
    uint64_t step;  /* every slice but the last is a multiple of this */
};

/* Programs change descriptors between calls, so each call reads them. It sets no algorithm. */
bool gs_problem_read(struct gs_conv_problem *problem, const struct gs_conv *conv);

/* False if the algorithm does not support the convolution. */
bool gs_problem_set_algorithm(struct gs_conv_problem *problem, int algorithm);

/* The same convolution over the first `samples` samples. Release it even after a failure. */
bool gs_problem_slice(const struct gs_conv_problem *problem, uint64_t samples,
                      struct gs_conv *slice);
void gs_conv_release_slice(const struct gs_conv *slice);

struct gs_reported_size {
    uint64_t items; /* in each slice, or 0 if it stays whole */
    uint64_t bytes;
    bool is_oversized; /* even this is too much, so another algorithm should take its place */
};

/* Decides the size that the program is given, and remembers that it was. */
struct gs_reported_size gs_problem_report_size(const struct gs_conv_problem *problem);

/* The same for an entry of a list, whose size holds for the entry's own math type. */
struct gs_reported_size gs_problem_report_entry(const struct gs_conv_problem *problem,
                                                const gs_conv_result *entry);

/* For an entry that already holds its reported size. */
enum gs_candidate_fit gs_problem_entry_fit(const struct gs_conv_problem *problem,
                                           const gs_conv_result *entry);

unsigned gs_conv_entry_notes(const struct gs_conv_geometry *geometry, const gs_conv_result *entry);

/* Remembers a size that the program is given unchanged, where no descriptor has been read. */
void gs_conv_remember_unread(uint64_t bytes);

/* False if a workspace of this size cannot have been sized for slices. It takes no lock. */
bool gs_conv_may_be_sized_for_slices(uint64_t workspace);

/* Slices of up to `most` samples that run in `given` bytes. No items if there are none. */
struct gs_slicing gs_problem_fit(const struct gs_conv_problem *problem, uint64_t most,
                                 uint64_t given);

/*
 * Gives the problem the first algorithm, by cuDNN's heuristics, that `suits` and is as
 * deterministic and precise as its own. False, with the problem unchanged, if there is none.
 */
typedef bool gs_problem_test(const struct gs_conv_problem *substitute, void *context);
bool gs_problem_substitute(struct gs_conv_problem *problem, gs_problem_test *suits, void *context);

#endif
