/* The legacy API's lists of algorithms: by heuristics, and by trial. */
#include "client/switches.h"
#include "legacy.h"

#include <string.h>

/* The three passes' result structures differ only in the type of their first field. */
typedef cudnnConvolutionFwdAlgoPerf_t result_t;
_Static_assert(sizeof(result_t) == sizeof(cudnnConvolutionBwdDataAlgoPerf_t), "one layout");
_Static_assert(sizeof(result_t) == sizeof(cudnnConvolutionBwdFilterAlgoPerf_t), "one layout");

struct search {
    enum {
        BY_HEURISTICS,
        IN_OWN_MEMORY,
        IN_CALLERS_MEMORY,
    } way;
    int capacity;
    int *count;
    void *results;
    const void *x, *w, *y;
    struct client_range workspace;
};

static cudnnStatus_t allocation_status(CUresult status)
{
    if (status == CUDA_ERROR_OUT_OF_MEMORY)
        return CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
    return status == CUDA_SUCCESS ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_INTERNAL_ERROR;
}

static cudnnStatus_t try_in_own_memory(size_t bytes)
{
    struct client_range workspace;
    cudnnStatus_t status = allocation_status(client_allocate(&workspace, bytes));
    client_free(&workspace);
    return status;
}

static cudnnStatus_t try_in_callers_memory(const struct search *search, cudnnHandle_t handle,
                                           const struct dnn_problem *problem,
                                           const struct dnn_method *method, size_t bytes)
{
    if (bytes > search->workspace.bytes)
        return CUDNN_STATUS_ALLOC_FAILED;
    struct dnn_job job = {
        .problem = *problem,
        .method = method,
        .data = {search->x, search->w, search->y},
        .workspace = {search->workspace.address, bytes},
        .is_trial = true,
    };
    return dnn_job_launch(&job, handle);
}

static result_t judge(const struct search *search, cudnnHandle_t handle,
                      const struct dnn_problem *problem, const struct dnn_method *method)
{
    bool on_tensor_cores = dnn_method_notes(method, problem) & DNN_NOTE(TENSOR_CORE);
    bool keeps_math = on_tensor_cores || problem->conv.math == CUDNN_FMA_MATH;
    result_t result = {
        .algo = (cudnnConvolutionFwdAlgo_t)method->number,
        .status = CUDNN_STATUS_NOT_SUPPORTED,
        .time = -1,
        .determinism = method->nondeterministic ? CUDNN_NON_DETERMINISTIC : CUDNN_DETERMINISTIC,
        .mathType = keeps_math ? problem->conv.math : CUDNN_DEFAULT_MATH,
    };
    if (!dnn_method_supports(method, problem))
        return result;

    result.memory = dnn_method_workspace(method, problem);
    if (search->way == IN_OWN_MEMORY)
        result.status = try_in_own_memory(result.memory);
    else if (search->way == IN_CALLERS_MEMORY)
        result.status = try_in_callers_memory(search, handle, problem, method, result.memory);
    else
        result.status = CUDNN_STATUS_SUCCESS;
    return result;
}

static void report(const struct search *search, result_t result, struct client_trace *trace)
{
    int place = *search->count;
    if (place == search->capacity)
        return;
    if (place == 0)
        client_trace_add(trace, "algo=%d workspace=%zu", (int)result.algo, result.memory);
    result.status = dnn_translate(result.status);
    memcpy((result_t *)search->results + place, &result, sizeof result);
    ++*search->count;
}

static void list_algorithms(const struct search *search, cudnnHandle_t handle,
                            const struct dnn_problem *problem, struct client_trace *trace)
{
    struct dnn_ranking ranking = dnn_rank_methods(DNN_LEGACY_API, problem);
    result_t results[DNN_MAX_METHODS];
    for (int i = 0; i < ranking.count; i++) {
        results[i] = judge(search, handle, problem, ranking.methods[i]);
        /* A time grows with the batch, and does not depend on which other algorithms could run. */
        if (results[i].status == CUDNN_STATUS_SUCCESS && search->way != BY_HEURISTICS)
            results[i].time = (float)((i + 1) * problem->tensors[DNN_X].dims[0]);
    }
    *search->count = 0;
    int unusable_round = client_switch_choice("GPUSIM_DNN_UNUSABLE", "last|first") ? 0 : 1;
    for (int round = 0; round < 2; round++)
        for (int i = 0; i < ranking.count; i++)
            if ((results[i].status != CUDNN_STATUS_SUCCESS) == (round == unusable_round))
                report(search, results[i], trace);
}

