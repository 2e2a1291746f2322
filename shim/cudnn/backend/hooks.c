/*
 * The hooks of the backend API. cuDNN answers first, and only what it has accepted is recorded. A
 * convolution passes through them in this order:
 *
 *   Create, SetAttribute, Finalize   backend/descriptor records each tensor, operation and graph
 *   GetAttribute, for engines        backend/lists may put those that fit first
 *   Finalize, GetAttribute of a plan backend/plans may slice it, and reports the smaller size
 *   Execute                          runs the program's plan, or its slices
 */
#include "base/lock.h"
#include "cudnn/backend/lists.h"
#include "cudnn/backend/plans.h"
#include "frameworks/frameworks.h"
#include "rescue/ladder.h"

int gs_hook_cudnnBackendCreateDescriptor(struct gs_call *call, int type, void **descriptor)
{
    int status = gs_real_cudnnBackendCreateDescriptor(call->library, type, descriptor);
    if (status != CUDNN_STATUS_SUCCESS || !descriptor || gs_descriptor_add(*descriptor, type) ||
        type != GS_DESCRIPTOR(VARIANT_PACK) || !gs_conv_may_rescue())
        return status;
    /* The host is out of memory, and a sliced plan cannot run with a pack that has no record. */
    gs_real_cudnnBackendDestroyDescriptor(call->library, *descriptor);
    *descriptor = NULL;
    return gs_cudnn_no_host_memory(call->library);
}

/* The record goes first, since another thread may be given the address at once. */
int gs_hook_cudnnBackendDestroyDescriptor(struct gs_call *call, void *descriptor)
{
    gs_sliced_plan_release(gs_descriptor_reset(descriptor, true));
    return gs_real_cudnnBackendDestroyDescriptor(call->library, descriptor);
}

int gs_hook_cudnnBackendInitialize(struct gs_call *call, void *descriptor)
{
    int status = gs_real_cudnnBackendInitialize(call->library, descriptor);
    if (status == CUDNN_STATUS_SUCCESS)
        gs_sliced_plan_release(gs_descriptor_reset(descriptor, false));
    return status;
}

/* Slices must never be built with a handle that is gone. */
int gs_hook_cudnnDestroy(struct gs_call *call, void *handle)
{
    gs_lock(GS_LOCK_DESCRIPTORS);
    for (struct gs_descriptor *each = NULL; (each = gs_descriptor_next(each));) {
        if (gs_descriptor_has_work(each) && each->work.graph_handle == handle)
            each->work.graph_handle = NULL;
        if (gs_descriptor_has_work(each) && each->work.plan_handle == handle)
            each->work.plan_handle = NULL;
    }
    gs_unlock(GS_LOCK_DESCRIPTORS);
    return gs_real_cudnnDestroy(call->library, handle);
}

int gs_hook_cudnnBackendSetAttribute(struct gs_call *call, void *descriptor, int name, int type,
                                     long count, const void *values)
{
    int status =
        gs_real_cudnnBackendSetAttribute(call->library, descriptor, name, type, count, values);
    if (status != CUDNN_STATUS_SUCCESS) {
        /* cuDNN may now hold any part of the value, so the record can no longer be trusted. */
        gs_lock(GS_LOCK_DESCRIPTORS);
        struct gs_descriptor *noted = gs_descriptor_find(descriptor);
        if (noted && !noted->is_finalized && noted->type != GS_DESCRIPTOR(VARIANT_PACK))
            noted->is_unfamiliar = true;
        gs_unlock(GS_LOCK_DESCRIPTORS);
        return gs_backend_failed(call, status, descriptor, name);
    }
    /* A pack is made for every convolution, and its workspace can be read back if it is needed. */
    if (name != GS_ATTR(VARIANT_PACK_WORKSPACE))
        gs_descriptor_set(descriptor, &(struct gs_attribute){name, type, count, values});
    return status;
}

/* The arguments of a Finalize, which has only a descriptor, or of an Execute. */
struct request {
    struct gs_call *call;
    void *descriptor;
    void *handle, *pack;
};

static int finalize(void *request)
{
    const struct request *r = request;
    return GS_ATTEMPT(r->call, gs_real_cudnnBackendFinalize(r->call->library, r->descriptor));
}

