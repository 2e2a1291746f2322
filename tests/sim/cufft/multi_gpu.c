/*
 * Plans for several GPUs. Each GPU takes a run of whole items in natural order, so a batch of one
 * stays on the first.
 */
#include "transform.h"

#include <stdlib.h>

#define DESCRIPTOR_VERSION 0x01000000

/* The caller's two structures, in one block. */
struct spread {
    cudaLibXtDesc library;
    cudaXtDesc memory;
};

struct exec_request {
    const struct fft_type *type;
    const cudaXtDesc *input, *output;
    int direction;
};

static bool is_spread_plan(const struct fft_call *call)
{
    return fft_call_is_in(call, FFT_PLANNED) && call->plan->gpus > 1;
}

static bool belongs_to(const cudaLibXtDesc *data, const struct fft_plan *plan)
{
    return data && data->descriptor && data->descriptor->nGPUs == plan->gpus;
}

static int64_t items_on(const struct fft_plan *plan, int part)
{
    return plan->shape.batch / plan->gpus + (part < plan->shape.batch % plan->gpus);
}

cufftResult cufftXtSetGPUs(cufftHandle handle, int count, int *devices)
{
    struct fft_call call = fft_call_begin(__func__, handle);
    client_trace_add(&call.trace, "gpus=%d", count);
    if (!fft_call_is_in(&call, FFT_CREATED))
        return fft_call_end(&call, CUFFT_INVALID_PLAN);
    if (!devices || count < 2 || count > FFT_MAX_GPUS)
        return fft_call_end(&call, CUFFT_INVALID_VALUE);

    int present = 0;
    client_driver()->cuDeviceGetCount(&present);
    for (int part = 0; part < count; part++)
        if (devices[part] < 0 || devices[part] >= present)
            return fft_call_end(&call, CUFFT_INVALID_DEVICE);

    call.plan->gpus = count;
    for (int part = 0; part < count; part++)
        call.plan->parts[part] = (struct fft_part){.device = devices[part]};
    return fft_call_end(&call, CUFFT_SUCCESS);
}

static size_t item_bytes(const struct fft_shape *shape, enum fft_side side, bool in_place)
{
    struct fft_layout layout = fft_layout_of(shape, side, in_place);
    size_t distance = (size_t)layout.distance * layout.element_bytes;
    size_t span = fft_layout_span(&layout, 1);
    return distance > span ? distance : span;
}

static size_t item_bytes_in_format(const struct fft_shape *shape, int format)
{
    if (format == CUFFT_XT_FORMAT_INPUT || format == CUFFT_XT_FORMAT_OUTPUT)
        return item_bytes(shape, format == CUFFT_XT_FORMAT_INPUT ? FFT_INPUT : FFT_OUTPUT, false);
    size_t input = item_bytes(shape, FFT_INPUT, true), output = item_bytes(shape, FFT_OUTPUT, true);
    return input > output ? input : output;
}

static cufftResult allocate_part(struct fft_plan *plan, int part, void *argument)
{
    struct spread *spread = argument;
    struct client_range range;
    size_t item = item_bytes_in_format(&plan->shape, spread->library.subFormat);
    CUresult status = client_allocate(&range, item * (size_t)items_on(plan, part));
    spread->memory.GPUs[part] = plan->parts[part].device;
    spread->memory.data[part] = range.address;
    spread->memory.size[part] = range.bytes;
    return status == CUDA_SUCCESS ? CUFFT_SUCCESS : CUFFT_ALLOC_FAILED;
}

static void free_spread(struct spread *spread)
{
    for (int part = 0; part < spread->memory.nGPUs; part++)
        client_free(&(struct client_range){spread->memory.data[part], spread->memory.size[part]});
    free(spread);
}

