/*
 * A workspace need not grow steadily with the batch: a library changes its method at some sizes,
 * and a small remainder can need more than a large slice. So every candidate is measured whole,
 * and one that fails does not rule out its neighbours.
 */
#include "budget/slices.h"

#include "settings/values.h"

#define NEIGHBOURS 4

struct state {
    const struct gs_slice_search *search;
    struct gs_slicing least;
};

static uint64_t round_down(uint64_t value, uint64_t step)
{
    return value - value % step;
}

static bool fits(struct state *state, uint64_t items, struct gs_slicing *slicing)
{
    const struct gs_slice_search *search = state->search;
    uint64_t workspace = search->query(search->context, items);
    uint64_t remainder = search->batch % items;
    /* The remainder's size matters only for a slicing that could be chosen. */
    if (remainder && (workspace <= search->threshold || workspace < state->least.workspace))
        workspace = gs_max(workspace, search->query(search->context, remainder));
    if (workspace < state->least.workspace)
        state->least = (struct gs_slicing){items, workspace};
    if (workspace > search->threshold || workspace == GS_UNLIMITED)
        return false;
    *slicing = (struct gs_slicing){items, workspace};
    return true;
}

static uint64_t power_of_two_up_to(uint64_t value)
{
    return UINT64_C(1) << (63 - __builtin_clzll(value));
}

/* Tries `items` and a few sizes below it, all above `floor`. */
static bool fits_near(struct state *state, uint64_t items, uint64_t floor,
                      struct gs_slicing *slicing)
{
    uint64_t step = state->search->step, candidate = items;
    for (int tries = 0; tries < NEIGHBOURS && candidate > floor; tries++, candidate -= step)
        if (fits(state, candidate, slicing))
            return true;
    uint64_t round = step * power_of_two_up_to(items / step);
    return round > floor && round <= candidate && fits(state, round, slicing);
}

/* The even share of the batch for `count` slices. */
static uint64_t share(const struct gs_slice_search *search, uint64_t count)
{
    return gs_divide_up(gs_divide_up(search->batch, count), search->step) * search->step;
}

/* Bisects the number of slices between one that failed and the one that `best` has. */
static void reduce_count(struct state *state, uint64_t too_few, struct gs_slicing *best)
{
    const struct gs_slice_search *search = state->search;
    uint64_t enough = gs_divide_up(search->batch, best->items);
    while (too_few + 1 < enough) {
        uint64_t count = too_few + (enough - too_few) / 2, items = share(search, count);
        if (items <= best->items || (items <= search->most && fits(state, items, best)))
            enough = count;
        else
            too_few = count;
    }
}

struct gs_slicing gs_find_slicing(const struct gs_slice_search *search)
{
    struct state state = {search, {0, GS_UNLIMITED}};
    uint64_t step = search->step, too_few = 1;
    uint64_t items = gs_min(share(search, 2), round_down(search->most, step));
    while (items > 0) {
        uint64_t half = items > step ? gs_divide_up(items / step, 2) * step : 0;
        struct gs_slicing best;
        if (fits_near(&state, items, half, &best)) {
            reduce_count(&state, too_few, &best);
            return best;
        }
        too_few = search->batch / items;
        items = half;
    }
    return state.least;
}
