/*
 * The sub-plans of a split. Each pass of a schedule gets a real cuFFT plan for a full slice, and
 * another for a shorter last one. They share one work area, which is the program's or our own, and
 * take over the stream and the options of the program's handle.
 */
#include "cufft/split.h"

#include "record/record.h"
#include "rescue/ladder.h"
#include "slicing/allowance.h"
#include "vendor/driver.h"

#include <stdlib.h>

/* The passes of a split by axis have strides and batches that only the 64-bit forms can hold. */
static enum gs_fft_form form_for(const struct gs_fft_plan *plan, const struct gs_fft_shape *shape)
{
    return shape->rank != plan->shape.rank && plan->form != GS_FFT_XT ? GS_FFT_MANY64 : plan->form;
}

static int set_properties(const struct gs_fft_plan *plan, cufftHandle handle)
{
    int status = CUFFT_SUCCESS;
    for (int i = 0; i < plan->options.property_count && status == CUFFT_SUCCESS; i++)
        status = gs_real_cufftSetPlanPropertyInt64(plan->library, handle,
                                                   plan->options.properties[i].name,
                                                   plan->options.properties[i].value);
    return status;
}

int gs_fft_query(const struct gs_fft_plan *plan, const struct gs_fft_shape *shape, size_t *size)
{
    cufftHandle spare = 0;
    int status = gs_real_cufftCreate(plan->library, &spare);
    if (status != CUFFT_SUCCESS)
        return status;
    status = set_properties(plan, spare);
    if (status == CUFFT_SUCCESS)
        status = gs_fft_forward_shape(plan->library, GS_FFT_GET_SIZE, form_for(plan, shape), shape,
                                      spare, size);
    gs_real_cufftDestroy(plan->library, spare);
    return status;
}

static int create_sub_plan(const struct gs_fft_split *split, cufftHandle *handle)
{
    int status = gs_real_cufftCreate(split->library, handle);
    if (status != CUFFT_SUCCESS || gs_fft_plan_add_part(split->library, split, *handle))
        return status;
    gs_real_cufftDestroy(split->library, *handle);
    return CUFFT_ALLOC_FAILED;
}

/* If its context has ended, cuFFT may have given the number to another plan. */
static void destroy_sub_plan(const struct gs_fft_split *split, cufftHandle handle)
{
    const struct gs_fft_plan *record = gs_fft_plan_find(split->library, handle);
    if (!record || record->part_of != split)
        return;
    gs_fft_plan_remove(split->library, handle);
    gs_real_cufftDestroy(split->library, handle);
}

static int make_fresh(const struct gs_fft_plan *plan, const struct gs_fft_split *split,
                      const struct gs_fft_shape *shape, cufftHandle *handle, size_t *size)
{
    struct gs_library *library = plan->library;
    int status = create_sub_plan(split, handle);
    if (status != CUFFT_SUCCESS)
        return status;
    status = gs_real_cufftSetAutoAllocation(library, *handle, 0);
    if (status == CUFFT_SUCCESS)
        status = set_properties(plan, *handle);
    if (status == CUFFT_SUCCESS)
        status =
            gs_fft_forward_shape(library, GS_FFT_MAKE, form_for(plan, shape), shape, *handle, size);
    if (status == CUFFT_SUCCESS && plan->options.has_stream)
        status = gs_real_cufftSetStream(library, *handle, plan->options.stream);
    if (status != CUFFT_SUCCESS)
        destroy_sub_plan(split, *handle);
    return status;
}

static int add_sub_plan(const struct gs_fft_plan *plan, struct gs_fft_split *split,
                        struct gs_fft_pass *pass, uint64_t items)
{
    struct gs_fft_shape shape = pass->shape;
    shape.batch = (long long)items;
    size_t size = 0;
    int status = make_fresh(plan, split, &shape, &split->handles[split->handle_count], &size);
    if (status == CUFFT_SUCCESS) {
        split->handle_count++;
        pass->slicing.workspace = gs_max(pass->slicing.workspace, size);
    }
    return status;
}

static int add_pass(const struct gs_fft_plan *plan, struct gs_fft_split *split,
                    struct gs_fft_pass *pass)
{
    uint64_t remainder = (uint64_t)pass->shape.batch % pass->slicing.items;
    pass->slicing.workspace = 0;
    int status = add_sub_plan(plan, split, pass, pass->slicing.items);
    return status == CUFFT_SUCCESS && remainder ? add_sub_plan(plan, split, pass, remainder)
                                                : status;
}

int gs_fft_split_make(const struct gs_fft_plan *plan, const struct gs_fft_schedule *schedule,
                      struct gs_fft_split **made)
{
    struct gs_fft_split *split = calloc(1, sizeof *split);
    if (!split)
        return CUFFT_ALLOC_FAILED;
    split->library = plan->library;
    split->schedule = *schedule;
    for (int i = 0; i < schedule->pass_count; i++) {
        split->first_handle[i] = split->handle_count;
        int status = add_pass(plan, split, &split->schedule.passes[i]);
        if (status != CUFFT_SUCCESS) {
            gs_fft_split_destroy(split);
            return status;
        }
    }
    split->context = gs_current_context();
    split->workspace = split->told = gs_fft_schedule_workspace(&split->schedule);
    *made = split;
    return CUFFT_SUCCESS;
}

/* Queued slices or a graph may still use our area. It then stays until the plan goes. */
static void give_up_own_area(struct gs_fft_split *split)
{
    if (!split->has_run)
        gs_own_free(&split->own_area);
}