cufftResult cufftXtMalloc(cufftHandle handle, cudaLibXtDesc **data, cufftXtSubFormat format)
{
    struct fft_call call = fft_call_begin(__func__, handle);
    client_trace_add(&call.trace, "format=%d", (int)format);
    if (!is_spread_plan(&call))
        return fft_call_end(&call, CUFFT_INVALID_PLAN);
    if (!data || (unsigned)format > CUFFT_XT_FORMAT_INPLACE_SHUFFLED)
        return fft_call_end(&call, CUFFT_INVALID_VALUE);
    struct spread *spread = malloc(sizeof *spread);
    if (!spread)
        return fft_call_end(&call, CUFFT_ALLOC_FAILED);

    *spread = (struct spread){
        .library = {DESCRIPTOR_VERSION, &spread->memory, LIB_FORMAT_CUFFT, (int)format, NULL},
        .memory = {.version = DESCRIPTOR_VERSION, .nGPUs = call.plan->gpus},
    };
    cufftResult status = fft_plan_visit(call.plan, allocate_part, spread);
    if (status == CUFFT_SUCCESS)
        *data = &spread->library;
    else
        free_spread(spread);
    return fft_call_end(&call, status);
}

cufftResult cufftXtFree(cudaLibXtDesc *data)
{
    if (data)
        free_spread((struct spread *)data);
    return CUFFT_SUCCESS;
}

static cufftResult copy_parts(const struct fft_plan *plan, void *to, void *from,
                              cufftXtCopyType type)
{
    const cudaLibXtDesc *target = type == CUFFT_COPY_DEVICE_TO_HOST ? NULL : to;
    const cudaLibXtDesc *source = type == CUFFT_COPY_HOST_TO_DEVICE ? NULL : from;
    const cudaLibXtDesc *measure = source ? source : target;
    if (!belongs_to(measure, plan) || (target && !belongs_to(target, plan)))
        return CUFFT_INVALID_VALUE;

    size_t done = 0;
    for (int part = 0; part < plan->gpus; part++) {
        size_t bytes = measure->descriptor->size[part];
        void *write = target ? target->descriptor->data[part] : (char *)to + done;
        void *read = source ? source->descriptor->data[part] : (char *)from + done;
        if (bytes && client_driver()->cuMemcpy((CUdeviceptr)write, (CUdeviceptr)read, bytes))
            return CUFFT_INTERNAL_ERROR;
        done += bytes;
    }
    return client_driver()->cuStreamSynchronize(NULL) ? CUFFT_INTERNAL_ERROR : CUFFT_SUCCESS;
}

cufftResult cufftXtMemcpy(cufftHandle handle, void *to, void *from, cufftXtCopyType type)
{
    struct fft_call call = fft_call_begin(__func__, handle);
    client_trace_add(&call.trace, "type=%d", (int)type);
    if (!is_spread_plan(&call))
        return fft_call_end(&call, CUFFT_INVALID_PLAN);
    if (!to || !from || (unsigned)type > CUFFT_COPY_DEVICE_TO_DEVICE)
        return fft_call_end(&call, CUFFT_INVALID_VALUE);
    return fft_call_end(&call, copy_parts(call.plan, to, from, type));
}

/* Natural order is one string that holds the whole signal. */
cufftResult cufftXtQueryPlan(cufftHandle handle, void *answer, cufftXtQueryType type)
{
    struct fft_call call = fft_call_begin(__func__, handle);
    if (!is_spread_plan(&call) || call.plan->shape.rank != 1)
        return fft_call_end(&call, CUFFT_INVALID_PLAN);
    if (!answer || type != CUFFT_QUERY_1D_FACTORS)
        return fft_call_end(&call, CUFFT_INVALID_VALUE);

    long long n = call.plan->shape.n[0];
    int shift = __builtin_ctzll((unsigned long long)n);
    *(cufftXt1dFactors *)answer = (cufftXt1dFactors){
        .size = n,
        .stringCount = 1,
        .stringLength = n,
        .substringLength = n,
        .factor1 = 1,
        .factor2 = n,
        .stringMask = n - 1,
        .substringMask = n - 1,
        .factor2Mask = n - 1,
        .stringShift = shift,
        .substringShift = shift,
        .factor2Shift = shift,
    };
    return fft_call_end(&call, CUFFT_SUCCESS);
}

