/* Contexts. One that has ended keeps its object, so that threads still using it can be told. */
#include "driver.h"

#include <unistd.h>

#define MAX_STACK_DEPTH 64
#define GREATEST_PRIORITY (-5)

static CUcontext primaries[MAX_CARDS];
static _Thread_local CUcontext stack[MAX_STACK_DEPTH];
static _Thread_local int depth;

CUcontext context_current(void)
{
    return depth ? stack[depth - 1] : NULL;
}

CUresult context_state(CUcontext context)
{
    REQUIRE(handle_is(context, HANDLE_CONTEXT), CUDA_ERROR_INVALID_CONTEXT);
    return context->is_active ? context->sticky : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

/* For the calls that go on working after a sticky error. NULL means the current context. */
static CUresult find_active(CUcontext *context)
{
    if (!*context)
        *context = context_current();
    REQUIRE(handle_is(*context, HANDLE_CONTEXT), CUDA_ERROR_INVALID_CONTEXT);
    return (*context)->is_active ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

static CUresult claim_device(CUdevice device)
{
    const struct settings *settings = sim_settings();
    int card = device_card(device);
    REQUIRE(settings->mode[card] != MODE_PROHIBITED, settings->prohibited_status);
    REQUIRE(card_add_context(card), settings->busy_status);
    if (capacity_take(device, settings->context_memory))
        return CUDA_SUCCESS;
    card_remove_context(card);
    return CUDA_ERROR_OUT_OF_MEMORY;
}

static void begin(CUcontext context)
{
    static unsigned long long last_id;
    context->id = ++last_id;
    context->is_active = true;
    context->sticky = CUDA_SUCCESS;
    context->peers = 0;
    context->legacy = stream_new(context, CU_STREAM_DEFAULT);
    if (!context->green)
        sim_trace("context-begin device=%d", context->device);
}

static void end_work(CUcontext context)
{
    streams_end(context);
    events_end(context);
    modules_end(context);
}

void context_end_green(CUcontext context)
{
    end_work(context);
    LL_DELETE2(context->owner->greens, context, next_green);
    context->is_active = false;
}

static void end(CUcontext context)
{
    if (!context->is_active)
        return;
    while (context->greens)
        context_end_green(context->greens);
    end_work(context);
    arrays_end(context);
    while (context->regions) {
        if (context->regions->kind == REGION_LINEAR)
            linear_free(context->regions);
        else
            host_free(context->regions);
    }
    capacity_give_back(context->device, sim_settings()->context_memory);
    card_remove_context(device_card(context->device));
    context->is_active = false;
    sim_trace("context-end device=%d", context->device);
}

static CUcontext context_new(CUdevice device)
{
    CUcontext context = handle_new(HANDLE_CONTEXT, sizeof *context);
    context->device = device;
    context->owner = context;
    return context;
}

CUcontext context_begin_green(CUcontext primary, CUgreenCtx green)
{
    CUcontext context = context_new(primary->device);
    context->owner = primary;
    context->green = green;
    LL_PREPEND2(primary->greens, context, next_green);
    begin(context);
    return context;
}

static CUcontext primary_of(CUdevice device)
{
    if (!primaries[device]) {
        primaries[device] = context_new(device);
        primaries[device]->is_primary = true;
    }
    return primaries[device];
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    ENTER();
    REQUIRE_VALUE(context);
    REQUIRE_DEVICE(device);
    CUcontext primary = primary_of(device);
    if (!primary->is_active) {
        TRY(claim_device(device));
        begin(primary);
    }
    primary->retains++;
    *context = primary;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
    ENTER();
    REQUIRE_DEVICE(device);
    CUcontext primary = primary_of(device);
    REQUIRE(primary->retains > 0, CUDA_ERROR_INVALID_CONTEXT);
    if (--primary->retains == 0)
        end(primary);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset(CUdevice device)
{
    ENTER();
    REQUIRE_DEVICE(device);
    end(primary_of(device));
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxSetFlags(CUdevice device, unsigned int flags)
{
    ENTER();
    REQUIRE_DEVICE(device);
    primary_of(device)->flags = flags;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned int *flags, int *active)
{
    ENTER();
    REQUIRE_DEVICE(device);
    REQUIRE_VALUE(flags && active);
    *flags = primary_of(device)->flags;
    *active = primary_of(device)->is_active;
    return CUDA_SUCCESS;
}

static void push(CUcontext context)
{
    if (depth == MAX_STACK_DEPTH)
        sim_abort("a thread has pushed %d contexts and popped none", depth);
    stack[depth++] = context;
}

CUresult cuCtxCreate(CUcontext *context, unsigned int flags, CUdevice device)
{
    ENTER();
    REQUIRE_VALUE(context && flags <= 0xff);
    REQUIRE_DEVICE(device);
    TRY(claim_device(device));
    *context = context_new(device);
    (*context)->flags = flags;
    (*context)->retains = 1;
    begin(*context);
    push(*context);
    return CUDA_SUCCESS;
}

CUresult cuCtxCreate_v3(CUcontext *context, CUexecAffinityParam *affinity, int count,
                        unsigned int flags, CUdevice device)
{
    REQUIRE(!affinity || count == 0, CUDA_ERROR_NOT_SUPPORTED);
    return cuCtxCreate(context, flags, device);
}

CUresult cuCtxCreate_v4(CUcontext *context, CUctxCreateParams *params, unsigned int flags,
                        CUdevice device)
{
    (void)params;
    return cuCtxCreate(context, flags, device);
}

CUresult cuCtxDestroy(CUcontext context)
{
    ENTER();
    REQUIRE_VALUE(context);
    TRY(find_active(&context));
    REQUIRE(!context->owner->is_primary, CUDA_ERROR_INVALID_CONTEXT);
    end(context);
    if (context_current() == context)
        depth--;
    return CUDA_SUCCESS;
}

CUresult cuCtxAttach(CUcontext *context, unsigned int flags)
{
    ENTER_CONTEXT(current);
    REQUIRE_VALUE(context && flags == 0);
    REQUIRE(!current->owner->is_primary, CUDA_ERROR_NOT_SUPPORTED);
    current->retains++;
    *context = current;
    return CUDA_SUCCESS;
}

CUresult cuCtxDetach(CUcontext context)
{
    ENTER();
    REQUIRE(context && context == context_current(), CUDA_ERROR_INVALID_CONTEXT);
    TRY(find_active(&context));
    REQUIRE(!context->owner->is_primary, CUDA_ERROR_INVALID_CONTEXT);
    return --context->retains ? CUDA_SUCCESS : cuCtxDestroy(context);
}

CUresult cuCtxPushCurrent(CUcontext context)
{
    ENTER();
    REQUIRE_VALUE(context);
    REQUIRE(handle_is(context, HANDLE_CONTEXT), CUDA_ERROR_INVALID_CONTEXT);
    push(context);
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context)
{
    ENTER();
    REQUIRE(depth > 0, CUDA_ERROR_INVALID_CONTEXT);
    if (context)
        *context = context_current();
    depth--;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    ENTER();
    REQUIRE(!context || handle_is(context, HANDLE_CONTEXT), CUDA_ERROR_INVALID_CONTEXT);
    if (depth > 0)
        depth--;
    if (context)
        push(context);
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    ENTER();
    REQUIRE_VALUE(context);
    *context = context_current();
    return CUDA_SUCCESS;
}

/*
 * A driver before 13.0 lacks the _v2 calls that take a context, and the exports here cannot vary.
 * Numba prefers any _v2 name that it finds, and calls it with the plain name's arguments.
 */
static CUcontext argument_since_13(CUcontext context)
{
    return sim_settings()->driver_version >= 13000 ? context : NULL;
}

CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext context)
{
    ENTER();
    REQUIRE_VALUE(device);
    context = argument_since_13(context);
    TRY(find_active(&context));
    *device = context->device;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    return cuCtxGetDevice_v2(device, NULL);
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *id)
{
    ENTER();
    REQUIRE_VALUE(id);
    TRY(find_active(&context));
    *id = context->id;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest)
{
    ENTER_CONTEXT(context);
    if (least)
        *least = 0;
    if (greatest)
        *greatest = GREATEST_PRIORITY;
    return CUDA_SUCCESS;
}

static CUresult try_to_synchronize(CUcontext context, bool has_begun)
{
    ENTER();
    context = argument_since_13(context);
    TRY(find_active(&context));
    if (!has_begun)
        TRY(capture_refuse_context(context));
    return queue_try_context(context) ? synchronized(context) : CUDA_ERROR_NOT_READY;
}

CUresult cuCtxSynchronize_v2(CUcontext context)
{
    CUresult status = try_to_synchronize(context, false);
    while (status == CUDA_ERROR_NOT_READY) {
        usleep(200);
        status = try_to_synchronize(context, true);
    }
    return status;
}

CUresult cuCtxSynchronize(void)
{
    return cuCtxSynchronize_v2(NULL);
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned int flags)
{
    ENTER_CONTEXT(context);
    TRY(context_state(peer));
    REQUIRE_VALUE(flags == 0);
    REQUIRE(peer->device != context->device, CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
    REQUIRE(!(context->peers & 1U << peer->device), CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
    context->peers |= 1U << peer->device;
    return CUDA_SUCCESS;
}