/* A plan loads its kernels here. A descriptor that fails keeps its attributes, and is not final. */
int gs_hook_cudnnBackendFinalize(struct gs_call *call, void *descriptor)
{
    struct request request = {call, .descriptor = descriptor};
    int status = gs_real_cudnnBackendFinalize(call->library, descriptor);
    if (status != CUDNN_STATUS_SUCCESS)
        status = gs_climb_ladder(&(struct gs_rescue){call, &request, .repeat = finalize}, status);
    if (status != CUDNN_STATUS_SUCCESS)
        return gs_backend_failed(call, status, descriptor, 0);
    return gs_descriptor_finalize(descriptor) && gs_conv_may_rescue()
               ? gs_plan_finalized(call, descriptor)
               : status;
}

static int get_descriptors(struct gs_call *call, void *source, int name, long capacity, long *count,
                           void **descriptors)
{
    long filled = name == GS_ATTR(ENGINEHEUR_RESULTS)
                      ? gs_backend_list(call, source, descriptors, capacity)
                      : 0;
    long *answer = count ? count : &filled;
    if (filled) {
        *answer = filled;
        return CUDNN_STATUS_SUCCESS;
    }
    int status = GS_ATTEMPT(call, gs_real_cudnnBackendGetAttribute(call->library, source, name,
                                                                   CUDNN_TYPE_BACKEND_DESCRIPTOR,
                                                                   capacity, answer, descriptors));
    if (status == CUDNN_STATUS_SUCCESS)
        gs_descriptor_fill(source, name, descriptors, *answer < capacity ? *answer : capacity);
    return status;
}

int gs_hook_cudnnBackendGetAttribute(struct gs_call *call, void *descriptor, int name, int type,
                                     long capacity, long *count, void *values)
{
    const struct gs_sliced_plan *slices =
        name == GS_ATTR(EXECUTION_PLAN_JSON_REPRESENTATION) ? gs_plan_slices(descriptor) : NULL;
    if (slices)
        return gs_plan_refuse(call, slices, "a sliced plan cannot be saved");

    bool is_answered = values && capacity > 0;
    int status = is_answered && type == CUDNN_TYPE_BACKEND_DESCRIPTOR
                     ? get_descriptors(call, descriptor, name, capacity, count, values)
                     : gs_real_cudnnBackendGetAttribute(call->library, descriptor, name, type,
                                                        capacity, count, values);
    if (status != CUDNN_STATUS_SUCCESS)
        return gs_backend_failed(call, status, descriptor, name);
    bool is_of_plan = name == GS_ATTR(EXECUTION_PLAN_WORKSPACE_SIZE);
    if (is_answered && type == CUDNN_TYPE_INT64 &&
        (is_of_plan || name == GS_ATTR(ENGINECFG_WORKSPACE_SIZE))) {
        uint64_t bytes;
        memcpy(&bytes, values, sizeof bytes);
        bytes = is_of_plan ? gs_plan_workspace(call, descriptor, bytes)
                           : gs_config_workspace(call, descriptor, bytes);
        memcpy(values, &bytes, sizeof bytes);
    }
    return status;
}

/* False if the tensor is missing from the pack, or named twice. */
static bool find_pointer(const struct gs_noted_pack *pack, long long uid, void **pointer)
{
    int found = 0;
    for (long i = 0; i < pack->uid_count; i++)
        if (pack->uids[i] == uid) {
            *pointer = pack->pointers[i];
            found++;
        }
    return found == 1;
}

static bool find_operands(const struct gs_noted_pack *pack, const struct gs_operation *operation,
                          struct gs_conv_operands *data)
{
    return find_pointer(pack, operation->x.uid, &data->x) &&
           find_pointer(pack, operation->w.uid, &data->w) &&
           find_pointer(pack, operation->y.uid, &data->y);
}