static size_t tensor_bytes(const struct dnn_problem *problem)
{
    size_t bytes = 0;
    for (enum dnn_role role = DNN_X; role < DNN_ROLES; role++)
        bytes += (size_t)dnn_tensor_span(&problem->tensors[role]) *
                 dnn_type_bytes(problem->tensors[role].type);
    return bytes;
}

/* Timing a trial means waiting for it, which a stream that is being captured does not allow. */
static cudnnStatus_t wait_for_trials(cudnnHandle_t handle)
{
    CUresult status = client_driver()->cuStreamSynchronize(handle->stream);
    return status == CUDA_SUCCESS ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_INTERNAL_ERROR;
}

static cudnnStatus_t run_search(const struct dnn_request *request, const struct search *search,
                                struct client_trace *trace)
{
    struct dnn_problem problem;
    DNN_TRY(dnn_request_read(request, &problem, trace));
    client_trace_add(trace, "requested=%d", search->capacity);
    if (search->capacity < 1 || !search->count || !search->results ||
        (search->way == IN_CALLERS_MEMORY && (!search->x || !search->w || !search->y)))
        return CUDNN_STATUS_BAD_PARAM;

    struct client_range tensors = {0};
    if (search->way == IN_OWN_MEMORY)
        DNN_TRY(allocation_status(client_allocate(&tensors, tensor_bytes(&problem))));
    list_algorithms(search, request->handle, &problem, trace);
    client_free(&tensors);
    return search->way == BY_HEURISTICS ? CUDNN_STATUS_SUCCESS : wait_for_trials(request->handle);
}

static cudnnStatus_t answer_search(const struct dnn_request *request, struct search search)
{
    struct client_trace trace = client_trace_begin(request->call);
    return dnn_finish(&trace, run_search(request, &search, &trace));
}

static cudnnStatus_t count_algorithms(const char *call, cudnnHandle_t handle, enum dnn_pass pass,
                                      int *count)
{
    if (!dnn_object_exists(handle, DNN_HANDLE) || !count)
        return dnn_answer(call, CUDNN_STATUS_BAD_PARAM);
    *count = dnn_method_count(DNN_LEGACY_API, pass);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionForwardAlgorithmMaxCount(cudnnHandle_t handle, int *count)
{
    return count_algorithms(__func__, handle, DNN_FORWARD, count);
}

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x_desc, cudnnFilterDescriptor_t w_desc,
    cudnnConvolutionDescriptor_t conv, cudnnTensorDescriptor_t y_desc, int capacity, int *count,
    cudnnConvolutionFwdAlgoPerf_t *results)
{
    struct dnn_request request = {__func__, DNN_FORWARD, handle, x_desc, w_desc, conv, y_desc};
    struct search search = {BY_HEURISTICS, capacity, count, .results = results};
    return answer_search(&request, search);
}

cudnnStatus_t cudnnFindConvolutionForwardAlgorithm(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x_desc, cudnnFilterDescriptor_t w_desc,
    cudnnConvolutionDescriptor_t conv, cudnnTensorDescriptor_t y_desc, int capacity, int *count,
    cudnnConvolutionFwdAlgoPerf_t *results)
{
    struct dnn_request request = {__func__, DNN_FORWARD, handle, x_desc, w_desc, conv, y_desc};
    struct search search = {IN_OWN_MEMORY, capacity, count, .results = results};
    return answer_search(&request, search);
}