static cufftResult exec_part(struct fft_plan *plan, int part, void *argument)
{
    const struct exec_request *request = argument;
    struct fft_transform transform = fft_transform_of(
        plan, part, request->input->data[part], request->output->data[part], request->direction);
    transform.shape.batch = items_on(plan, part);
    if (transform.shape.batch == 0)
        return CUFFT_SUCCESS;

    cufftResult status = fft_transform_check(&transform, request->type);
    if (status == CUFFT_SUCCESS)
        status = fft_transform_enqueue(&transform, NULL);
    if (status == CUFFT_SUCCESS && client_driver()->cuStreamSynchronize(NULL) != CUDA_SUCCESS)
        status = CUFFT_EXEC_FAILED;
    return status;
}

static cufftResult exec(const char *name, cufftHandle handle, const struct fft_type *type,
                        const cudaLibXtDesc *input, const cudaLibXtDesc *output, int direction)
{
    struct fft_call call = fft_call_begin(name, handle);
    if (!is_spread_plan(&call))
        return fft_call_end(&call, CUFFT_INVALID_PLAN);
    fft_shape_trace(&call.trace, &call.plan->shape);
    client_trace_add(&call.trace, "direction=%d gpus=%d", direction, call.plan->gpus);
    if (!belongs_to(input, call.plan) || !belongs_to(output, call.plan))
        return fft_call_end(&call, CUFFT_INVALID_VALUE);

    struct exec_request request = {type, input->descriptor, output->descriptor, direction};
    return fft_call_end(&call, fft_plan_visit(call.plan, exec_part, &request));
}

static cufftResult exec_typed(const char *name, cufftHandle handle, cufftType type,
                              const cudaLibXtDesc *input, const cudaLibXtDesc *output,
                              int direction)
{
    struct fft_type expected = fft_type_of(type);
    return exec(name, handle, &expected, input, output, direction);
}

cufftResult cufftXtExecDescriptor(cufftHandle handle, cudaLibXtDesc *input, cudaLibXtDesc *output,
                                  int direction)
{
    return exec(__func__, handle, NULL, input, output, direction);
}

cufftResult cufftXtExecDescriptorC2C(cufftHandle handle, cudaLibXtDesc *input,
                                     cudaLibXtDesc *output, int direction)
{
    return exec_typed(__func__, handle, CUFFT_C2C, input, output, direction);
}

cufftResult cufftXtExecDescriptorR2C(cufftHandle handle, cudaLibXtDesc *input,
                                     cudaLibXtDesc *output)
{
    return exec_typed(__func__, handle, CUFFT_R2C, input, output, CUFFT_FORWARD);
}

cufftResult cufftXtExecDescriptorC2R(cufftHandle handle, cudaLibXtDesc *input,
                                     cudaLibXtDesc *output)
{
    return exec_typed(__func__, handle, CUFFT_C2R, input, output, CUFFT_INVERSE);
}

cufftResult cufftXtExecDescriptorZ2Z(cufftHandle handle, cudaLibXtDesc *input,
                                     cudaLibXtDesc *output, int direction)
{
    return exec_typed(__func__, handle, CUFFT_Z2Z, input, output, direction);
}

cufftResult cufftXtExecDescriptorD2Z(cufftHandle handle, cudaLibXtDesc *input,
                                     cudaLibXtDesc *output)
{
    return exec_typed(__func__, handle, CUFFT_D2Z, input, output, CUFFT_FORWARD);
}

cufftResult cufftXtExecDescriptorZ2D(cufftHandle handle, cudaLibXtDesc *input,
                                     cudaLibXtDesc *output)
{
    return exec_typed(__func__, handle, CUFFT_Z2D, input, output, CUFFT_INVERSE);
}