/* If the pack cannot be sliced the call fails, since the whole plan would overrun the workspace. */
static int execute_slices(struct gs_call *call, void *handle, struct gs_sliced_plan *slices,
                          void *address)
{
    const struct gs_operation *operation = &slices->recipe.operation;
    struct gs_descriptor noted;
    struct gs_conv_operands data;
    if (!gs_descriptor_read(address, &noted) || noted.type != GS_DESCRIPTOR(VARIANT_PACK) ||
        !noted.is_finalized)
        return gs_cudnn_bad_parameter(call->library);
    if (noted.is_unfamiliar)
        return gs_plan_refuse(call, slices, "a sliced plan cannot take this kind of variant pack");
    if (!find_operands(&noted.pack, operation, &data))
        return gs_cudnn_bad_parameter(call->library);
    if (gs_conv_slices_collide(&operation->geometry, &data))
        return gs_plan_refuse(call, slices,
                              "its output overlaps an input that a later slice would read");

    void *workspace = NULL;
    long count = 0;
    int status =
        gs_real_cudnnBackendGetAttribute(call->library, address, GS_ATTR(VARIANT_PACK_WORKSPACE),
                                         CUDNN_TYPE_VOID_PTR, 1, &count, &workspace);
    if (status != CUDNN_STATUS_SUCCESS)
        return status;
    gs_plan_announce(call, slices);
    return gs_sliced_plan_run(slices, handle, &data, workspace);
}

static inline int execute(void *request)
{
    const struct request *r = request;
    struct gs_sliced_plan *slices = gs_plan_slices(r->descriptor);
    return GS_ATTEMPT(r->call, slices ? execute_slices(r->call, r->handle, slices, r->pack)
                                      : gs_real_cudnnBackendExecute(r->call->library, r->handle,
                                                                    r->descriptor, r->pack));
}

static __attribute__((noinline)) bool read_operation(const void *plan,
                                                     struct gs_operation *operation)
{
    struct gs_descriptor noted;
    if (!gs_descriptor_read(plan, &noted) || !gs_descriptor_has_work(&noted) ||
        !gs_descriptor_is_plain(&noted))
        return false;
    *operation = noted.work.operation;
    return true;
}

static __attribute__((noinline)) bool
read_operands(const void *pack, const struct gs_operation *operation, struct gs_conv_operands *data)
{
    struct gs_descriptor noted;
    return gs_descriptor_read(pack, &noted) && noted.type == GS_DESCRIPTOR(VARIANT_PACK) &&
           !noted.is_unfamiliar && find_operands(&noted.pack, operation, data);
}

/* A failed call may have changed its output, so a repeat must not read anything that is there. */
static __attribute__((noinline)) bool is_repeatable(const struct request *r)
{
    struct gs_operation operation;
    struct gs_conv_operands data;
    return read_operation(r->descriptor, &operation) && gs_beta_of(&operation) == 0 &&
           read_operands(r->pack, &operation, &data) &&
           !gs_conv_overwrites_input(&operation.geometry, &data);
}

int gs_hook_cudnnBackendExecute(struct gs_call *call, void *handle, void *plan, void *pack)
{
    int status = gs_plan_prepare_to_run(call, plan);
    if (status != CUDNN_STATUS_SUCCESS)
        return status;
    struct request request = {call, plan, handle, pack};
    status = execute(&request);
    if (status != CUDNN_STATUS_SUCCESS && !call->is_recorded && is_repeatable(&request))
        status =
            gs_climb_ladder(&(struct gs_rescue){call, &request, execute, .may_wait = true}, status);
    if (status == CUDNN_STATUS_SUCCESS && gs_end_engine_search())
        gs_record_did_without();
    return status == CUDNN_STATUS_SUCCESS || call->is_recorded
               ? status
               : gs_backend_failed(call, status, plan, 0);
}

int gs_hook_cudnnBackendPopulateCudaGraph(struct gs_call *call, void *handle, void *plan,
                                          void *pack, void *graph)
{
    gs_type_cudnnBackendPopulateCudaGraph *real = gs_real_function(call);
    int status = gs_plan_prepare_to_run(call, plan);
    if (status != CUDNN_STATUS_SUCCESS)
        return status;
    const struct gs_sliced_plan *slices = gs_plan_slices(plan);
    if (slices)
        return gs_plan_refuse(call, slices,
                              "a sliced plan can enter a CUDA graph only by stream capture");
    status = real(handle, plan, pack, graph);
    return status == CUDNN_STATUS_SUCCESS ? status : gs_backend_failed(call, status, plan, 0);
}

GS_SAME_HOOK(cudnnBackendUpdateCudaGraph, cudnnBackendPopulateCudaGraph);