int gs_fft_split_set_area(struct gs_fft_split *split, void *area)
{
    int status = CUFFT_SUCCESS;
    for (int i = 0; i < split->handle_count && status == CUFFT_SUCCESS; i++)
        status = gs_real_cufftSetWorkArea(split->library, split->handles[i], area);
    if (status != CUFFT_SUCCESS)
        return status;
    split->area = area;
    give_up_own_area(split);
    return status;
}

/* If cuFFT refuses, the whole plan keeps its size, and the slices still have the policy. */
static void set_policy_of_whole(struct gs_fft_split *split, int policy, size_t *size)
{
    if (split->has_whole && gs_real_cufftXtSetWorkAreaPolicy(split->library, split->whole, policy,
                                                             size) == CUFFT_SUCCESS)
        gs_real_cufftGetSize(split->library, split->whole, &split->whole_workspace);
}

/* The only policy that cuFFT implements lowers the size, so a work area stays large enough. */
int gs_fft_split_set_policy(struct gs_fft_split *split, int policy, size_t *size)
{
    size_t given = size ? *size : 0, largest = 0;
    bool tells_size = false;
    for (int i = 0; i < split->handle_count; i++) {
        size_t own = given;
        int status = gs_real_cufftXtSetWorkAreaPolicy(split->library, split->handles[i], policy,
                                                      size ? &own : NULL);
        tells_size |= own != given;
        if (status == CUFFT_SUCCESS)
            status = gs_real_cufftGetSize(split->library, split->handles[i], &own);
        if (status != CUFFT_SUCCESS)
            return status;
        largest = gs_max(largest, own);
    }
    set_policy_of_whole(split, policy, size ? &given : NULL);
    split->workspace = split->told = largest;
    if (size && tells_size)
        *size = largest;
    if (!largest)
        give_up_own_area(split);
    return CUFFT_SUCCESS;
}

/* It is rescued as if cuFFT had asked for it inside the program's call. */
static int allocate_inside(struct gs_call *call, struct gs_allocation *allocation)
{
    int status = gs_allocate(allocation);
    return gs_climb_for_allocation(&(struct gs_call){GS_DRIVER, GS_cuMemAlloc_v2, .outer = call},
                                   allocation, status);
}

int gs_fft_allocate(struct gs_call *call, void *context, uint64_t bytes, struct gs_block *block)
{
    struct gs_allocation allocation = GS_OWN_ALLOCATION(bytes);
    struct gs_context_visit visit;
    int status = gs_context_enter(&visit, context);
    if (status == CUDA_SUCCESS) {
        status = allocate_inside(call, &allocation);
        gs_context_leave(&visit);
    }
    if (status != CUDA_SUCCESS) {
        gs_record_nested(call, "cuMemAlloc_v2", status, &allocation);
        return CUFFT_ALLOC_FAILED;
    }
    *block = allocation.block;
    return CUFFT_SUCCESS;
}

static int provide_area(struct gs_call *call, const struct gs_fft_plan *plan,
                        struct gs_fft_split *split)
{
    if (plan->options.caller_allocates)
        return plan->options.has_area ? gs_fft_split_set_area(split, plan->options.area)
                                      : CUFFT_SUCCESS;
    if (!split->workspace)
        return CUFFT_SUCCESS;
    struct gs_block area;
    int status = gs_fft_allocate(call, split->context, split->workspace, &area);
    if (status != CUFFT_SUCCESS)
        return status;
    status = gs_fft_split_set_area(split, (void *)area.handle);
    split->own_area = area;
    return status;
}

int gs_fft_split_complete(struct gs_call *call, const struct gs_fft_plan *plan,
                          struct gs_fft_split *split)
{
    int status = provide_area(call, plan, split);
    /*
     * It comes last and may fail, because the plan works without it. `auto` splits only what could
     * not have its whole work area, so there it would be of no use.
     */
    if (status == CUFFT_SUCCESS && !split->schedule.safe_in_place &&
        gs_workspace_setting(GS_FOR_FFT) != GS_AUTO && !gs_fft_is_whole(plan, &split->schedule))
        split->has_whole = make_fresh(plan, split, &plan->shape, &split->whole,
                                      &split->whole_workspace) == CUFFT_SUCCESS;
    return status;
}

int gs_fft_split_set_stream(struct gs_fft_split *split, void *stream)
{
    int status = CUFFT_SUCCESS;
    for (int i = 0; i < split->handle_count && status == CUFFT_SUCCESS; i++)
        status = gs_real_cufftSetStream(split->library, split->handles[i], stream);
    if (status == CUFFT_SUCCESS && split->has_whole)
        status = gs_real_cufftSetStream(split->library, split->whole, stream);
    return status;
}

void gs_fft_split_destroy(struct gs_fft_split *split)
{
    for (int i = 0; i < split->handle_count; i++)
        destroy_sub_plan(split, split->handles[i]);
    if (split->has_whole)
        destroy_sub_plan(split, split->whole);
    gs_own_free(&split->own_area);
    gs_own_free(&split->captured_scratch);
    free(split);
}

/* The record goes first, because cuFFT may give the number to another thread at once. */
int gs_fft_plan_destroy(struct gs_library *library, cufftHandle handle)
{
    struct gs_fft_split *split = gs_fft_plan_remove(library, handle);
    if (split)
        gs_fft_split_destroy(split);
    return gs_real_cufftDestroy(library, handle);
}
