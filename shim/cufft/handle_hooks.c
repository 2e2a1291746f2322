/* A handle's life and options. Each option is remembered, and reaches every sub-plan. */
#include "cufft/planning.h"
#include "cufft/report.h"
#include "cufft/split.h"
#include "group/runs.h"
#include "rescue/ladder.h"

int gs_hook_cufftCreate(struct gs_call *call, cufftHandle *handle)
{
    int status = gs_create_handle(call, handle);
    if (status == CUFFT_SUCCESS)
        gs_fft_plan_add(call->library, *handle);
    return status;
}

int gs_hook_cufftDestroy(struct gs_call *call, cufftHandle handle)
{
    const struct gs_fft_plan *plan = gs_fft_plan_find(call->library, handle);
    if (gs_fft_is_sub_plan(plan))
        return CUFFT_INVALID_PLAN;
    /* A pool's refusal of the area is no CUDA call, so this is the only sign of it. */
    if (plan && plan->awaits_area && !plan->options.has_area && gs_has_pool(gs_calling_framework()))
        gs_fft_report_notice(call, plan, "no_work_area",
                             "the plan never got its work area, most likely because the "
                             "framework's pool had no room for it");
    gs_own_run->awaited_area = 0;
    return gs_fft_plan_destroy(call->library, handle);
}

static struct gs_fft_split *split_of(const struct gs_call *call, cufftHandle handle)
{
    const struct gs_fft_plan *plan = gs_fft_plan_find(call->library, handle);
    return plan ? plan->split : NULL;
}

/* The handle that answers for a plan where one answer will do. */
static cufftHandle planned_handle(const struct gs_call *call, cufftHandle handle)
{
    const struct gs_fft_split *split = split_of(call, handle);
    return split ? split->handles[0] : handle;
}

/* The options to update after a call that returned `status`, or NULL. */
static struct gs_fft_options *options_after(const struct gs_call *call, cufftHandle handle,
                                            int status)
{
    struct gs_fft_plan *plan =
        status == CUFFT_SUCCESS ? gs_fft_plan_find(call->library, handle) : NULL;
    return plan ? &plan->options : NULL;
}

int gs_hook_cufftGetSize(struct gs_call *call, cufftHandle handle, size_t *size)
{
    const struct gs_fft_split *split = split_of(call, handle);
    int status = gs_real_cufftGetSize(call->library, planned_handle(call, handle), size);
    if (status == CUFFT_SUCCESS && split && size)
        *size = split->told;
    return status;
}

int gs_hook_cufftSetAutoAllocation(struct gs_call *call, cufftHandle handle, int automatic)
{
    int status = gs_real_cufftSetAutoAllocation(call->library, handle, automatic);
    struct gs_fft_options *options = options_after(call, handle, status);
    if (options)
        options->caller_allocates = !automatic;
    return status;
}

int gs_hook_cufftSetStream(struct gs_call *call, cufftHandle handle, void *stream)
{
    struct gs_fft_plan *plan = gs_fft_plan_find(call->library, handle);
    if (gs_fft_is_sub_plan(plan))
        return CUFFT_INVALID_PLAN;
    int status = plan && plan->split ? gs_fft_split_set_stream(plan->split, stream)
                                     : gs_real_cufftSetStream(call->library, handle, stream);
    if (status == CUFFT_SUCCESS && plan) {
        plan->options.has_stream = true;
        plan->options.stream = stream;
    }
    return status;
}

int gs_hook_cufftSetWorkArea(struct gs_call *call, cufftHandle handle, void *area)
{
    struct gs_fft_plan *plan = gs_fft_plan_find(call->library, handle);
    if (gs_fft_is_sub_plan(plan))
        return CUFFT_INVALID_PLAN;
    int status = plan ? gs_fft_check_area(call, plan, handle, area) : CUFFT_SUCCESS;
    if (status != CUFFT_SUCCESS)
        return status;
    status = plan && plan->split ? gs_fft_split_set_area(plan->split, area)
                                 : gs_real_cufftSetWorkArea(call->library, handle, area);
    if (status == CUFFT_SUCCESS && plan) {
        gs_own_run->awaited_area = 0;
        plan->options.has_area = true;
        plan->options.area = area;
    }
    return status;
}

int gs_hook_cufftXtSetWorkArea(struct gs_call *call, cufftHandle handle, void **areas)
{
    struct gs_fft_split *split = split_of(call, handle);
    int status = gs_real_cufftXtSetWorkArea(call->library, planned_handle(call, handle), areas);
    return status == CUFFT_SUCCESS && split && areas
               ? gs_hook_cufftSetWorkArea(call, handle, areas[0])
               : status;
}

