/* The backend API. The library answers first, and only what it has accepted is noted. */
#include "cudnn/backend/lists.h"
#include "cudnn/backend/plans.h"
#include "cudnn/backend/table.h"
#include "cudnn/sizing.h"
#include "frameworks/engine_search.h"
#include "record/record.h"
#include "vendor/cudnn.h"

#include <string.h>

int gs_hook_cudnnBackendCreateDescriptor(struct gs_call *call, int type, void **descriptor)
{
    int status = gs_real_cudnnBackendCreateDescriptor(call->library, type, descriptor);
    if (status != CUDNN_STATUS_SUCCESS || !descriptor || !gs_descriptor_type_is_noted(type) ||
        gs_table_add(*descriptor, type) || type != CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR ||
        !gs_conv_may_rescue())
        return status;
    /* The host is out of memory, and a sliced plan could never run with a pack that we forgot. */
    gs_real_cudnnBackendDestroyDescriptor(call->library, *descriptor);
    *descriptor = NULL;
    return gs_cudnn_no_host_memory(call->library);
}

/* The record goes first, since another thread may be given the address at once. */
int gs_hook_cudnnBackendDestroyDescriptor(struct gs_call *call, void *descriptor)
{
    gs_sliced_plan_release(gs_table_remove(descriptor));
    return gs_real_cudnnBackendDestroyDescriptor(call->library, descriptor);
}

int gs_hook_cudnnBackendInitialize(struct gs_call *call, void *descriptor)
{
    int status = gs_real_cudnnBackendInitialize(call->library, descriptor);
    if (status == CUDNN_STATUS_SUCCESS)
        gs_sliced_plan_release(gs_table_clear(descriptor));
    return status;
}

int gs_hook_cudnnDestroy(struct gs_call *call, void *handle)
{
    gs_table_forget_handle(handle);
    return gs_real_cudnnDestroy(call->library, handle);
}

int gs_hook_cudnnBackendSetAttribute(struct gs_call *call, void *descriptor, int name, int type,
                                     long count, const void *values)
{
    int status =
        gs_real_cudnnBackendSetAttribute(call->library, descriptor, name, type, count, values);
    if (status != CUDNN_STATUS_SUCCESS) {
        gs_table_distrust(descriptor);
        return gs_backend_failed(call, status, descriptor, name);
    }
    /* A pack's workspace can be read back, and packs are made for every convolution. */
    if (name != CUDNN_ATTR_VARIANT_PACK_WORKSPACE)
        gs_table_set(descriptor, &(struct gs_attribute){name, type, count, values});
    return status;
}

int gs_hook_cudnnBackendFinalize(struct gs_call *call, void *descriptor)
{
    int status = gs_real_cudnnBackendFinalize(call->library, descriptor);
    if (status != CUDNN_STATUS_SUCCESS)
        return gs_backend_failed(call, status, descriptor, 0);
    return gs_table_finalize(descriptor) && gs_conv_may_rescue()
               ? gs_plan_finalized(call, descriptor)
               : status;
}

static int get_descriptors(struct gs_call *call, void *source, int name, long capacity, long *count,
                           void **descriptors)
{
    long filled = name == CUDNN_ATTR_ENGINEHEUR_RESULTS
                      ? gs_backend_list(call, source, descriptors, capacity)
                      : 0;
    long *answer = count ? count : &filled;
    if (filled) {
        *answer = filled;
        return CUDNN_STATUS_SUCCESS;
    }
    int status = gs_real_cudnnBackendGetAttribute(
        call->library, source, name, CUDNN_TYPE_BACKEND_DESCRIPTOR, capacity, answer, descriptors);
    if (status == CUDNN_STATUS_SUCCESS)
        gs_table_fill(source, name, descriptors, *answer < capacity ? *answer : capacity);
    return status;
}

static void tell_workspace(struct gs_call *call, void *descriptor, int name, void *value)
{
    uint64_t bytes;
    memcpy(&bytes, value, sizeof bytes);
    bytes = name == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE
                ? gs_plan_workspace(call, descriptor, bytes)
                : gs_config_workspace(call, descriptor, bytes);
    memcpy(value, &bytes, sizeof bytes);
}

