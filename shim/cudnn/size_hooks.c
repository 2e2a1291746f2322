/* Every legacy call that tells a workspace size tells the sliced one. */
#include "cudnn/report.h"
#include "cudnn/sizing.h"
#include "settings/settings.h"

#include <string.h>

/* Each algorithm can be listed once for each math type. */
#define MOST_RESULTS (4 * CUDNN_CONVOLUTION_FWD_ALGO_COUNT)

typedef cudnnConvolutionFwdAlgoPerf_t result;

struct list {
    int capacity;
    int *count;
    result *results;
};

static int report(struct gs_call *call, int status, const struct gs_conv *conv, int algorithm)
{
    struct gs_conv_geometry geometry;
    if (status != CUDNN_STATUS_SUCCESS)
        gs_conv_report_failure(
            call, status,
            &(struct gs_conv_facts){gs_conv_read(conv, &geometry) ? &geometry : NULL, algorithm,
                                    GS_UNLIMITED});
    return status;
}

/* No items if the algorithm keeps its whole size. */
static struct gs_slicing slicing_of(const struct gs_conv *conv, int algorithm, uint64_t whole)
{
    struct gs_conv_problem problem = {*conv, .algorithm = algorithm, .whole = whole};
    if (!gs_conv_may_be_oversized(whole) || !gs_conv_read(conv, &problem.geometry))
        return (struct gs_slicing){0};
    return gs_conv_slicing_to_tell(&problem);
}

static int tell_size(struct gs_call *call, const struct gs_conv *conv, int algorithm, size_t *size)
{
    int status = gs_conv_workspace(conv, algorithm, size);
    if (status == CUDNN_STATUS_SUCCESS && size) {
        struct gs_slicing slicing = slicing_of(conv, algorithm, *size);
        *size = slicing.items ? slicing.workspace : *size;
    }
    return report(call, status, conv, algorithm);
}

/* A result's size holds for its own math type, which the caller will set before it runs. */
static struct gs_slicing slicing_of_result(const struct gs_conv *conv, const result *entry)
{
    struct gs_conv_geometry geometry;
    struct gs_slicing slicing = {0};
    if (!gs_conv_read(conv, &geometry))
        return slicing;
    geometry.math_type = entry->mathType;
    struct gs_conv variant = *conv;
    variant.convolution = gs_conv_describe(conv->library, &geometry);
    if (!variant.convolution)
        return slicing;
    size_t whole = 0;
    if (gs_conv_workspace(&variant, entry->algo, &whole) == CUDNN_STATUS_SUCCESS)
        slicing = slicing_of(&variant, entry->algo, whole);
    gs_real_cudnnDestroyConvolutionDescriptor(conv->library, variant.convolution);
    return slicing;
}

static int tell_list(struct gs_call *call, int status, const struct gs_conv *conv,
                     const struct list *list)
{
    int count = status == CUDNN_STATUS_SUCCESS && list->count && list->results ? *list->count : 0;
    for (result *entry = list->results; count > 0; entry++, count--) {
        if (entry->status != CUDNN_STATUS_SUCCESS || !gs_conv_may_be_oversized(entry->memory))
            continue;
        struct gs_slicing slicing = slicing_of_result(conv, entry);
        if (slicing.items)
            entry->memory = gs_min(entry->memory, slicing.workspace);
    }
    /* A search runs out of memory on purpose, and says so in its results. */
    if (status == CUDNN_STATUS_SUCCESS)
        gs_call_forget_nested(call);
    return report(call, status, conv, -1);
}

struct trial {
    struct gs_conv_operands data;
    void *workspace;
    size_t bytes;
};

static int time_algorithms(const struct gs_conv *c, const struct trial *t, const struct list *l)
{
    const struct gs_conv_operands *d = &c->descriptors, *p = &t->data;
    switch (c->pass) {
    case GS_CONV_FORWARD:
        return gs_real_cudnnFindConvolutionForwardAlgorithmEx(
            c->library, c->handle, d->x, p->x, d->w, p->w, c->convolution, d->y, p->y, l->capacity,
            l->count, l->results, t->workspace, t->bytes);
    case GS_CONV_BACKWARD_DATA:
        return gs_real_cudnnFindConvolutionBackwardDataAlgorithmEx(
            c->library, c->handle, d->w, p->w, d->y, p->y, c->convolution, d->x, p->x, l->capacity,
            l->count, l->results, t->workspace, t->bytes);
    default:
        return gs_real_cudnnFindConvolutionBackwardFilterAlgorithmEx(
            c->library, c->handle, d->x, p->x, d->y, p->y, c->convolution, d->w, p->w, l->capacity,
            l->count, l->results, t->workspace, t->bytes);
    }
}

/* The smallest slice among the algorithms that fit in the trial's workspace only when sliced. */
static uint64_t smallest_slice(const struct gs_conv *conv, const struct trial *trial)
{
    static const int counts[] = {CUDNN_CONVOLUTION_FWD_ALGO_COUNT,
                                 CUDNN_CONVOLUTION_BWD_DATA_ALGO_COUNT,
                                 CUDNN_CONVOLUTION_BWD_FILTER_ALGO_COUNT};
    uint64_t smallest = 0;
    for (int algorithm = 0; algorithm < counts[conv->pass]; algorithm++) {
        size_t whole = 0;
        if (gs_conv_workspace(conv, algorithm, &whole) != CUDNN_STATUS_SUCCESS ||
            whole <= trial->bytes)
            continue;
        struct gs_slicing slicing = slicing_of(conv, algorithm, whole);
        if (slicing.items && slicing.workspace <= trial->bytes)
            smallest = smallest ? gs_min(smallest, slicing.items) : slicing.items;
    }
    return smallest;
}

