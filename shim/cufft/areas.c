/*
 * A program may size a work area by what it was told for another plan of the same transform: an
 * earlier one, a later one, or one on another device. Without gpushim that is safe for any batch
 * that is no larger. So where slices have told less than this plan needs, the plan stays whole only
 * if its area was plainly allocated for it, and is otherwise split to fit the smaller size.
 */
#include "cufft/planning.h"

#include "base/captures.h"
#include "cufft/choose.h"
#include "cufft/report.h"
#include "cufft/split.h"
#include "slicing/allowance.h"

#include <stdlib.h>

/* Planning could crash a graph capture. */
static bool split_to_fit(struct gs_call *call, struct gs_fft_plan *plan, uint64_t whole,
                         uint64_t bytes)
{
    struct gs_fft_schedule *schedule;
    if (plan->split || gs_any_capture_is_open() || gs_fft_choose(plan, whole, bytes, &schedule))
        return false;
    struct gs_fft_split *split;
    int status = gs_fft_split_make(plan, schedule, &split);
    free(schedule);
    if (status != CUFFT_SUCCESS)
        return false;
    if (split->workspace > bytes) {
        gs_fft_split_destroy(split);
        return false;
    }
    split->told = bytes;
    plan->split = split;
    gs_fft_report_split(call, plan, whole, CUFFT_SUCCESS);
    return true;
}

static bool is_too_small(uint64_t address, uint64_t bytes)
{
    struct gs_block block;
    return gs_blocks_find(GS_ADDRESSES, address, &block) &&
           block.handle + block.bytes - address < bytes;
}

static bool is_sliced(const struct gs_fft_plan *plan)
{
    return plan->split && !gs_fft_is_whole(plan, &plan->split->schedule);
}

int gs_fft_check_area(struct gs_call *call, struct gs_fft_plan *plan, cufftHandle handle,
                      void *area)
{
    if (!gs_told_any_slices(GS_FOR_FFT) || !area || !plan->planned || !plan->has_shape ||
        plan->options.several_gpus)
        return CUFFT_SUCCESS;
    struct gs_workspace workspace = gs_fft_workspace(plan);
    uint64_t least = gs_told_least(&workspace), address = (uintptr_t)area;
    if (least == GS_UNLIMITED)
        return CUFFT_SUCCESS;
    if (is_sliced(plan) && !plan->options.has_area)
        gs_told_area(&workspace, address, plan->split->told);

    size_t needed = plan->split ? plan->split->workspace : 0;
    if (!plan->split)
        gs_real_cufftGetSize(call->library, handle, &needed);
    uint64_t told = plan->split ? plan->split->told : needed;
    if (needed <= least || gs_is_block_of_size(address, told, &(struct gs_block){0}) ||
        split_to_fit(call, plan, needed, least))
        return CUFFT_SUCCESS;
    /* A plan that was made after the smaller size was told has told the program its own since. */
    if (least == plan->least_told_before && !is_too_small(address, needed))
        return CUFFT_SUCCESS;
    gs_fft_report_notice(
        call, plan, "area_too_small",
        "its work area may have a size that was told for slices, and it cannot be split "
        "to fit that");
    return CUFFT_INVALID_VALUE;
}