int gs_hook_cudnnBackendGetAttribute(struct gs_call *call, void *descriptor, int name, int type,
                                     long capacity, long *count, void *values)
{
    const struct gs_sliced_plan *slices =
        name == CUDNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION ? gs_table_slices(descriptor) : NULL;
    if (slices)
        return gs_plan_refuse(call, slices, gs_cudnn_not_supported(call->library),
                              "a sliced plan cannot be saved");

    bool is_answered = values && capacity > 0;
    int status = is_answered && type == CUDNN_TYPE_BACKEND_DESCRIPTOR
                     ? get_descriptors(call, descriptor, name, capacity, count, values)
                     : gs_real_cudnnBackendGetAttribute(call->library, descriptor, name, type,
                                                        capacity, count, values);
    if (status != CUDNN_STATUS_SUCCESS)
        return gs_backend_failed(call, status, descriptor, name);
    if (is_answered && type == CUDNN_TYPE_INT64 &&
        (name == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE ||
         name == CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE))
        tell_workspace(call, descriptor, name, values);
    return status;
}

/* A pack that we cannot take apart must not reach the whole plan, which would overrun it. */
static __attribute__((noinline)) int execute_slices(struct gs_call *call, void *handle,
                                                    const struct gs_sliced_plan *slices,
                                                    void *address)
{
    struct gs_library *library = call->library;
    struct gs_descriptor pack;
    struct gs_conv_operands data;
    if (!gs_table_read(address, &pack) || pack.type != CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR ||
        !pack.is_finalized)
        return gs_cudnn_bad_parameter(library);
    if (pack.is_unfamiliar)
        return gs_plan_refuse(call, slices, gs_cudnn_not_supported(library),
                              "a sliced plan cannot take this kind of variant pack");
    if (!gs_pack_find(&pack.pack, &slices->operation, &data))
        return gs_cudnn_bad_parameter(library);
    if (gs_conv_slices_collide(&slices->operation.geometry, &data))
        return gs_plan_refuse(call, slices, gs_cudnn_not_supported(library),
                              "its output overlaps an input that a later slice would read");

    void *workspace = NULL;
    long count = 0;
    int status =
        gs_real_cudnnBackendGetAttribute(library, address, CUDNN_ATTR_VARIANT_PACK_WORKSPACE,
                                         CUDNN_TYPE_VOID_PTR, 1, &count, &workspace);
    if (status != CUDNN_STATUS_SUCCESS)
        return status;
    gs_plan_announce(call, slices);
    return gs_sliced_plan_run(slices, handle, &data, workspace);
}

static int check_size(struct gs_call *call, void *plan)
{
    return gs_told_any_slices(GS_FOR_BACKEND_CONVOLUTION) ? gs_plan_check_unasked(call, plan)
                                                          : CUDNN_STATUS_SUCCESS;
}

int gs_hook_cudnnBackendExecute(struct gs_call *call, void *handle, void *plan, void *pack)
{
    int status = check_size(call, plan);
    if (status != CUDNN_STATUS_SUCCESS)
        return status;
    const struct gs_sliced_plan *slices = gs_table_slices(plan);
    status = slices ? execute_slices(call, handle, slices, pack)
                    : gs_real_cudnnBackendExecute(call->library, handle, plan, pack);
    if (status == CUDNN_STATUS_SUCCESS && gs_search_end())
        gs_record_did_without();
    return status == CUDNN_STATUS_SUCCESS || call->recorded
               ? status
               : gs_backend_failed(call, status, plan, 0);
}

int gs_hook_cudnnBackendPopulateCudaGraph(struct gs_call *call, void *handle, void *plan,
                                          void *pack, void *graph)
{
    gs_type_cudnnBackendPopulateCudaGraph *real = gs_real_function(call);
    int status = check_size(call, plan);
    if (status != CUDNN_STATUS_SUCCESS)
        return status;
    const struct gs_sliced_plan *slices = gs_table_slices(plan);
    if (slices)
        return gs_plan_refuse(call, slices, gs_cudnn_not_supported(call->library),
                              "a sliced plan can enter a CUDA graph only by stream capture");
    status = real(handle, plan, pack, graph);
    return status == CUDNN_STATUS_SUCCESS ? status : gs_backend_failed(call, status, plan, 0);
}

GS_SAME_HOOK(cudnnBackendUpdateCudaGraph, cudnnBackendPopulateCudaGraph);