cudnnStatus_t cudnnFindConvolutionForwardAlgorithmEx(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x_desc, const void *x,
    cudnnFilterDescriptor_t w_desc, const void *w, cudnnConvolutionDescriptor_t conv,
    cudnnTensorDescriptor_t y_desc, void *y, int capacity, int *count,
    cudnnConvolutionFwdAlgoPerf_t *results, void *workspace, size_t workspace_bytes)
{
    struct dnn_request request = {__func__, DNN_FORWARD, handle, x_desc, w_desc, conv, y_desc};
    struct client_range given = {workspace, workspace_bytes};
    struct search search = {IN_CALLERS_MEMORY, capacity, count, results, x, w, y, given};
    return answer_search(&request, search);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithmMaxCount(cudnnHandle_t handle, int *count)
{
    return count_algorithms(__func__, handle, DNN_BACKWARD_DATA, count);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm_v7(
    cudnnHandle_t handle, cudnnFilterDescriptor_t w_desc, cudnnTensorDescriptor_t dy_desc,
    cudnnConvolutionDescriptor_t conv, cudnnTensorDescriptor_t dx_desc, int capacity, int *count,
    cudnnConvolutionBwdDataAlgoPerf_t *results)
{
    struct dnn_request request = {__func__, DNN_BACKWARD_DATA, handle, dx_desc, w_desc, conv,
                                  dy_desc};
    struct search search = {BY_HEURISTICS, capacity, count, .results = results};
    return answer_search(&request, search);
}

cudnnStatus_t cudnnFindConvolutionBackwardDataAlgorithm(
    cudnnHandle_t handle, cudnnFilterDescriptor_t w_desc, cudnnTensorDescriptor_t dy_desc,
    cudnnConvolutionDescriptor_t conv, cudnnTensorDescriptor_t dx_desc, int capacity, int *count,
    cudnnConvolutionBwdDataAlgoPerf_t *results)
{
    struct dnn_request request = {__func__, DNN_BACKWARD_DATA, handle, dx_desc, w_desc, conv,
                                  dy_desc};
    struct search search = {IN_OWN_MEMORY, capacity, count, .results = results};
    return answer_search(&request, search);
}

cudnnStatus_t cudnnFindConvolutionBackwardDataAlgorithmEx(
    cudnnHandle_t handle, cudnnFilterDescriptor_t w_desc, const void *w,
    cudnnTensorDescriptor_t dy_desc, const void *dy, cudnnConvolutionDescriptor_t conv,
    cudnnTensorDescriptor_t dx_desc, void *dx, int capacity, int *count,
    cudnnConvolutionBwdDataAlgoPerf_t *results, void *workspace, size_t workspace_bytes)
{
    struct dnn_request request = {__func__, DNN_BACKWARD_DATA, handle, dx_desc, w_desc, conv,
                                  dy_desc};
    struct client_range given = {workspace, workspace_bytes};
    struct search search = {IN_CALLERS_MEMORY, capacity, count, results, dx, w, dy, given};
    return answer_search(&request, search);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithmMaxCount(cudnnHandle_t handle, int *count)
{
    return count_algorithms(__func__, handle, DNN_BACKWARD_FILTER, count);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm_v7(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x_desc, cudnnTensorDescriptor_t dy_desc,
    cudnnConvolutionDescriptor_t conv, cudnnFilterDescriptor_t dw_desc, int capacity, int *count,
    cudnnConvolutionBwdFilterAlgoPerf_t *results)
{
    struct dnn_request request = {__func__, DNN_BACKWARD_FILTER, handle, x_desc, dw_desc, conv,
                                  dy_desc};
    struct search search = {BY_HEURISTICS, capacity, count, .results = results};
    return answer_search(&request, search);
}

cudnnStatus_t cudnnFindConvolutionBackwardFilterAlgorithm(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x_desc, cudnnTensorDescriptor_t dy_desc,
    cudnnConvolutionDescriptor_t conv, cudnnFilterDescriptor_t dw_desc, int capacity, int *count,
    cudnnConvolutionBwdFilterAlgoPerf_t *results)
{
    struct dnn_request request = {__func__, DNN_BACKWARD_FILTER, handle, x_desc, dw_desc, conv,
                                  dy_desc};
    struct search search = {IN_OWN_MEMORY, capacity, count, .results = results};
    return answer_search(&request, search);
}

cudnnStatus_t cudnnFindConvolutionBackwardFilterAlgorithmEx(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x_desc, const void *x,
    cudnnTensorDescriptor_t dy_desc, const void *dy, cudnnConvolutionDescriptor_t conv,
    cudnnFilterDescriptor_t dw_desc, void *dw, int capacity, int *count,
    cudnnConvolutionBwdFilterAlgoPerf_t *results, void *workspace, size_t workspace_bytes)
{
    struct dnn_request request = {__func__, DNN_BACKWARD_FILTER, handle, x_desc, dw_desc, conv,
                                  dy_desc};
    struct client_range given = {workspace, workspace_bytes};
    struct search search = {IN_CALLERS_MEMORY, capacity, count, results, x, dw, dy, given};
    return answer_search(&request, search);
}
