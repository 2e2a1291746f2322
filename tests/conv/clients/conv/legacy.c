#include "legacy.h"

static const int *narrowed(int *narrow, const int64_t *wide)
{
    for (int i = 0; i < MAX_RANK; i++)
        narrow[i] = (int)wide[i];
    return narrow;
}

static cudnnTensorDescriptor_t describe_tensor(const struct problem *problem, enum role role)
{
    cudnnTensorDescriptor_t made;
    int dims[MAX_RANK], strides[MAX_RANK];
    MUST(cudnnCreateTensorDescriptor, &made);
    MUST(cudnnSetTensorNdDescriptor, made, problem->type, problem->rank,
         narrowed(dims, problem->tensors[role].dims),
         narrowed(strides, problem->tensors[role].strides));
    return made;
}

static cudnnConvolutionDescriptor_t describe_convolution(const struct problem *problem)
{
    cudnnConvolutionDescriptor_t made;
    int padding[MAX_RANK - 2], stride[MAX_RANK - 2], dilation[MAX_RANK - 2];
    for (int axis = 0; axis < MAX_RANK - 2; axis++) {
        padding[axis] = (int)problem->before[axis];
        stride[axis] = (int)problem->stride[axis];
        dilation[axis] = (int)problem->dilation[axis];
    }
    MUST(cudnnCreateConvolutionDescriptor, &made);
    MUST(cudnnSetConvolutionNdDescriptor, made, problem->rank - 2, padding, stride, dilation,
         problem->flips ? CUDNN_CONVOLUTION : CUDNN_CROSS_CORRELATION,
         problem_compute_type(problem));
    MUST(cudnnSetConvolutionGroupCount, made, (int)problem->groups);
    MUST(cudnnSetConvolutionMathType, made, problem->math);
    return made;
}

struct legacy legacy_describe(const struct problem *problem, cudnnHandle_t handle)
{
    struct legacy legacy = {problem, handle, .convolution = describe_convolution(problem)};
    int dims[MAX_RANK];
    for (enum role role = X; role < ROLES; role++)
        legacy.tensors[role] = describe_tensor(problem, role);
    MUST(cudnnCreateFilterDescriptor, &legacy.filter);
    MUST(cudnnSetFilterNdDescriptor, legacy.filter, problem->type,
         problem->channels_last ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW, problem->rank,
         narrowed(dims, problem->tensors[W].dims));
    MUST(cudnnCreateActivationDescriptor, &legacy.activation);
    MUST(cudnnSetActivationDescriptor, legacy.activation, CUDNN_ACTIVATION_RELU,
         CUDNN_PROPAGATE_NAN, 0);
    return legacy;
}

void legacy_destroy(const struct legacy *legacy)
{
    for (enum role role = X; role < ROLES; role++)
        MUST(cudnnDestroyTensorDescriptor, legacy->tensors[role]);
    MUST(cudnnDestroyFilterDescriptor, legacy->filter);
    MUST(cudnnDestroyConvolutionDescriptor, legacy->convolution);
    MUST(cudnnDestroyActivationDescriptor, legacy->activation);
}

/* Calls the pass's variant of a function that takes the handle and then the four descriptors. */
#define FOR_PASS(l, verb, noun, ...)                                                               \
    ((l)->problem->pass == DATA ? CUDA(cudnn##verb##ConvolutionBackwardData##noun)(                \
                                      (l)->handle, (l)->filter, (l)->tensors[Y], (l)->convolution, \
                                      (l)->tensors[X], __VA_ARGS__)                                \
     : (l)->problem->pass == FILTER                                                                \
         ? CUDA(cudnn##verb##ConvolutionBackwardFilter##noun)((l)->handle, (l)->tensors[X],        \
                                                              (l)->tensors[Y], (l)->convolution,   \
                                                              (l)->filter, __VA_ARGS__)            \
         : CUDA(cudnn##verb##ConvolutionForward##noun)((l)->handle, (l)->tensors[X], (l)->filter,  \
                                                       (l)->convolution, (l)->tensors[Y],          \
                                                       __VA_ARGS__))

int legacy_size(const struct legacy *legacy, int algorithm, size_t *bytes)
{
    return (int)FOR_PASS(legacy, Get, WorkspaceSize, algorithm, bytes);
}