static int obstruct(const struct gs_call *call, cufftHandle handle, int status, const char *why)
{
    struct gs_fft_options *options = options_after(call, handle, status);
    if (options)
        options->obstacle = why;
    return status;
}

int gs_hook_cufftXtSetWorkAreaPolicy(struct gs_call *call, cufftHandle handle, int policy,
                                     size_t *size)
{
    struct gs_fft_split *split = split_of(call, handle);
    if (split)
        return gs_fft_split_set_policy(split, policy, size);
    int status = gs_real_cufftXtSetWorkAreaPolicy(call->library, handle, policy, size);
    return obstruct(call, handle, status, "it has a work-area policy");
}

int gs_hook_cufftXtSetGPUs(struct gs_call *call, cufftHandle handle, int count, int *gpus)
{
    int status = gs_real_cufftXtSetGPUs(call->library, planned_handle(call, handle), count, gpus);
    struct gs_fft_options *options = options_after(call, handle, status);
    if (options)
        options->several_gpus = true;
    return obstruct(call, handle, status, "it is planned for several GPUs");
}

/* A callback's element index runs over the whole batch, and would restart in every slice. */
static const char has_callback[] = "it has a callback";

int gs_hook_cufftXtSetJITCallback(struct gs_call *call, cufftHandle handle, const char *symbol,
                                  const void *code, size_t bytes, int type, void **data)
{
    gs_type_cufftXtSetJITCallback *real = gs_real_function(call);
    int status = real(planned_handle(call, handle), symbol, code, bytes, type, data);
    if (status == CUFFT_SUCCESS && split_of(call, handle))
        return CUFFT_NOT_SUPPORTED;
    return obstruct(call, handle, status, has_callback);
}

GS_SAME_HOOK(__cufftXtSetJITCallback_12_7, cufftXtSetJITCallback);

/*
 * The shared library refuses these. If one took it, slices would misuse it, and even on a fresh
 * handle the calls that clear or size a callback would miss it.
 */
int gs_hook_cufftXtSetCallback(struct gs_call *call, cufftHandle handle, void **routines, int type,
                               void **data)
{
    cufftHandle planned = planned_handle(call, handle);
    int status = gs_real_cufftXtSetCallback(call->library, planned, routines, type, data);
    if (status == CUFFT_SUCCESS && split_of(call, handle)) {
        gs_real_cufftXtClearCallback(call->library, planned, type);
        return CUFFT_NOT_SUPPORTED;
    }
    return obstruct(call, handle, status, has_callback);
}

static void forget_property(struct gs_fft_options *options, int name)
{
    for (int i = 0; i < options->property_count; i++)
        if (options->properties[i].name == name)
            options->properties[i] = options->properties[--options->property_count];
}

static void remember_property(struct gs_fft_options *options, int name, long long value)
{
    forget_property(options, name);
    if (options->property_count == GS_FFT_MAX_PROPERTIES) {
        options->obstacle = "it has too many properties";
        return;
    }
    options->properties[options->property_count].name = name;
    options->properties[options->property_count++].value = value;
}

static int apply_property(struct gs_library *library, cufftHandle handle, int name,
                          const long long *value)
{
    return value ? gs_real_cufftSetPlanPropertyInt64(library, handle, name, *value)
                 : gs_real_cufftResetPlanProperty(library, handle, name);
}

/* A NULL `value` resets it. The program's own handle gets it too, so that it can be read back. */
static int change_property(struct gs_call *call, cufftHandle handle, int name,
                           const long long *value)
{
    const struct gs_fft_split *split = split_of(call, handle);
    int status = CUFFT_SUCCESS;
    for (int i = 0; split && i < split->handle_count && status == CUFFT_SUCCESS; i++)
        status = apply_property(call->library, split->handles[i], name, value);
    if (status == CUFFT_SUCCESS && split && split->has_whole)
        status = apply_property(call->library, split->whole, name, value);
    if (status == CUFFT_SUCCESS)
        status = apply_property(call->library, handle, name, value);

    struct gs_fft_options *options = options_after(call, handle, status);
    if (options && value)
        remember_property(options, name, *value);
    else if (options)
        forget_property(options, name);
    return status;
}

int gs_hook_cufftSetPlanPropertyInt64(struct gs_call *call, cufftHandle handle, int name,
                                      long long value)
{
    return change_property(call, handle, name, &value);
}

int gs_hook_cufftResetPlanProperty(struct gs_call *call, cufftHandle handle, int name)
{
    return change_property(call, handle, name, NULL);
}
