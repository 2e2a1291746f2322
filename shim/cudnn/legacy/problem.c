#include "cudnn/legacy/problem.h"

#include "cudnn/last_error.h"
#include "cudnn/report.h"

int gs_conv_workspace(const struct gs_conv *conv, int algorithm, size_t *size)
{
    const struct gs_conv_operands *d = &conv->descriptors;
    switch (conv->pass) {
    case GS_CONV_FORWARD:
        return gs_real_cudnnGetConvolutionForwardWorkspaceSize(
            conv->library, conv->handle, d->x, d->w, conv->convolution, d->y, algorithm, size);
    case GS_CONV_BACKWARD_DATA:
        return gs_real_cudnnGetConvolutionBackwardDataWorkspaceSize(
            conv->library, conv->handle, d->w, d->y, conv->convolution, d->x, algorithm, size);
    default:
        return gs_real_cudnnGetConvolutionBackwardFilterWorkspaceSize(
            conv->library, conv->handle, d->x, d->y, conv->convolution, d->w, algorithm, size);
    }
}

int gs_conv_rank_algorithms(const struct gs_conv *conv, const struct gs_conv_list *list)
{
    const struct gs_conv_operands *d = &conv->descriptors;
    switch (conv->pass) {
    case GS_CONV_FORWARD:
        return gs_real_cudnnGetConvolutionForwardAlgorithm_v7(
            conv->library, conv->handle, d->x, d->w, conv->convolution, d->y, list->capacity,
            list->count, list->results);
    case GS_CONV_BACKWARD_DATA:
        return gs_real_cudnnGetConvolutionBackwardDataAlgorithm_v7(
            conv->library, conv->handle, d->w, d->y, conv->convolution, d->x, list->capacity,
            list->count, list->results);
    default:
        return gs_real_cudnnGetConvolutionBackwardFilterAlgorithm_v7(
            conv->library, conv->handle, d->x, d->y, conv->convolution, d->w, list->capacity,
            list->count, list->results);
    }
}

int gs_conv_find_algorithms(const struct gs_conv *conv, const struct gs_conv_list *list)
{
    const struct gs_conv_operands *d = &conv->descriptors;
    switch (conv->pass) {
    case GS_CONV_FORWARD:
        return gs_real_cudnnFindConvolutionForwardAlgorithm(conv->library, conv->handle, d->x, d->w,
                                                            conv->convolution, d->y, list->capacity,
                                                            list->count, list->results);
    case GS_CONV_BACKWARD_DATA:
        return gs_real_cudnnFindConvolutionBackwardDataAlgorithm(
            conv->library, conv->handle, d->w, d->y, conv->convolution, d->x, list->capacity,
            list->count, list->results);
    default:
        return gs_real_cudnnFindConvolutionBackwardFilterAlgorithm(
            conv->library, conv->handle, d->x, d->y, conv->convolution, d->w, list->capacity,
            list->count, list->results);
    }
}

int gs_conv_time_algorithms(const struct gs_conv *conv, const struct gs_conv_buffers *buffers,
                            const struct gs_conv_list *list)
{
    const struct gs_conv_operands *d = &conv->descriptors, *p = &buffers->data;
    switch (conv->pass) {
    case GS_CONV_FORWARD:
        return gs_real_cudnnFindConvolutionForwardAlgorithmEx(
            conv->library, conv->handle, d->x, p->x, d->w, p->w, conv->convolution, d->y, p->y,
            list->capacity, list->count, list->results, buffers->workspace,
            buffers->workspace_bytes);
    case GS_CONV_BACKWARD_DATA:
        return gs_real_cudnnFindConvolutionBackwardDataAlgorithmEx(
            conv->library, conv->handle, d->w, p->w, d->y, p->y, conv->convolution, d->x, p->x,
            list->capacity, list->count, list->results, buffers->workspace,
            buffers->workspace_bytes);
    default:
        return gs_real_cudnnFindConvolutionBackwardFilterAlgorithmEx(
            conv->library, conv->handle, d->x, p->x, d->y, p->y, conv->convolution, d->w, p->w,
            list->capacity, list->count, list->results, buffers->workspace,
            buffers->workspace_bytes);
    }
}

static void widen(long long *wide, const int *narrow, int count)
{
    for (int i = 0; i < count; i++)
        wide[i] = narrow[i];
}

static const int *narrowed(int *narrow, const long long *wide, long long count)
{
    for (int i = 0; i < count; i++)
        narrow[i] = (int)wide[i];
    return narrow;
}

bool gs_tensor_read(struct gs_library *library, void *descriptor, struct gs_tensor *tensor)
{
    int type = 0, rank = 0, dims[CUDNN_DIM_MAX] = {0}, strides[CUDNN_DIM_MAX] = {0};
    if (!descriptor ||
        gs_real_cudnnGetTensorNdDescriptor(library, descriptor, CUDNN_DIM_MAX, &type, &rank, dims,
                                           strides) != CUDNN_STATUS_SUCCESS ||
        rank < 3 || rank > CUDNN_DIM_MAX)
        return false;
    *tensor = (struct gs_tensor){.type = type, .rank = rank};
    widen(tensor->dims, dims, rank);
    widen(tensor->strides, strides, rank);
    return true;
}

