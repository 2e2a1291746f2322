/* The device memory behind a plan. */
#include "plan.h"

#include "client/switches.h"
#include "model.h"

#include <pthread.h>
#include <stdlib.h>
#include <utlist.h>

/* A context that has paid the start-up cost. The memory goes only when the context does. */
struct started {
    unsigned long long context_id;
    struct started *next;
};

static pthread_mutex_t started_lock = PTHREAD_MUTEX_INITIALIZER;
static struct started *started_contexts;

static CUresult take_startup_memory(void)
{
    struct client_range kept;
    if (client_switch_choice("GPUSIM_FFT_CODE", "allocated|unseen"))
        return (CUresult)client_driver()->gpusim_load_code(fft_model_startup_bytes());
    return client_allocate(&kept, fft_model_startup_bytes());
}

static CUresult pay_for_startup(unsigned long long context_id)
{
    struct started *started = calloc(1, sizeof *started);
    CUresult status = started ? take_startup_memory() : CUDA_ERROR_OUT_OF_MEMORY;
    if (status != CUDA_SUCCESS) {
        free(started);
        return status;
    }
    started->context_id = context_id;
    LL_PREPEND(started_contexts, started);
    return CUDA_SUCCESS;
}

static cufftResult start_up(const struct client_context *context)
{
    struct started *started;
    pthread_mutex_lock(&started_lock);
    LL_SEARCH_SCALAR(started_contexts, started, context_id, context->id);
    CUresult status = started ? CUDA_SUCCESS : pay_for_startup(context->id);
    pthread_mutex_unlock(&started_lock);
    return fft_model_status(status, FFT_FOR_STARTUP);
}

static cufftResult build_part(struct fft_plan *plan, int index, void *unused)
{
    (void)unused;
    struct fft_part *part = &plan->parts[index];
    if (client_enter_context(&part->context) != CUDA_SUCCESS ||
        !client_has_code_for_card("GPUSIM_FFT_NEWEST_ARCH") || client_is_capturing(plan->stream))
        return CUFFT_INTERNAL_ERROR;

    cufftResult status = start_up(&part->context);
    if (status == CUFFT_SUCCESS)
        status = fft_model_status(
            client_allocate(&part->tables, fft_model_table_bytes(&plan->shape)), FFT_FOR_TABLES);
    if (status == CUFFT_SUCCESS && plan->auto_allocation)
        status = fft_model_status(client_allocate(&part->own_area, plan->work_bytes), FFT_FOR_WORK);
    part->area = part->own_area.address;
    return status;
}

cufftResult fft_plan_visit(struct fft_plan *plan,
                           cufftResult (*visit)(struct fft_plan *plan, int part, void *argument),
                           void *argument)
{
    if (plan->gpus == 1)
        return visit(plan, 0, argument);

    CUcontext original = NULL;
    cufftResult status = CUFFT_SUCCESS;
    client_driver()->cuCtxGetCurrent(&original);
    for (int index = 0; index < plan->gpus && status == CUFFT_SUCCESS; index++) {
        struct fft_part *part = &plan->parts[index];
        CUresult entered = part->context.handle
                               ? client_driver()->cuCtxSetCurrent(part->context.handle)
                               : client_enter_device(part->device, &part->context);
        status = entered == CUDA_SUCCESS ? visit(plan, index, argument) : CUFFT_INVALID_DEVICE;
    }
    client_driver()->cuCtxSetCurrent(original);
    return status;
}

cufftResult fft_plan_build(struct fft_plan *plan, const struct fft_shape *shape)
{
    plan->shape = *shape;
    plan->work_bytes = fft_model_work_bytes(shape, plan->gpus, FFT_EXACT);
    cufftResult status = fft_plan_visit(plan, build_part, NULL);
    if (status != CUFFT_SUCCESS)
        fft_plan_release(plan);
    return status;
}

/* Waits for queued execs itself, because a driver's free need not. */
static void give_back(const struct fft_plan *plan, int index, struct client_range *range)
{
    const struct client_context *context = &plan->parts[index].context;
    if (client_still_owns(*range, context)) {
        if (plan->has_run)
            client_driver()->cuCtxSynchronize_v2(context->handle);
        client_free(range);
    }
    *range = (struct client_range){0};
}

void fft_plan_replace_area(struct fft_plan *plan, int index, void *area)
{
    give_back(plan, index, &plan->parts[index].own_area);
    plan->parts[index].area = area;
}

void fft_plan_release(struct fft_plan *plan)
{
    for (int index = 0; index < plan->gpus; index++) {
        fft_plan_replace_area(plan, index, NULL);
        give_back(plan, index, &plan->parts[index].tables);
    }
}

cufftXtCallbackType fft_callback_type(const struct fft_shape *shape, enum fft_side side)
{
    int type = side == FFT_INPUT ? CUFFT_CB_LD_COMPLEX : CUFFT_CB_ST_COMPLEX;
    type += fft_side_is_real(shape, side) ? CUFFT_CB_LD_REAL : 0;
    type += shape->type.format == CLIENT_DOUBLE ? CUFFT_CB_LD_COMPLEX_DOUBLE : 0;
    return (cufftXtCallbackType)type;
}