static cudnnStatus_t run(const struct legacy *l, int algorithm, const struct data *data,
                         const void *alpha, const void *beta)
{
    const cudnnTensorDescriptor_t *t = l->tensors;
    void *const *p = data->device;
    switch (l->problem->pass) {
    case FORWARD:
        return CUDA(cudnnConvolutionForward)(l->handle, alpha, t[X], p[X], l->filter, p[W],
                                             l->convolution, algorithm, data->workspace,
                                             data->workspace_bytes, beta, t[Y], p[Y]);
    case DATA:
        return CUDA(cudnnConvolutionBackwardData)(l->handle, alpha, l->filter, p[W], t[Y], p[Y],
                                                  l->convolution, algorithm, data->workspace,
                                                  data->workspace_bytes, beta, t[X], p[X]);
    case FILTER:
        return CUDA(cudnnConvolutionBackwardFilter)(l->handle, alpha, t[X], p[X], t[Y], p[Y],
                                                    l->convolution, algorithm, data->workspace,
                                                    data->workspace_bytes, beta, l->filter, p[W]);
    default:
        return CUDA(cudnnConvolutionBiasActivationForward)(
            l->handle, alpha, t[X], p[X], l->filter, p[W], l->convolution, algorithm,
            data->workspace, data->workspace_bytes, beta, t[Z], p[Z], t[BIAS], p[BIAS],
            l->activation, t[Y], p[Y]);
    }
}

int legacy_run(const struct legacy *legacy, int algorithm, const struct data *data)
{
    const struct problem *problem = legacy->problem;
    if (problem->type == CUDNN_DATA_DOUBLE)
        return (int)run(legacy, algorithm, data, &problem->alpha, &problem->beta);
    return (int)run(legacy, algorithm, data, &(float){(float)problem->alpha},
                    &(float){(float)problem->beta});
}

static size_t largest_workspace(const struct legacy *legacy)
{
    static const int counts[] = {
        CUDNN_CONVOLUTION_FWD_ALGO_COUNT, CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT,
        CUDNN_CONVOLUTION_BWD_FILTER_ALGO_COUNT, CUDNN_CONVOLUTION_FWD_ALGO_COUNT};
    size_t largest = 0, bytes, available, total;
    MUST(cuMemGetInfo, &available, &total);
    for (int algorithm = 0; algorithm < counts[legacy->problem->pass]; algorithm++)
        if (legacy_size(legacy, algorithm, &bytes) == 0 && bytes > largest && bytes < available)
            largest = bytes;
    return largest;
}

static cudnnStatus_t find_ex(const struct legacy *l, int wanted, struct algorithms *list,
                             struct data *data)
{
    const cudnnTensorDescriptor_t *t = l->tensors;
    void *const *p = data->device, *results = list->at;
    data_set_workspace(data, largest_workspace(l));
    switch (l->problem->pass) {
    case DATA:
        return CUDA(cudnnFindConvolutionBackwardDataAlgorithmEx)(
            l->handle, l->filter, p[W], t[Y], p[Y], l->convolution, t[X], p[X], wanted,
            &list->count, results, data->workspace, data->workspace_bytes);
    case FILTER:
        return CUDA(cudnnFindConvolutionBackwardFilterAlgorithmEx)(
            l->handle, t[X], p[X], t[Y], p[Y], l->convolution, l->filter, p[W], wanted,
            &list->count, results, data->workspace, data->workspace_bytes);
    default:
        return CUDA(cudnnFindConvolutionForwardAlgorithmEx)(
            l->handle, t[X], p[X], l->filter, p[W], l->convolution, t[Y], p[Y], wanted,
            &list->count, results, data->workspace, data->workspace_bytes);
    }
}

struct algorithms legacy_list(const struct legacy *legacy, enum listing listing, int wanted,
                              struct data *data)
{
    struct algorithms list = {0};
    void *results = list.at;
    if (listing == BY_HEURISTICS)
        client_must("_v7", (int)FOR_PASS(legacy, Get, Algorithm_v7, wanted, &list.count, results));
    else if (listing == BY_FIND)
        client_must("Find", (int)FOR_PASS(legacy, Find, Algorithm, wanted, &list.count, results));
    else
        client_must("FindEx", (int)find_ex(legacy, wanted, &list, data));
    EXPECT(list.count <= wanted && list.at[wanted].time == 0);
    data_upload(legacy->problem, data);
    return list;
}

int legacy_choose(const struct legacy *l, size_t limit)
{
    enum {
        PREFER_FASTEST = 1,
        SPECIFY_WORKSPACE_LIMIT
    };
    static const char *const names[] = {"cudnnGetConvolutionForwardAlgorithm",
                                        "cudnnGetConvolutionBackwardDataAlgorithm",
                                        "cudnnGetConvolutionBackwardFilterAlgorithm"};
    void *x = l->tensors[X], *w = l->filter, *y = l->tensors[Y];
    void *const orders[][3] = {{x, w, y}, {w, y, x}, {x, y, w}};
    int pass = l->problem->pass == FUSED ? FORWARD : (int)l->problem->pass, algorithm = -1;
    int (*choose)(void *, void *, void *, void *, void *, int, size_t, int *) =
        client_find(names[pass]);
    client_must(names[pass],
                choose(l->handle, orders[pass][0], orders[pass][1], l->convolution, orders[pass][2],
                       limit == SIZE_MAX ? PREFER_FASTEST : SPECIFY_WORKSPACE_LIMIT, limit,
                       &algorithm));
    return algorithm;
}
