/* The legacy calls that answer with one workspace size, or with one algorithm. */
#include "cudnn/last_error.h"
#include "cudnn/legacy/problem.h"
#include "frameworks/frameworks.h"

/*
 * PyTorch asks for a size in two cases. In a benchmark it asks for every algorithm, 0 just before
 * 1, and times those that fit, so it needs no help. Otherwise it has only algorithm 1 to run.
 */
static bool is_pytorch_benchmark(int algorithm)
{
    static __thread bool asked_for_algorithm_0;
    bool asks_for_all = algorithm != 1 || asked_for_algorithm_0;
    asked_for_algorithm_0 = algorithm == 0;
    const struct gs_framework *caller =
        asks_for_all && gs_conv_is_auto() ? gs_calling_framework() : NULL;
    return caller && caller->tries_methods_in_turn;
}

int gs_hook_cudnnGetConvolutionForwardWorkspaceSize(struct gs_call *call, void *handle, void *first,
                                                    void *second, void *convolution, void *output,
                                                    int algorithm, size_t *size)
{
    struct gs_conv conv = gs_conv_of(call, handle, first, second, convolution, output);
    int status = gs_conv_workspace(&conv, algorithm, size);
    bool is_benchmark = is_pytorch_benchmark(algorithm);
    if (status != CUDNN_STATUS_SUCCESS)
        return gs_conv_failed(&conv, status, algorithm, GS_UNLIMITED);
    if (size && !is_benchmark && gs_workspace_may_be_cut(GS_FOR_LEGACY_CONVOLUTION, *size)) {
        struct gs_conv_problem problem;
        gs_cudnn_save_error_text(call->library);
        if (gs_problem_read(&problem, &conv)) {
            problem.algorithm = algorithm;
            problem.whole = *size;
            *size = gs_problem_report_size(&problem).bytes;
        }
        gs_cudnn_restore_error_text(call->library);
    } else if (size) {
        gs_conv_remember_unread(*size);
    }
    return status;
}

GS_SAME_HOOK_BACKWARD(cudnnGetConvolution, WorkspaceSize);

static bool fits_limit(const struct gs_conv_problem *problem, void *limit)
{
    struct gs_reported_size size = gs_problem_report_size(problem);
    return size.bytes <= *(const uint64_t *)limit && !size.is_oversized;
}

static void replace_if_oversized(const struct gs_conv *conv, uint64_t limit, int *algorithm)
{
    struct gs_conv_problem problem;
    if (!gs_problem_read(&problem, conv) || !gs_problem_set_algorithm(&problem, *algorithm) ||
        !gs_problem_report_size(&problem).is_oversized)
        return;
    struct gs_conv_facts facts = {&problem.geometry, *algorithm, .workspace = GS_UNLIMITED};
    struct gs_conv_change change = {.whole = problem.whole};
    if (!gs_problem_substitute(&problem, fits_limit, &limit)) {
        gs_conv_log_notice(conv->call, &facts, "not_sliced",
                           gs_conv_why_unsliced(&problem.geometry));
        return;
    }
    *algorithm = change.method = problem.algorithm;
    change.slicing.workspace = gs_problem_report_size(&problem).bytes;
    gs_conv_log_rescue(conv->call, &facts, &change);
}

/* Only cuDNN 7 has this call, and it has no error text to save. */
int gs_hook_cudnnGetConvolutionForwardAlgorithm(struct gs_call *call, void *handle, void *first,
                                                void *second, void *convolution, void *output,
                                                int preference, size_t limit, int *algorithm)
{
    gs_type_cudnnGetConvolutionForwardAlgorithm *real = gs_real_function(call);
    struct gs_conv conv = gs_conv_of(call, handle, first, second, convolution, output);
    int status = real(handle, first, second, convolution, output, preference, limit, algorithm);
    if (status != CUDNN_STATUS_SUCCESS)
        return gs_conv_failed(&conv, status, GS_NO_METHOD, GS_UNLIMITED);
    if (algorithm && preference != GS_CUDNN7_NO_WORKSPACE && gs_conv_may_rescue())
        replace_if_oversized(&conv, preference == GS_CUDNN7_PREFER_FASTEST ? GS_UNLIMITED : limit,
                             algorithm);
    return status;
}

GS_SAME_HOOK_BACKWARD(cudnnGetConvolution, Algorithm);