/* Keeps the list's order: successes first, by time. A failed entry of the algorithm goes. */
static void insert(const struct list *list, const result *added)
{
    result merged[MOST_RESULTS + 1];
    int count = 0, position = 0;
    for (const result *entry = list->results; entry < list->results + *list->count; entry++) {
        bool succeeded = entry->status == CUDNN_STATUS_SUCCESS;
        if (entry->algo == added->algo && succeeded && entry->mathType == added->mathType)
            return;
        if (entry->algo != added->algo || succeeded)
            merged[count++] = *entry;
        if (succeeded && entry->time <= added->time)
            position = count;
    }
    memmove(&merged[position + 1], &merged[position], (size_t)(count - position) * sizeof *merged);
    merged[position] = *added;
    *list->count = (int)gs_min((uint64_t)count + 1, gs_min((uint64_t)list->capacity, MOST_RESULTS));
    memcpy(list->results, merged, (size_t)*list->count * sizeof *merged);
}

/*
 * The caller sized its workspace from what we told it, so the library has just left out the
 * algorithms that we slice. They are timed on one slice, and that time is scaled to the batch.
 */
static void add_sliced_algorithms(const struct gs_conv *conv, const struct trial *trial,
                                  const struct list *list)
{
    struct gs_conv_geometry geometry;
    uint64_t samples = smallest_slice(conv, trial);
    if (!samples || *list->count > MOST_RESULTS || !gs_conv_read(conv, &geometry))
        return;
    struct gs_conv slice;
    result timed[MOST_RESULTS];
    int count = 0;
    if (!gs_conv_slice(conv, &geometry, samples, &slice) ||
        time_algorithms(&slice, trial, &(struct list){MOST_RESULTS, &count, timed}))
        count = 0;
    gs_conv_release_slice(&slice);

    for (result *entry = timed; entry < timed + count; entry++) {
        struct gs_slicing slicing = {0};
        if (entry->status == CUDNN_STATUS_SUCCESS)
            slicing = slicing_of_result(conv, entry);
        entry->time *= (float)geometry.x.dims[0] / (float)samples;
        entry->memory = slicing.workspace;
        if (slicing.items && slicing.workspace <= trial->bytes)
            insert(list, entry);
    }
}

static int find(struct gs_call *call, const struct gs_conv *conv, const struct trial *trial,
                const struct list *list)
{
    int status = time_algorithms(conv, trial, list);
    if (status == CUDNN_STATUS_SUCCESS && list->count && list->results && gs_may_intervene())
        add_sliced_algorithms(conv, trial, list);
    return tell_list(call, status, conv, list);
}

#define CONV(pass) (&(struct gs_conv){call->library, pass, handle, convolution, {x, w, y}})
#define LIST (&(struct list){capacity, count, results})

#define LIST_HOOK(name, pass, first, second, last)                                                 \
    int gs_hook_##name(struct gs_call *call, void *handle, void *(first), void *(second),          \
                       void *convolution, void *(last), int capacity, int *count, void *results)   \
    {                                                                                              \
        int status = gs_real_##name(call->library, handle, first, second, convolution, last,       \
                                    capacity, count, results);                                     \
        return tell_list(call, status, CONV(pass), LIST);                                          \
    }

/* The passes differ only in the order of x, w and y. */
#define HOOKS(Pass, pass, first, second, last)                                                     \
    LIST_HOOK(cudnnGetConvolution##Pass##Algorithm_v7, pass, first, second, last)                  \
    LIST_HOOK(cudnnFindConvolution##Pass##Algorithm, pass, first, second, last)                    \
    int gs_hook_cudnnGetConvolution##Pass##WorkspaceSize(                                          \
        struct gs_call *call, void *handle, void *(first), void *(second), void *convolution,      \
        void *(last), int algorithm, size_t *size)                                                 \
    {                                                                                              \
        return tell_size(call, CONV(pass), algorithm, size);                                       \
    }                                                                                              \
    int gs_hook_cudnnFindConvolution##Pass##AlgorithmEx(                                           \
        struct gs_call *call, void *handle, void *(first), const void *first##_data,               \
        void *(second), const void *second##_data, void *convolution, void *(last),                \
        void *last##_data, int capacity, int *count, void *results, void *workspace, size_t bytes) \
    {                                                                                              \
        struct trial trial = {{(void *)x_data, (void *)w_data, (void *)y_data}, workspace, bytes}; \
        return find(call, CONV(pass), &trial, LIST);                                               \
    }

HOOKS(Forward, GS_CONV_FORWARD, x, w, y)
HOOKS(BackwardData, GS_CONV_BACKWARD_DATA, w, y, x)
HOOKS(BackwardFilter, GS_CONV_BACKWARD_FILTER, x, y, w)
