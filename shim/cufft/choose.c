#include "cufft/choose.h"

#include "cufft/split.h"
#include "slicing/allowance.h"

#include <stdlib.h>

struct gs_workspace gs_fft_workspace(const struct gs_fft_plan *plan)
{
    struct gs_workspace workspace = gs_workspace_here(GS_FOR_FFT);
    workspace.shape = gs_fft_hash(&plan->shape, (uint64_t)plan->library->major);
    workspace.batch = (uint64_t)plan->shape.batch;
    workspace.input = gs_fft_span_bytes(&plan->shape, GS_FFT_IN);
    workspace.output = gs_fft_span_bytes(&plan->shape, GS_FFT_OUT);
    return workspace;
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

static void measure_and_slice(const struct gs_fft_plan *plan, uint64_t threshold,
                              struct gs_fft_schedule *schedule)
{
    for (int i = 0; i < schedule->pass_count; i++) {
        struct gs_fft_pass *pass = &schedule->passes[i];
        pass->slicing.workspace =
            workspace_of(&(struct sizing){plan, &pass->shape}, pass->slicing.items);
        slice(plan, pass, threshold);
    }
}

/*
 * Replaces `best`, which does not fit, by the split by axis that fits with the fewest loops, or
 * else by one that needs less. Returns what rules out the finest split, or NULL.
 */
static const char *choose_axes(const struct gs_fft_plan *plan, uint64_t threshold,
                               struct gs_fft_schedule *best, struct gs_fft_schedule *candidate)
{
    const char *obstacle = NULL;
    uint64_t fewest_loops = UINT64_MAX; /* of a split that fits */
    for (enum gs_fft_pairing pairing = 0; pairing < GS_FFT_PAIRINGS; pairing++) {
        obstacle = gs_fft_schedule_axes(&plan->shape, pairing, candidate);
        /* Until it is sliced, a pass has one exec for each turn of its loops. */
        uint64_t loops = obstacle ? UINT64_MAX : gs_fft_exec_count(candidate);
        if (loops >= fewest_loops)
            continue;
        measure_and_slice(plan, threshold, candidate);
        uint64_t workspace = gs_fft_schedule_workspace(candidate);
        if (workspace <= threshold)
            fewest_loops = loops;
        if (workspace <= threshold || workspace < gs_fft_schedule_workspace(best))
            *best = *candidate;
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

const char *gs_fft_choose(const struct gs_fft_plan *plan, uint64_t whole, uint64_t threshold,
                          struct gs_fft_schedule **chosen)
{
    const char *obstacle = find_obstacle(plan);
    if (obstacle)
        return obstacle;
    /* The second is for the candidate that is being measured. */
    struct gs_fft_schedule *schedule = malloc(2 * sizeof *schedule);
    if (!schedule)
        return "the host is out of memory";
    gs_fft_schedule_batch(&plan->shape, schedule);
    schedule->passes[0].slicing.workspace = whole;
    slice(plan, &schedule->passes[0], threshold);
    if (gs_fft_schedule_workspace(schedule) > threshold)
        obstacle = choose_axes(plan, threshold, &schedule[0], &schedule[1]);

    if (gs_fft_schedule_workspace(schedule) < whole) {
        *chosen = schedule;
        return NULL;
    }
    free(schedule);
    return obstacle ? obstacle : "no split of it needs a smaller work area";
}