static bool read_filter(const struct gs_conv *conv, struct gs_conv_geometry *geometry)
{
    int type = 0, format = 0, rank = 0, dims[CUDNN_DIM_MAX] = {0};
    if (!conv->descriptors.w ||
        gs_real_cudnnGetFilterNdDescriptor(conv->library, conv->descriptors.w, CUDNN_DIM_MAX, &type,
                                           &format, &rank, dims) != CUDNN_STATUS_SUCCESS ||
        rank != geometry->x.rank)
        return false;
    geometry->w = (struct gs_tensor){.type = type, .rank = rank};
    geometry->filter_format = format;
    widen(geometry->w.dims, dims, rank);
    /* A filter has no gaps, so these strides give its true span in either format. */
    gs_tensor_pack(&geometry->w);
    return true;
}

/* The getter fails if it is asked for CUDNN_DIM_MAX dimensions. */
static bool read_convolution(const struct gs_conv *conv, struct gs_conv_geometry *geometry)
{
    int rank = 0, mode = 0, compute_type = 0, groups = 0, math_type = 0;
    int arrays[3][GS_CONV_MAX_SPATIAL] = {{0}};
    struct gs_library *library = conv->library;
    if (!conv->convolution ||
        gs_real_cudnnGetConvolutionNdDescriptor(library, conv->convolution, GS_CONV_MAX_SPATIAL,
                                                &rank, arrays[0], arrays[1], arrays[2], &mode,
                                                &compute_type) ||
        gs_real_cudnnGetConvolutionGroupCount(library, conv->convolution, &groups) ||
        gs_real_cudnnGetConvolutionMathType(library, conv->convolution, &math_type) ||
        rank != geometry->x.rank - 2)
        return false;
    geometry->spatial = rank;
    widen(geometry->padding, arrays[0], rank);
    widen(geometry->post_padding, arrays[0], rank);
    widen(geometry->stride, arrays[1], rank);
    widen(geometry->dilation, arrays[2], rank);
    geometry->mode = mode;
    geometry->compute_type = compute_type;
    geometry->groups = groups;
    geometry->math_type = math_type;
    return true;
}

bool gs_conv_read(const struct gs_conv *conv, struct gs_conv_geometry *geometry)
{
    *geometry = (struct gs_conv_geometry){.pass = conv->pass};
    return gs_tensor_read(conv->library, conv->descriptors.x, &geometry->x) &&
           gs_tensor_read(conv->library, conv->descriptors.y, &geometry->y) &&
           geometry->y.rank == geometry->x.rank && read_filter(conv, geometry) &&
           read_convolution(conv, geometry);
}

void *gs_tensor_slice(struct gs_library *library, const struct gs_tensor *tensor, uint64_t samples)
{
    void *descriptor = NULL;
    if (gs_real_cudnnCreateTensorDescriptor(library, &descriptor) != CUDNN_STATUS_SUCCESS)
        return NULL;
    int dims[CUDNN_DIM_MAX], strides[CUDNN_DIM_MAX];
    narrowed(dims, tensor->dims, tensor->rank);
    dims[0] = (int)samples;
    if (gs_real_cudnnSetTensorNdDescriptor(
            library, descriptor, (int)tensor->type, (int)tensor->rank, dims,
            narrowed(strides, tensor->strides, tensor->rank)) == CUDNN_STATUS_SUCCESS)
        return descriptor;
    gs_tensor_release(library, descriptor);
    return NULL;
}

void gs_tensor_release(struct gs_library *library, void *descriptor)
{
    if (descriptor)
        gs_real_cudnnDestroyTensorDescriptor(library, descriptor);
}

bool gs_conv_slice(const struct gs_conv *conv, const struct gs_conv_geometry *geometry,
                   uint64_t samples, struct gs_conv *slice)
{
    *slice = *conv;
    slice->descriptors.x = gs_tensor_slice(conv->library, &geometry->x, samples);
    slice->descriptors.y = gs_tensor_slice(conv->library, &geometry->y, samples);
    return slice->descriptors.x && slice->descriptors.y;
}

void gs_conv_release_slice(const struct gs_conv *slice)
{
    gs_tensor_release(slice->library, slice->descriptors.x);
    gs_tensor_release(slice->library, slice->descriptors.y);
}

void *gs_conv_describe(struct gs_library *library, const struct gs_conv_geometry *geometry)
{
    void *descriptor = NULL;
    if (gs_real_cudnnCreateConvolutionDescriptor(library, &descriptor) != CUDNN_STATUS_SUCCESS)
        return NULL;
    int rank = (int)geometry->spatial, arrays[3][GS_CONV_MAX_SPATIAL];
    if (!gs_real_cudnnSetConvolutionNdDescriptor(
            library, descriptor, rank, narrowed(arrays[0], geometry->padding, rank),
            narrowed(arrays[1], geometry->stride, rank),
            narrowed(arrays[2], geometry->dilation, rank), (int)geometry->mode,
            (int)geometry->compute_type) &&
        !gs_real_cudnnSetConvolutionGroupCount(library, descriptor, (int)geometry->groups) &&
        !gs_real_cudnnSetConvolutionMathType(library, descriptor, (int)geometry->math_type))
        return descriptor;
    gs_real_cudnnDestroyConvolutionDescriptor(library, descriptor);
    return NULL;
}

void gs_conv_failed(struct gs_call *call, int status, const struct gs_conv *conv, int algorithm,
                    uint64_t workspace)
{
    struct gs_conv_geometry geometry;
    gs_cudnn_begin_probing(conv->library);
    bool is_known = gs_conv_read(conv, &geometry);
    gs_cudnn_end_probing(conv->library);
    struct gs_conv_facts facts = {is_known ? &geometry : NULL, algorithm, .workspace = workspace};
    gs_conv_report_failure(call, status, &facts);
}
