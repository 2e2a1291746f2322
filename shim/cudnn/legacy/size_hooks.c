/* The legacy calls that tell a workspace size, or choose an algorithm. */
#include "base/caller.h"
#include "cudnn/last_error.h"
#include "cudnn/legacy/lists.h"
#include "cudnn/legacy/substitute.h"
#include "cudnn/report.h"

/*
 * PyTorch asks for a size in two cases. In a benchmark it asks for every algorithm, 0 just before
 * 1, and times those that fit, so it needs no help. Otherwise it has only algorithm 1 to run.
 */
static bool is_pytorch_benchmark(int algorithm)
{
    static __thread bool asked_for_algorithm_0;
    bool is_survey = algorithm != 1 || asked_for_algorithm_0;
    asked_for_algorithm_0 = algorithm == 0;
    return is_survey && gs_conv_is_auto() && gs_calling_framework() == GS_PYTORCH;
}

static int tell_size(struct gs_call *call, const struct gs_conv *conv, int algorithm, size_t *size)
{
    int status = gs_conv_workspace(conv, algorithm, size);
    bool is_benchmark = is_pytorch_benchmark(algorithm);
    if (status != CUDNN_STATUS_SUCCESS) {
        gs_conv_failed(call, status, conv, algorithm, GS_UNLIMITED);
    } else if (size && !is_benchmark && gs_workspace_may_be_cut(GS_FOR_LEGACY_CONVOLUTION, *size)) {
        struct gs_conv_problem problem = {.algorithm = algorithm, .whole = *size};
        gs_cudnn_begin_probing(conv->library);
        if (gs_problem_read(&problem, conv))
            *size = gs_problem_tell(&problem).bytes;
        gs_cudnn_end_probing(conv->library);
    } else if (size) {
        gs_conv_note_unread(*size);
    }
    return status;
}

static bool is_told_within(const struct gs_conv_problem *problem, void *limit)
{
    struct gs_told_size told = gs_problem_tell(problem);
    return told.bytes <= *(const uint64_t *)limit && !told.is_oversized;
}

static void displace_if_oversized(struct gs_call *call, const struct gs_conv *conv, uint64_t limit,
                                  int *algorithm)
{
    struct gs_conv_problem problem;
    if (!gs_problem_read(&problem, conv) || !gs_problem_set_algorithm(&problem, *algorithm) ||
        !gs_problem_tell(&problem).is_oversized)
        return;
    struct gs_conv_facts facts = {&problem.geometry, *algorithm, .workspace = GS_UNLIMITED};
    struct gs_conv_change change = {.whole = problem.whole};
    if (!gs_problem_substitute(&problem, is_told_within, &limit)) {
        gs_conv_report_unsliced(call, &facts, gs_conv_why_unsliced(&problem.geometry));
        return;
    }
    *algorithm = change.method = problem.algorithm;
    change.slicing.workspace = gs_problem_tell(&problem).bytes;
    gs_conv_report_rescue(call, &facts, &change);
}

/* Only cuDNN 7 has these calls, and it has no error text to keep. */
static int tell_choice(struct gs_call *call, int status, const struct gs_conv *conv, int preference,
                       size_t limit, int *algorithm)
{
    if (status != CUDNN_STATUS_SUCCESS)
        gs_conv_failed(call, status, conv, GS_NO_METHOD, GS_UNLIMITED);
    else if (algorithm && preference != GS_CUDNN7_NO_WORKSPACE && gs_conv_may_rescue())
        displace_if_oversized(
            call, conv, preference == GS_CUDNN7_PREFER_FASTEST ? GS_UNLIMITED : limit, algorithm);
    return status;
}

#define CONV(pass) (&(struct gs_conv){call->library, pass, handle, convolution, {x, w, y}})
#define LIST (&(struct gs_conv_list){capacity, count, results})

#define LIST_HOOK(name, way, pass, first, second, last)                                            \
    int gs_hook_##name(struct gs_call *call, void *handle, void *(first), void *(second),          \
                       void *convolution, void *(last), int capacity, int *count, void *results)   \
    {                                                                                              \
        return gs_conv_list(call, CONV(pass),                                                      \
                            &(struct gs_conv_lister){way, .buffers.workspace_bytes = SIZE_MAX},    \
                            LIST);                                                                 \
    }

/* The passes differ only in the order of x, w and y. */
#define HOOKS(Pass, pass, first, second, last)                                                     \
    LIST_HOOK(cudnnGetConvolution##Pass##Algorithm_v7, GS_BY_HEURISTICS, pass, first, second,      \
              last)                                                                                \
    LIST_HOOK(cudnnFindConvolution##Pass##Algorithm, GS_BY_TRIAL, pass, first, second, last)       \
    int gs_hook_cudnnFindConvolution##Pass##AlgorithmEx(                                           \
        struct gs_call *call, void *handle, void *(first), const void *first##_data,               \
        void *(second), const void *second##_data, void *convolution, void *(last),                \
        void *last##_data, int capacity, int *count, void *results, void *workspace, size_t bytes) \
    {                                                                                              \
        struct gs_conv_operands data = {(void *)x_data, (void *)w_data, (void *)y_data};           \
        struct gs_conv_lister lister = {GS_BY_TRIAL_IN_BUFFERS, {data, workspace, bytes}};         \
        return gs_conv_list(call, CONV(pass), &lister, LIST);                                      \
    }                                                                                              \
    int gs_hook_cudnnGetConvolution##Pass##WorkspaceSize(                                          \
        struct gs_call *call, void *handle, void *(first), void *(second), void *convolution,      \
        void *(last), int algorithm, size_t *size)                                                 \
    {                                                                                              \
        return tell_size(call, CONV(pass), algorithm, size);                                       \
    }                                                                                              \
    int gs_hook_cudnnGetConvolution##Pass##Algorithm(                                              \
        struct gs_call *call, void *handle, void *(first), void *(second), void *convolution,      \
        void *(last), int preference, size_t limit, int *algorithm)                                \
    {                                                                                              \
        int status = gs_real_cudnnGetConvolution##Pass##Algorithm(call->library, handle, first,    \
                                                                  second, convolution, last,       \
                                                                  preference, limit, algorithm);   \
        return tell_choice(call, status, CONV(pass), preference, limit, algorithm);                \
    }

HOOKS(Forward, GS_CONV_FORWARD, x, w, y)
HOOKS(BackwardData, GS_CONV_BACKWARD_DATA, w, y, x)
HOOKS(BackwardFilter, GS_CONV_BACKWARD_FILTER, x, y, w)
