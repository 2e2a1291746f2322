#include "cufft/choose.h"

#include "budget/memory.h"
#include "budget/told.h"
#include "cufft/split.h"
#include "settings/settings.h"

struct gs_fft_goal gs_fft_goal(uint64_t whole)
{
    uint64_t setting = gs_settings()->fft_workspace;
    struct gs_fft_goal goal = {whole, gs_lowest_threshold(setting), 0};
    if (whole <= goal.threshold || whole == GS_UNLIMITED)
        return goal;
    goal.threshold = gs_threshold(setting, whole);
    struct gs_memory memory;
    if (setting == GS_AUTO && gs_memory_now(&memory))
        goal.axis_floor = gs_room(&memory) / 2;
    return goal;
}

struct sizing {
    const struct gs_fft_plan *plan;
    const struct gs_fft_shape *shape;
};

static uint64_t workspace_of(void *context, uint64_t items)
{
    const struct sizing *sizing = context;
    struct gs_fft_shape shape = *sizing->shape;
    shape.batch = (long long)items;
    size_t size = 0;
    return gs_fft_query(sizing->plan, &shape, &size) == CUFFT_SUCCESS ? size : GS_UNLIMITED;
}

/* Slices a pass whose `slicing` holds its unsliced size, if that makes it need less. */
static void slice(const struct gs_fft_plan *plan, struct gs_fft_pass *pass, uint64_t threshold)
{
    if (pass->slicing.workspace <= threshold)
        return;
    struct gs_slicing found = gs_find_slicing(&(struct gs_slice_search){
        .batch = (uint64_t)pass->shape.batch,
        .step = gs_fft_slice_step(&pass->shape),
        .most = (uint64_t)pass->shape.batch - 1,
        .threshold = threshold,
        .query = workspace_of,
        .context = &(struct sizing){plan, &pass->shape},
    });
    if (found.workspace < pass->slicing.workspace)
        pass->slicing = found;
}

static const char *choose_axes(const struct gs_fft_plan *plan, uint64_t threshold,
                               struct gs_fft_schedule *schedule)
{
    const char *obstacle = gs_fft_schedule_axes(&plan->shape, schedule);
    for (int i = 0; !obstacle && i < schedule->pass_count; i++) {
        struct gs_fft_pass *pass = &schedule->passes[i];
        pass->slicing.workspace =
            workspace_of(&(struct sizing){plan, &pass->shape}, pass->slicing.items);
        slice(plan, pass, threshold);
    }
    return obstacle;
}

static bool repeats_bluestein_wrongly(const struct gs_fft_plan *plan)
{
    int version = 0;
    return gs_fft_needs_bluestein(&plan->shape) &&
           gs_real_cufftGetVersion(plan->library, &version) == CUFFT_SUCCESS &&
           version / 100 == 103;
}

static const char *find_obstacle(const struct gs_fft_plan *plan)
{
    if (plan->options.obstacle)
        return plan->options.obstacle;
    if (repeats_bluestein_wrongly(plan))
        return "cuFFT 10.3 runs a plan of this length (Bluestein) only once";
    return gs_fft_layout_obstacle(&plan->shape);
}

const char *gs_fft_choose(const struct gs_fft_plan *plan, const struct gs_fft_goal *goal,
                          struct gs_fft_schedule *schedule)
{
    const char *obstacle = find_obstacle(plan);
    if (obstacle)
        return obstacle;
    *schedule = gs_fft_schedule_batch(&plan->shape);
    schedule->passes[0].slicing.workspace = goal->whole;
    slice(plan, &schedule->passes[0], goal->threshold);

    uint64_t workspace = gs_fft_schedule_workspace(schedule);
    struct gs_fft_schedule by_axis;
    if (workspace > goal->threshold && workspace <= goal->axis_floor && plan->shape.rank > 1)
        obstacle = "it fits in half of the free memory, and splitting by axis would slow it";
    else if (workspace > goal->threshold &&
             !(obstacle = choose_axes(plan, goal->threshold, &by_axis)) &&
             gs_fft_schedule_workspace(&by_axis) < workspace)
        *schedule = by_axis;

    if (gs_fft_schedule_workspace(schedule) < goal->whole)
        return NULL;
    return obstacle ? obstacle : "no split of it needs a smaller work area";
}

static uint64_t key_of_pass(const struct gs_fft_plan *plan, const struct gs_fft_schedule *schedule,
                            int pass)
{
    int position = gs_fft_is_by_axis(plan, schedule) ? 1 + pass : 0;
    return gs_fft_hash(&plan->shape, (uint64_t)plan->library->major * 8 + (uint64_t)position);
}

void gs_fft_tell(const struct gs_fft_plan *plan, const struct gs_fft_schedule *schedule)
{
    for (int i = 0; i < schedule->pass_count; i++) {
        struct gs_slicing slicing = schedule->passes[i].slicing;
        gs_tell(key_of_pass(plan, schedule, i), &slicing);
    }
}

static bool recall(const struct gs_fft_plan *plan, struct gs_fft_schedule *schedule)
{
    for (int i = 0; i < schedule->pass_count; i++)
        if (!gs_told_before(key_of_pass(plan, schedule, i), &schedule->passes[i].slicing))
            return false;
    return true;
}

bool gs_fft_told(const struct gs_fft_plan *plan, struct gs_fft_schedule *schedule)
{
    if (plan->options.obstacle)
        return false;
    *schedule = gs_fft_schedule_batch(&plan->shape);
    bool sliced = recall(plan, schedule);
    struct gs_fft_schedule by_axis;
    if (gs_fft_schedule_axes(&plan->shape, &by_axis) || !recall(plan, &by_axis))
        return sliced;
    if (!sliced || gs_fft_schedule_workspace(&by_axis) < gs_fft_schedule_workspace(schedule))
        *schedule = by_axis;
    return true;
}
