#include "job.h"

#include "client/switches.h"
#include "compute.h"

#define WORKSPACE_ALIGNMENT 16

static const char *const operand_names[] = {"cuDNN's x", "cuDNN's w", "cuDNN's y", "cuDNN's addend",
                                            "cuDNN's addend"};

bool dnn_addend_fits(const struct dnn_tensor *addend, const struct dnn_tensor *output)
{
    for (int axis = 0; axis < addend->rank; axis++)
        if (addend->dims[axis] != 1 &&
            (addend->dims[axis] != output->dims[axis] || addend->strides[axis] < 1))
            return false;
    return addend->rank == output->rank &&
           (addend->type == output->type || addend->type == CUDNN_DATA_FLOAT);
}

static int operand_count(const struct dnn_job *job)
{
    return DNN_ROLES + job->blend.addend_count;
}

static const struct dnn_tensor *tensor_of(const struct dnn_job *job, int operand)
{
    return operand < DNN_ROLES ? &job->problem.tensors[operand]
                               : &job->blend.addends[operand - DNN_ROLES].tensor;
}

static struct client_range range_of(const struct dnn_job *job, int operand)
{
    const struct dnn_tensor *tensor = tensor_of(job, operand);
    return (struct client_range){(void *)job->data[operand],
                                 (size_t)dnn_tensor_span(tensor) * dnn_type_bytes(tensor->type)};
}

static int run(void *work)
{
    const struct dnn_job *job = work;
    char *views[DNN_MAX_OPERANDS];
    for (int operand = 0; operand < operand_count(job); operand++) {
        views[operand] = client_view(range_of(job, operand), operand_names[operand]);
        if (client_overlap(job->workspace, range_of(job, operand)))
            client_violation("the workspace overlaps %s", operand_names[operand]);
    }
    char *workspace =
        job->workspace.bytes ? client_view(job->workspace, "cuDNN's workspace") : NULL;
    if (!client_driver()->gpusim_computes())
        return CUDA_SUCCESS;

    if (workspace)
        client_scribble(workspace, job->workspace.bytes);
    dnn_compute(job, views);
    return CUDA_SUCCESS;
}

static cudnnStatus_t short_workspace_status(void)
{
    static const cudnnStatus_t statuses[] = {
        CUDNN_STATUS_BAD_PARAM_SIZE_INSUFFICIENT,
        CUDNN_STATUS_NOT_SUPPORTED,
        CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED,
    };
    return statuses[client_switch_choice("GPUSIM_DNN_SHORT_WORKSPACE",
                                         "bad-param|not-supported|alloc-failed")];
}

static cudnnStatus_t check_addresses(const struct dnn_job *job)
{
    for (int operand = 0; operand < operand_count(job); operand++) {
        size_t alignment = operand < DNN_ROLES ? dnn_method_alignment(job->method, &job->problem)
                                               : dnn_type_bytes(tensor_of(job, operand)->type);
        if (!job->data[operand])
            return CUDNN_STATUS_BAD_PARAM_NULL_POINTER;
        if (!client_is_aligned(job->data[operand], alignment))
            return CUDNN_STATUS_BAD_PARAM_MISALIGNED_POINTER;
    }
    if (job->workspace.bytes && !job->workspace.address)
        return CUDNN_STATUS_BAD_PARAM_NULL_POINTER;
    if (job->workspace.bytes && !client_is_aligned(job->workspace.address, WORKSPACE_ALIGNMENT))
        return CUDNN_STATUS_BAD_PARAM_MISALIGNED_POINTER;
    return CUDNN_STATUS_SUCCESS;
}

/* Memory that a call takes for itself and gives back, beside the caller's workspace. */
static cudnnStatus_t borrow_memory(const struct dnn_job *job)
{
    size_t per_sample = client_switch_number("GPUSIM_DNN_CALL_MEMORY", 0);
    struct client_range borrowed;
    CUresult status =
        client_allocate(&borrowed, per_sample * (size_t)job->problem.tensors[DNN_X].dims[0]);
    client_free(&borrowed);
    if (status == CUDA_ERROR_OUT_OF_MEMORY)
        return CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
    return status == CUDA_SUCCESS ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_EXECUTION_FAILED;
}

cudnnStatus_t dnn_job_launch(const struct dnn_job *job, const struct cudnnContext *handle)
{
    client_require_context(&handle->context, "a cuDNN handle");
    DNN_TRY(check_addresses(job));
    if (job->workspace.bytes < dnn_method_workspace(job->method, &job->problem))
        return short_workspace_status();
    if (!client_has_code_for_card("GPUSIM_DNN_NEWEST_ARCH"))
        return CUDNN_STATUS_EXECUTION_FAILED;
    if (!client_has_loaded_code("GPUSIM_DNN_RUN_CODE"))
        return CUDNN_STATUS_EXECUTION_FAILED;
    DNN_TRY(borrow_memory(job));

    CUresult status = client_enqueue(handle->stream, run, job, sizeof *job);
    return status == CUDA_SUCCESS ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_EXECUTION_FAILED;
}

void dnn_job_trace(struct client_trace *trace, const struct dnn_job *job,
                   const struct cudnnContext *handle)
{
    static const char *const keys[] = {"x_offset", "w_offset", "y_offset"};
    client_trace_add(trace,
                     "deterministic=%d notes=%u alpha=%g beta=%g addends=%d relu=%d workspace=%zu",
                     !job->method->nondeterministic, dnn_method_notes(job->method, &job->problem),
                     job->blend.alpha, job->blend.beta, job->blend.addend_count, job->blend.relu,
                     job->workspace.bytes);
    for (enum dnn_role role = DNN_X; role < DNN_ROLES; role++)
        client_trace_offset(trace, keys[role], job->data[role]);
    client_trace_stream(trace, handle->stream);
}
